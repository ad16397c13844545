"""The `conceptviews` command. Commands import what they need when run, so `--help` is instant."""

import atexit
import gc
import warnings
from typing import Any

import typer
from typer.core import TyperGroup

from conceptviews.cli import analyze, demo, diff, documents, lattice, repair, serve, training
from conceptviews_shared.errors import BadInput, JobFailed

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2
# Options are checked as the fields of a job. Any other field is spelled like its option.
_OPTION_OF = {
    "budget": "lattice_budget",
    "depth": "rule_depth",
    "group": "group_column",
    "ignore": "ignore_column",
    "label": "label_column",
    "models": "model",
    "object": "object_column",
    "pairs": "pair",
    "prediction": "prediction_column",
    "score": "score_column",
    "search": "rule_search",
    "size": "image_size",
    "solver": "gw_solver",
    "text": "text_column",
    "views": "view",
}


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"conceptviews: {message}", err=True)


class _Commands(TyperGroup):
    """Turns our errors into a message and an exit status."""

    def invoke(self, ctx: Any) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except BrokenPipeError:  # As after `| head`, which Typer ends in silence.
            raise
        except (JobFailed, OSError) as error:
            message, status = str(error), EXIT_FAILED
        except KeyboardInterrupt:
            message, status = "stopped; run the same command again to resume", EXIT_FAILED
        except ValueError as error:
            message, status = self._explain(error, ctx), EXIT_BAD_INPUT
        typer.echo(f"conceptviews: {message}", err=True)
        raise typer.Exit(status)

    def _explain(self, error: ValueError, ctx: Any) -> str:
        from pydantic import ValidationError

        cause = error.__cause__ if isinstance(error, BadInput) else error
        if isinstance(cause, ValidationError):
            return _explain_options(cause, self.commands[ctx.invoked_subcommand])
        if isinstance(error, BadInput):
            return str(error)
        raise error


app = typer.Typer(
    cls=_Commands,
    help="See what a classifier has learned: conceptual views, concept lattices and rules.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (demo, analyze, repair, diff, lattice, training, documents, serve):
    app.add_typer(module.commands)


def main() -> None:
    gc.set_threshold(10_000, 10, 10)  # Imports make many lasting objects, and few cycles.
    atexit.register(gc.freeze)  # Or Python takes every module apart, only to exit.
    app(prog_name="conceptviews")


def _explain_options(error: Any, command: Any) -> str:
    """Name the options in a `ValidationError` as they were typed. `command` may be a group."""
    from conceptviews.registry import job_types
    from conceptviews_shared.validation import field_errors

    found = field_errors(error.errors(), job_types())
    if error.title == "Settings":
        return "; ".join(f"CONCEPTVIEWS_{str(one.field[0]).upper()}: {one.cause}" for one in found)
    commands = getattr(command, "commands", {"": command}).values()
    options = {option.name: option for each in commands for option in each.params}
    # One cause for each option is enough, though it may fill many fields.
    by_name = dict(_as_typed(finding, options) for finding in reversed(found))
    lines = (f"{name}: {cause}" if name else cause for name, cause in reversed(by_name.items()))
    return "; ".join(lines)


def _as_typed(finding: Any, options: dict[str, Any]) -> tuple[str, str]:
    names = [part for part in finding.field if isinstance(part, str) and part != "source"]
    field = names[-1] if names else ""
    option = options.get(field) or options.get(_OPTION_OF.get(field, ""))
    if option is None:
        return field, finding.cause
    has_form = any(mark in (option.metavar or "") for mark in ("..", ",", "x"))
    return option.opts[0], finding.cause + (f" (write it as {option.metavar})" if has_form else "")
