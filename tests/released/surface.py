"""The public surface of the installed conceptviews.

Run with a release and the folder of its docs, it prints the record of that release.
"""

import inspect
import json
import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import typer.main

import conceptviews
from conceptviews import wiring
from conceptviews.cli.main import app

MADE_BY_US = {"Analysis", "Concept", "Implication", "Lattice"}
"""Classes whose instances the docs show, but not their constructors."""


def surface():
    """Each public thing, with its parameters in order."""
    return dict(sorted([*_python(), *_commands(typer.main.get_command(app)), *_routes()]))


def _python():
    for name in conceptviews.__all__:
        thing = getattr(conceptviews, name)
        own = [
            key for base in getattr(thing, "__mro__", ()) if _is_ours(base) for key in vars(base)
        ]
        members = {f"{name}.{key}": getattr(thing, key) for key in own if key[0] != "_"}
        for title, member in {name: thing, **members}.items():
            yield title, _parameters(member)


def _is_ours(kind):
    return kind.__module__.startswith("conceptviews")


def _parameters(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        {"name": p.name, "by_position": p.kind < p.KEYWORD_ONLY, "required": p.default is p.empty}
        for p in parameters
    ]


def _commands(command, title="conceptviews"):
    yield (
        title,
        [
            {"name": flag, "by_position": flag[0] != "-", "required": option.required}
            for option in command.params
            for flag in (*option.opts, *option.secondary_opts)
        ],
    )
    for name, below in getattr(command, "commands", {}).items():
        yield from _commands(below, f"{title} {name}")


def _routes():
    with TemporaryDirectory() as home:
        schema = wiring.gateway_app(wiring.Settings(home=home)).openapi()
    for path, methods in schema["paths"].items():
        for method, route in methods.items():
            yield f"{method.upper()} {path}", _named(route.get("parameters", []))
    for name, fields in schema["components"]["schemas"].items():
        if name.endswith(("Job", "Options", "Status", "ModelInput", "Preprocessing")):
            required = fields.get("required", [])
            listed = [{"name": key, "required": key in required} for key in fields["properties"]]
            yield f"JSON {name}", _named(listed)


def _named(fields):
    return [{"name": f["name"], "by_position": False, "required": f["required"]} for f in fields]


def documented(record, docs):
    """Only the part of a record whose names the user docs show."""
    words = set(re.findall(r"[\w-]+", docs))

    def shown(name):
        return {name, "--" + name.replace("_", "-")} & words

    return {
        title: [each for each in parameters if shown(each["name"]) or each["required"]]
        for title, parameters in record.items()
        if title not in MADE_BY_US and (" " in title or shown(title.rpartition(".")[2]))
    }


if __name__ == "__main__":
    pages = [page for page in Path(sys.argv[1]).rglob("*.md") if page.name != "development.md"]
    record = documented(surface(), " ".join(page.read_text("utf-8") for page in pages))
    lines = (f" {json.dumps(title)}: {json.dumps(each)}" for title, each in record.items())
    print("{\n" + ",\n".join(lines) + "\n}", flush=True)
    os._exit(0)  # The gateway's coordinator keeps a thread.
