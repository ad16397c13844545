"""A report: the findings that matter most, then their evidence by question, all in one file."""

import base64
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from markupsafe import Markup

from conceptviews_shared.heat import HeatMap
from conceptviews_shared.pages.html import common, render
from conceptviews_shared.pages.presentation import Finding, Section, Subject, Topic

TOPICS: dict[Topic, str] = {
    "failures": "Where it fails",
    "labels": "Labels to check",
    "reliance": "What it relies on",
    "differences": "How the models differ",
    "inputs": "What was analysed",
    "papers": "Symbols, rules and lattices",
}
OPENING_FINDINGS = 5
# A finding mostly repeats those above it if less than this share of its errors is new.
_LEAST_NEW = 0.25
_STYLES = ("report.css", "frame.css", "tables.css", "charts.css", "examples.css", "heat.css")
_SCRIPTS = ("report.js", "navigation.js", "tables.js", "heat.js", "examples.js")
LARGEST_REPORT_BYTES = 15_000_000
# Users' text is escaped, so only our own templates can write these.
_PICTURE = re.compile(rb'(?<=<img data-picture=")[^"]*')
_LIST = b"<!--pictures-->"


@dataclass(frozen=True)
class Chapter:
    """Sections on one subject, such as one model. Those on all subjects have no title."""

    title: str | None
    sections: Sequence[Section]
    subject: Subject | None = None
    """Whose rows its findings show. Of several titled ones, the reader sees one at a time."""
    leading: bool = True
    """Whether its findings may open the report. The first such model is the one shown first."""


@dataclass(frozen=True, eq=False)
class Placed:
    """A finding, and where it was made."""

    finding: Finding
    section: Section
    chapter: Chapter

    @property
    def anchor(self) -> str:
        return self.finding.anchor or self.section.id

    @property
    def subject(self) -> Subject | None:
        return self.finding.subject or self.chapter.subject

    @property
    def lacks_pictures(self) -> bool:
        """Whether it shows examples that may be images or texts, and has only their names."""
        if not (subject := self.subject) or not len(self.finding.rows):
            return False
        is_table = subject.noun == "row" and not subject.view.neurons
        return not (subject.pictures or subject.texts or is_table)

    def repeats(self, other: "Placed") -> bool:
        shared = set(self.finding.rows).intersection(other.finding.covers)
        return (
            self.chapter is other.chapter
            and 2 * len(shared) > len(self.finding.rows)
            and 2 * len(other.finding.covers) > self.finding.stake
        )

    def fields(self) -> dict[str, object]:
        """For the `findings` of `result.json`, from which the terminal prints them."""
        told = {key: getattr(self.finding, key) for key in ("text", "sureness", "advice")}
        return {"model": self.chapter.title, "stake": float(self.finding.stake), **told}


def _placed(chapters: Sequence[Chapter]) -> list[Placed]:
    return [
        Placed(finding, section, chapter)
        for chapter in chapters
        for section in chapter.sections
        for finding in section.findings
    ]


def _for_the_first_screen(chapters: Sequence[Chapter]) -> list[Placed]:
    """What is said in the papers' terms stays in their part, unless the report has no other."""
    mixed = any(each.topic != "papers" for chapter in chapters for each in chapter.sections)
    return [each for each in _placed(chapters) if not mixed or each.section.topic != "papers"]


def _to_act_on(findings: Sequence[Placed]) -> list[Placed]:
    """Return the verdict, and then the findings with the most errors at stake."""
    found = (e for e in findings if e.finding.verdict or e.finding.stake > 0 or e.finding.advice)
    return sorted(found, key=lambda each: (not each.finding.verdict, -each.finding.stake))


def opening_warnings(chapters: Sequence[Chapter]) -> list[Placed]:
    return [each for each in _for_the_first_screen(chapters) if each.finding.warning]


def opening_findings(chapters: Sequence[Chapter]) -> list[Placed]:
    """Those to act on. A report that has none opens with its first findings."""
    found = [
        each
        for each in _for_the_first_screen(chapters)
        if each.chapter.leading and not each.finding.warning
    ]
    opening: list[Placed] = []
    for each in (ranked := _to_act_on(found)):
        # What only counts errors also gives way to a lesser finding that accounts for them.
        rivals = [] if each.finding.covers else ranked[:OPENING_FINDINGS]
        repeats = any(map(each.repeats, [*opening[:OPENING_FINDINGS], *rivals]))
        if each.finding.verdict or not repeats:
            opening.append(each)
    return _most_telling(opening) or found[:OPENING_FINDINGS]


