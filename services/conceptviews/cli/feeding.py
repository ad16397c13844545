"""The options that say how to load a model and feed it, for `analyze` and for a backbone."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

from conceptviews.cli.options import given, option

_PANEL = "Loading and feeding a model (unless given, as its publisher specifies)"

Layer = Annotated[str | None, option("NAME", "The last linear layer, of several heads.", _PANEL)]
At = Annotated[str | None, option("LAYER", "Take the output of this layer instead.", _PANEL)]
Weights = Annotated[
    list[str] | None,
    option("FILE", "A checkpoint of timm:, torchvision: or a function. Repeatable.", _PANEL),
]
Device = Annotated[
    str | None, option("NAME", "cpu, cuda, cuda:1 or mps. A GPU, if there is one.", _PANEL)
]
Precision = Annotated[str | None, option("NAME", "float32, or bfloat16 for PyTorch.", _PANEL)]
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
    loading = {name: options.get(name) for name in ("layer", "at", "device", "precision", "trust")}
    return given(preprocessing=pixels or None, **loading)


def model_inputs(options: Mapping[str, Any], also_for: Iterable[str] = ()) -> list[dict[str, Any]]:
    """The fields of each `--model`. The options in `also_for` have a use without one."""
    fields = model_fields(options) | given(classes=options["classes"])
    if fields.keys() - {"trust", *also_for} and not options["model"]:
        raise typer.BadParameter("--classes, --at, --layer and preprocessing apply to a --model")
    return [source | fields for source in _sources(options["model"], options["weights"])]


def _sources(models: Sequence[str] | None, weights: Sequence[str] | None) -> list[dict[str, str]]:
    """Each checkpoint of the one architecture is a model of its own."""
    if not weights:
        return [{"source": model} for model in models or ()]
    if not models or models[1:]:
        raise typer.BadParameter("--weights go with exactly one --model")
    return [{"source": models[0], "weights": file} for file in weights]
