"""The options that say how to load a model and feed it, for `analyze` and for a backbone."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from conceptviews.cli.options import given, option

_PANEL = "Loading and feeding a model (unless given, as its publisher specifies)"

Layer = Annotated[str | None, option("NAME", "The last linear layer, if it is not found.", _PANEL)]
Trust = Annotated[
    bool,
    typer.Option("--trust", help="Let model files run their own code.", rich_help_panel=_PANEL),
]
ImageSize = Annotated[str | None, option("HxW", "Such as 224 or 224x192.", _PANEL)]
Crop = Annotated[
    float | None, option("SHARE", "How much of the short side a centre crop keeps.", _PANEL)
]
Interpolation = Annotated[
    str | None, option("NAME", "nearest, bilinear, bicubic or lanczos.", _PANEL)
]
Channels = Annotated[str | None, option("ORDER", "rgb or bgr.", _PANEL)]
PixelRange = Annotated[
    str | None, option("A..B", "Black and white, such as 0..255, 0..1 or -1..1.", _PANEL)
]
Mean = Annotated[str | None, option("A,B,C", "Taken from each channel.", _PANEL)]
Std = Annotated[str | None, option("A,B,C", "Divides each channel.", _PANEL)]

PIXEL_OPTIONS = ("crop", "interpolation", "channels", "pixel_range", "mean", "std")


def model_fields(options: Mapping[str, Any]) -> dict[str, object]:
    """The fields of a `NetworkInput` that a command's options set."""
    pixels = given(size=options["image_size"], **{name: options[name] for name in PIXEL_OPTIONS})
    return given(preprocessing=pixels or None, layer=options["layer"], trust=options["trust"])