def _most_telling(ranked: Sequence[Placed]) -> list[Placed]:
    """Keep the order, but count a finding that mostly repeats others only for its new errors.

    Otherwise five descriptions of the same false positives would hide all false negatives.
    """
    left = {at: set(each.finding.covers) for at, each in enumerate(ranked)}

    def worth(at: int) -> tuple[bool, float]:
        finding = ranked[at].finding
        share = len(left[at]) / len(finding.covers) if finding.covers else 1
        return finding.verdict, finding.stake * (share if share < _LEAST_NEW else 1)

    for _ in ranked[:OPENING_FINDINGS]:
        told = left.pop(best := max(left, key=worth))
        for at, errors in left.items():
            errors -= told if ranked[at].chapter is ranked[best].chapter else set()
    return [each for at, each in enumerate(ranked) if at not in left]


def page(title: str, subtitle: str, chapters: Sequence[Chapter], *, brief: bool = False) -> bytes:
    """Return the report's HTML. A `brief` one folds the sections of the papers' part."""
    sections = [(chapter, section) for chapter in chapters for section in chapter.sections]
    own = common.assets(*(f"static/{name}" for name in (*_STYLES, *_SCRIPTS)))
    assets = dict.fromkeys([*own, *(file for _, each in sections for file in each.assets)])

    def inline(suffix: str) -> list[Markup]:
        return [Markup(file.read_text("utf-8")) for file in assets if file.suffix == suffix]

    opening = opening_findings(chapters)
    warnings = opening_warnings(chapters)
    staked = [each for each in _to_act_on(_placed(chapters)) if each.finding.stake > 0]
    said = {id(each.finding) for each in (*opening, *warnings)}
    parts = {topic: [each for each in sections if each[1].topic == topic] for topic in TOPICS}
    html = render(
        "page.html",
        title=title,
        subtitle=subtitle,
        titled=[chapter for chapter in chapters if chapter.title],
        parts={topic: part for topic, part in parts.items() if part},
        topics=TOPICS,
        brief=brief,
        opening=opening,
        warnings=warnings,
        smaller=[each for each in staked if id(each.finding) not in said],
        unsaid=lambda section: [f for f in section.findings if not f.stake and id(f) not in said],
        heat_maps=heat_map_lines(chapter.subject for chapter in chapters),
        styles=inline(".css"),
        scripts=inline(".js"),
    )
    return _with_pictures_once(html.encode(errors="replace"))


def _with_pictures_once(html: bytes) -> bytes:
    """Store each picture once, however many sections and models show it.

    Pictures take the room that the text leaves in the page's order, so the findings' come first.
    One that finds none has an empty line, and the page shows its object's name.
    """
    places: dict[bytes, int] = {}
    html = _PICTURE.sub(lambda found: b"%d" % places.setdefault(found[0], len(places)), html)
    room = LARGEST_REPORT_BYTES - len(html) - len(places)
    lines = []
    for picture in places:
        room -= len(picture)
        lines.append(picture if room > 0 else b"")
    return html.replace(_LIST, b"\n".join(lines))


HEAT_MAP_BYTES = 3_000_000


def heat_map_lines(subjects: Iterable[Subject | None]) -> Markup:
    """A line of `heat.js` for each heat map, the most wanted first. The models share the room."""
    by_model = {each.position: each.heat_maps for each in subjects if each and each.heat_maps}
    kept = []
    for position, heat in by_model.items():
        lines = [
            _heat_map_line([position, name, row, heat.method], drawn)
            for name, maps in heat.maps.items()
            for row, drawn in maps.items()
        ]
        room = HEAT_MAP_BYTES // len(by_model)
        kept += lines[: sum(size <= room for size in accumulate(map(len, lines)))]
    return Markup("".join(kept))


def _heat_map_line(about: list[object], drawn: HeatMap) -> str:
    levels = bytes(round(255 * value) for row in drawn.values for value in row)
    fields = [*about, len(drawn.values[0]), base64.b64encode(levels).decode(), drawn.pieces]
    return json.dumps(fields, separators=(",", ":")).replace("<", "\\u003c") + "\n"
