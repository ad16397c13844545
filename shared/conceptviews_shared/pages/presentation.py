"""What the page of an analysis is given, and what it gives back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conceptviews_shared.pages.page import Section, Topic
from conceptviews_shared.records import Notice
from conceptviews_shared.views.view import UNLABELLED, View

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

    @property
    def noun(self) -> str:
        """What the reader calls one of the view's objects. Its plural ends in "s"."""
        if self.texts:
            return "text"
        named_as_image = self.view.object_name(0).lower().endswith(_IMAGE_SUFFIXES)
        return "image" if self.pictures or named_as_image else "row"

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
        predicted = f"predicted {view.classes[view.predictions[row]]}"
        if view.labels is None or view.labels[row] == UNLABELLED:
            return predicted
        return f"labelled {view.classes[view.labels[row]]}, {predicted}"

    def outcomes(self, rows: Sequence[int]) -> list[str]:
        return [self.outcome(row) for row in rows]

    @property
    def topic_of_features(self) -> Topic:
        """Symbols of learned features lead the report only if they beat the neurons' signs."""
        signs = self.results["fidelity"].dichotomic.fidelity
        return "reliance" if self.results["feature symbols"].fidelity > signs else "papers"

    def suggested(self, kind: str, id: str) -> Sequence[Any]:
        """Each has a `name` and a `score`. `kind` is "slices", "features" or "neurons"."""
        return getattr(self.results.get("names"), kind, {}).get(id, ())

    def anchor(self, topic: str) -> str:
        """An element id that no other model's section has."""
        return f"m{self.position}-{topic}"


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
