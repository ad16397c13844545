"""`conceptviews demo`"""

from importlib.resources import as_file, files
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from conceptviews.cli import options

commands = typer.Typer()

ACTIVATIONS = ("tanh", "relu")
NEURONS = 16


@commands.command()
def demo(out: options.Out = Path("demo"), server: options.Server = None) -> None:
    """Train a tanh and a ReLU network on handwritten digits, and analyse both. Needs no network."""
    from conceptviews.api.job_files import check_writable
    from conceptviews.api.running import run_into, run_job
    from conceptviews_shared.messages.jobs import parse_job

    check_writable(out / "result.json")
    shapes = files("conceptviews.cli") / "digit_shapes.csv"
    with TemporaryDirectory(prefix="conceptviews-") as folder, as_file(shapes) as knowledge:
        training, test = _write_digits(Path(folder))
        models = [Path(folder, f"{activation}.keras") for activation in ACTIVATIONS]
        for model in models:
            design = {"name": model.stem, "activation": model.stem, "neurons": NEURONS}
            job = parse_job({"kind": "train", "data": training, "test": test, **design})
            run_job(job, server=server).save_as({"model.keras": model})
        job = parse_job(
            {"kind": "analyze", "models": models, "data": test, "knowledge": [knowledge]}
        )
        typer.echo(run_into(out, job, server=server).absolute())


def _write_digits(folder: Path) -> tuple[Path, Path]:
    """scikit-learn's copy of the UCI digits (Alpaydin and Kaynak), with a third held out."""
    import numpy as np
    from sklearn.datasets import load_digits

    from conceptviews_shared.views.npz import write_npz

    digits = load_digits()
    pixels = (digits.images / 16).astype(np.float32)
    held_out = np.arange(len(pixels)) % 3 == 0
    training, test = folder / "training.npz", folder / "digits.npz"
    for path, rows in ((training, ~held_out), (test, held_out)):
        write_npz(path, {"x": pixels[rows], "y": digits.target[rows]})
    return training, test
