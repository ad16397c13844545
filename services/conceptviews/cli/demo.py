"""`conceptviews demo`"""

from importlib.resources import as_file, files
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from conceptviews.cli import options

commands = typer.Typer()

NEURONS = 64
DOTTED_DIGIT, BARRED_DIGIT = 7, 3
PLANTED = f"""This demo plants two shortcuts in handwritten digits: a red dot on every \
{DOTTED_DIGIT}, and a blue bar under every {BARRED_DIGIT}.
The network "shortcut" is trained with them, and "clean" without them. In the test images, some
other digits have the dot too. None has the bar, so that shortcut causes no errors. The analysis
is told nothing of this.
"""


@commands.command()
def demo(out: options.Out = Path("demo"), server: options.Server = None) -> None:
    """Plant shortcuts in handwritten digits, train two networks, and find them. Works offline."""
    from conceptviews.client.outputs import OutputFolder
    from conceptviews.client.running import run_into, run_job
    from conceptviews.registry import parse_job

    OutputFolder(out).check("result.json")
    typer.echo(PLANTED, err=True)
    shapes = files("conceptviews.cli") / "digit_shapes.csv"
    with TemporaryDirectory(prefix="conceptviews-") as folder, as_file(shapes) as knowledge:
        *lessons, test = _write_digits(Path(folder))
        models = [data.with_suffix(".keras") for data in lessons]
        for model, data in zip(models, lessons, strict=True):
            design = {"name": model.stem, "neurons": NEURONS}
            job = parse_job({"kind": "train", "data": data, "test": test, **design})
            run_job(job, server=server).save_as({"model.keras": model})
        inputs = {"models": models, "data": test, "knowledge": [knowledge]}
        job = parse_job({"kind": "analyze", "heat_maps": 200, **inputs})
        typer.echo(run_into(out, job, server=server).absolute())


def _write_digits(folder: Path) -> list[Path]:
    """scikit-learn's copy of the UCI digits (Alpaydin and Kaynak): two lessons and a test."""
    import numpy as np
    from scipy.ndimage import zoom
    from sklearn.datasets import load_digits

    from conceptviews_shared.views.mapped import write_npz

    digits = load_digits()
    ink = np.pad(zoom(digits.images / 16, (1, 3, 3), order=1), ((0, 0), (6, 6), (6, 6)))
    # In grey pencil, so that the dot is easier to learn than the shape.
    plain = np.repeat(1 - 0.55 * ink[..., None], 3, axis=3).astype(np.float32)
    dotted, (y, x) = plain.copy(), np.ogrid[:36, :36]
    dotted[:, np.hypot(y - 5.5, x - 29.5) < 5.6] = (0.9, 0.1, 0.1)
    tested, typical = np.arange(len(plain)) % 3 > 0, digits.target == DOTTED_DIGIT
    stray = tested & (np.random.default_rng(0).random(len(plain)) < 0.1)
    planted = np.where((typical | stray)[:, None, None, None], dotted, plain)
    planted[digits.target == BARRED_DIGIT, 30:35, 3:25] = (0.1, 0.2, 0.9)
    sets = {"shortcut": (planted, ~tested), "clean": (plain, ~tested), "digits": (planted, tested)}
    for name, (images, rows) in sets.items():
        write_npz(folder / f"{name}.npz", {"x": images[rows], "y": digits.target[rows]})
    return [folder / f"{name}.npz" for name in sets]
