"""What a search for triggers finds."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from conceptviews_shared.records import Record

DEFAULT_PASSES, FEWEST_PASSES = 2000, 200


def _enough(passes: int) -> int:
    if 0 < passes < FEWEST_PASSES:
        raise ValueError(f"a search takes at least {FEWEST_PASSES} forward passes")
    return passes


Passes = Annotated[int, Field(ge=0, le=1_000_000), AfterValidator(_enough)]
Box = tuple[int, int, int, int]
"""Top, left, bottom and right, in pixels of the model's input."""


class Recipe(Record):
    """A change to an input, in a form from which it can be made again."""

    kind: Literal["patch", "edit", "phrase"]
    name: str = ""
    """The edit's name, or the phrase."""
    row: int | None = None
    """The image that a patch is cut from, at `box`."""
    box: Box | None = None
    own: list[int] = Field(default_factory=list)
    """Images of the class, from which an edit is learned or a patch learns what recurs."""
    others: list[int] = Field(default_factory=list)
    """Images of other classes, with which a learned edit compares them."""
    at_start: bool = False
    """Whether a phrase goes before the text, and not after it."""

    @property
    def rows(self) -> list[int]:
        """All that are needed to make the change."""
        return [*([] if self.row is None else [self.row]), *self.own, *self.others]


class Example(Record):
    """An input whose answer the trigger changed. Images are `data:` URIs."""

    before: str
    after: str
    answer: str
    """The model's answer before the change."""
    patch: str | None
    """The patch, or a learned edit on plain grey."""


class Trigger(Record):
    """Its figures come from inputs that had no part in choosing it."""

    id: str
    change: str
    draws_to: str
    share: float
    """Of the other classes' inputs, those that the change turns into `draws_to`."""
    control: float
    """The same for a neutral change of the same size."""
    p_value: float
    """Corrected for all the candidates that were measured."""
    objects: int
    """How many inputs these were measured on."""
    in_class: float | None
    """The share that have it, of the inputs rightly taken for the class. None with too few."""
    lost: float | None
    """Of those, the share that loses the class when it is hidden. None if that cannot be done."""
    looks_like_artefact: bool
    """Whether it is strong, and nearly the same in many of the class's inputs."""
    slices: list[str]
    """The slices that pull towards its class, and most of whose errors have it."""
    recipe: Recipe = Field(repr=False)
    example: Example = Field(repr=False)


class TriggerSearch(Record):
    """The confirmed triggers: those that look like artefacts first, and then the strongest."""

    triggers: list[Trigger] = Field(default_factory=list)
    classes: list[str] = Field(default_factory=list)
    """The classes whose inputs gave candidates."""
    slices: list[str] = Field(default_factory=list)
    """The slices whose errors gave candidates."""
    candidates: int = 0
    passes: int = 0
    left_out: str | None = None
    """Why no search was made."""
