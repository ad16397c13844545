"""What the page of an analysis is given, and what it gives back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from markupsafe import Markup

from conceptviews_shared.heat import HeatMaps
from conceptviews_shared.records import Notice
from conceptviews_shared.views.view import UNLABELLED, View

Topic = Literal["failures", "labels", "reliance", "differences", "inputs", "papers"]
_LONGEST_NAME = 120
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")


@dataclass(frozen=True)
class Subject:
    view: View
    position: int
    among: int
    """How many models the report holds. They share its size."""
    results: Mapping[str, Any] = field(default_factory=dict)
    """Of this model's analyses, by name."""
    pictures: Mapping[int, str] = field(default_factory=dict)
    """A `data:` URI for those rows that have one."""
    texts: Mapping[int, str] = field(default_factory=dict)
    """The same for objects that are texts."""
    heat_maps: HeatMaps | None = None

    @property
    def noun(self) -> str:
        """What the reader calls one of the view's objects. Its plural ends in "s"."""
        if self.texts:
            return "text"
        named_as_image = self.view.object_name(0).lower().endswith(_IMAGE_SUFFIXES)
        return "image" if self.pictures or named_as_image else "row"

    def about(self, label: str | None) -> "Subject":
        """The same with the two-class view of one label of a multi-label view, unless None."""
        if label is None:
            return self
        return replace(self, view=self.view.of_label(self.view.classes.index(label)))

    def object_name(self, row: int) -> str:
        """The end of a long path is what tells it apart."""
        name = self.view.objects[row] if self.view.objects else f"row {row}"
        return name if len(name) <= _LONGEST_NAME else f"…{name[-_LONGEST_NAME:]}"

    def showable(self, rows: Iterable[int]) -> list[int]:
        """Each of the rows that has a picture or a text, once."""
        return [row for row in dict.fromkeys(rows) if row in self.pictures or row in self.texts]

    def outcome(self, row: int) -> str:
        """As in "labelled cat, predicted dog"."""
        view = self.view
        if view.multilabel:
            given = {"labelled": view.labels, "predicted": view.predictions}
            names = np.array(view.classes)
            return ", ".join(
                f"{word} {' + '.join(names[each[row] == 1]) or 'nothing'}"
                for word, each in given.items()
                if each is not None and UNLABELLED not in each[row]
            )
        predicted = f"predicted {view.classes[view.predictions[row]]}"
        if view.labels is None or view.labels[row] == UNLABELLED:
            return predicted
        return f"labelled {view.classes[view.labels[row]]}, {predicted}"

    def outcomes(self, rows: Sequence[int]) -> list[str]:
        return [self.outcome(row) for row in rows]

    def in_features(self, section: "Section", title: str) -> "Section":
        """Return a section on neurons' symbols as its counterpart on learned features.

        It leaves the papers' part of the report only if those are more faithful than the neurons.
        """
        signs = self.results["fidelity"].dichotomic.fidelity
        topic: Topic = "reliance" if self.results["feature_symbols"].fidelity > signs else "papers"
        id = section.id.replace("-", "-feature-", 1)
        return replace(section, id=id, title=title, topic=topic)

    def suggested(self, kind: str, id: str) -> Sequence[Any]:
        """Each has a `name` and a `score`. `kind` is "slices", "features" or "neurons"."""
        return getattr(self.results.get("names"), kind, {}).get(id, ())

    def anchor(self, topic: str) -> str:
        """An element id that no other model's section has."""
        return f"m{self.position}-{topic}"


@dataclass(frozen=True)
class Finding:
    """A plain sentence that a reader could repeat to a colleague.

    One with a stake or advice competes for the report's opening. Others head their section.
    """

    text: str
    anchor: str | None = None
    """The id of its evidence. By default, its section."""
    warning: bool = False
    verdict: bool = False
    """Whether it answers the report's question, and so comes first whatever its stake."""
    stake: float = 0
    """The number of errors at stake. The five highest open the report."""
    rows: Sequence[int] = ()
    """The objects to show with it, the most telling first."""
    sureness: str = ""
    """A sentence on how sure we are."""
    advice: str = ""
    """A sentence on what to do next. A command, option or file may stand in backticks."""
    captions: Sequence[str] = ()
    """One for each of the `rows`. By default their labels and predictions, unless all are equal."""
    subject: Subject | None = None
    """Whose `rows` they are. By default, its chapter's."""
    heat: str | None = None
    """The feature whose heat maps lie over the `rows`."""
    covers: Sequence[int] = ()
    """The errors that it accounts for. Another finding that shows mostly those does not open."""
    illustration: str = ""
    """Rendered markup to show with it, for what is no row of the view."""


def warnings_of(notices: Iterable[Notice]) -> list[Finding]:
    return [Finding(notice.message, warning=True) for notice in notices]


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    body: Markup
    findings: Sequence[Finding] = ()
    assets: Sequence[Path] = ()
    """The `.css` and `.js` files that it needs."""
    topic: Topic = "papers"


@dataclass(frozen=True)
class Figure:
    """One model's cell in the table that opens the papers' part."""

    heading: str
    value: float | str | None
    """A float is a share, and gets a bar."""
    meaning: str = ""


@dataclass(frozen=True)
class Presentation:
    sections: Sequence[Section]
    fields: Mapping[str, object] = field(default_factory=dict)
    """For `result.json`. Scripts read it, so a field may be added but never changed."""
    figures: Sequence[Figure] = ()
    notices: Sequence[Notice] = ()
    """They become warnings that lead to the first section."""
