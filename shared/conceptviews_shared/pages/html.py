"""Templates, in which every value is escaped, and how numbers are written."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from conceptviews_shared.files.cells import value_in_words

MISSING = "–"
_CODE = re.compile(r"`((?:conceptviews |--)[^`]+|[^`]+\.(?:csv|npz|json))`")


def share(value: float | None) -> str:
    return MISSING if value is None else f"{value:.3f}"


def percent(value: float | None) -> str:
    """Never rounds up to 100% or down to 0%, since "all" and "none" are findings."""
    if value is None:
        return MISSING
    if 0 < value < 0.001:
        return "under 0.1%"
    if 0.999 < value < 1:
        return "over 99.9%"
    return f"{value:.1%}".replace(".0%", "%")


def count(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}"


def number(value: float | None) -> str:
    """Write three significant digits, and never an exponent."""
    if value is None:
        return MISSING
    return count(value) if abs(value) >= 1000 else f"{Decimal(f'{value:.3g}'):f}"


def counted(amount: int, one: str, many: str | None = None) -> str:
    return f"{amount:,} {one if amount == 1 else many or one + 's'}"


def cell(value: object) -> str:
    """A value of the user's table as they would write it, or a dash if it is missing."""
    if not (text := value_in_words(value)) or value != value:
        return MISSING
    return text if len(text) <= 80 else f"{text[:79]}…"


def mention(name: str) -> str:
    """A class's name in a sentence, where it could pass for a count or for a word of ours."""
    return f"“{name}”"


def listing(names: Sequence[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    shown = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if names[most:] else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def prose(text: str) -> Markup:
    """Our commands, options and files in backticks become code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


class _CompiledTemplates(FileSystemBytecodeCache):
    """Kept beside Python's own bytecode, where that is possible. Compiling takes 0.3 s a report."""

    def __init__(self) -> None:
        here = Path(__file__)  # Its options are compiled into every template.
        super().__init__(str(here.with_name("__pycache__")), f"%s.{zlib.crc32(here.read_bytes())}")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # Unpickling a damaged file can raise anything.
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)


class PageFolder:
    """The templates, styles and scripts in a package. Its templates may use the shared ones."""

    def __init__(self, package: str) -> None:
        self._folder = Path(str(files(package)))
        self._templates = Environment(
            loader=FileSystemLoader([self._folder, Path(__file__).with_name("templates")]),
            bytecode_cache=_CompiledTemplates(),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        writers = share, percent, count, number, counted, cell, mention, listing, prose, p_value
        self._templates.filters.update({write.__name__: write for write in writers})
        self._templates.globals["zip"] = zip
        compact = {"separators": (",", ":"), "ensure_ascii": False}
        self._templates.policies["json.dumps_kwargs"] = compact

    def render(self, template: str, /, **values: object) -> Markup:
        return Markup(self._templates.get_template(template).render(values))

    def assets(self, *names: str) -> tuple[Path, ...]:
        return tuple(self._folder / name for name in names)


common = PageFolder("conceptviews_shared.pages")
render = common.render
