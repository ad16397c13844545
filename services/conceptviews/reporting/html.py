"""Templates, in which every value is escaped, and how numbers are written."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

MISSING = "–"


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
    """Three significant digits."""
    if value is None:
        return MISSING
    return count(value) if abs(value) >= 1000 else f"{value:.3g}"


def counted(amount: int, one: str, many: str | None = None) -> str:
    return f"{amount:,} {one if amount == 1 else many or one + 's'}"


def mention(name: str) -> str:
    """A class's name in a sentence, quoted where it would pass for a count or for two names."""
    return name if any(map(str.isalpha, name)) and "," not in name else f"“{name}”"


def listing(names: Sequence[str], most: int = 4) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    shown = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if names[most:] else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


_TEMPLATES = Environment(
    loader=PackageLoader("conceptviews.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    {write.__name__: write for write in (share, percent, count, number, counted, mention, listing)}
)
_TEMPLATES.globals["zip"] = zip
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}


def render(template: str, /, **values: object) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(values))
