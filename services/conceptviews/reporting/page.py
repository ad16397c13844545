"""A report: findings first, then the sections that are their evidence, all in one file."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from markupsafe import Markup

from conceptviews.reporting.html import render


@dataclass(frozen=True)
class Finding:
    """A plain sentence that a reader could repeat to a colleague."""

    text: str
    anchor: str | None = None
    """The id of its evidence. By default, its section."""
    warning: bool = False


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    body: Markup
    findings: Sequence[Finding] = ()
    assets: Sequence[str] = ()
    """The `.css` and `.js` files in `static/` that it needs."""


@dataclass(frozen=True)
class Chapter:
    """Sections on one subject, such as one model. The report's opening chapter has no title."""

    title: str | None
    sections: Sequence[Section]

    def findings(self, *, warnings: bool) -> list[Finding]:
        return [
            Finding(finding.text, finding.anchor or section.id, warnings)
            for section in self.sections
            for finding in section.findings
            if finding.warning == warnings
        ]


def page(title: str, subtitle: str, chapters: Sequence[Chapter]) -> bytes:
    needed = (name for chapter in chapters for each in chapter.sections for name in each.assets)
    assets = dict.fromkeys(["report.css", "charts.css", "report.js", *needed])

    def inline(suffix: str) -> list[Markup]:
        static = files("conceptviews.reporting") / "static"
        return [Markup((static / n).read_text("utf-8")) for n in assets if n.endswith(suffix)]

    html = render(
        "page.html",
        title=title,
        subtitle=subtitle,
        chapters=chapters,
        styles=inline(".css"),
        scripts=inline(".js"),
    )
    return html.encode(errors="replace")
