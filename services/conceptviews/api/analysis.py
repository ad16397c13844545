"""`conceptviews analyze`, from Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from conceptviews.api.in_memory import Spill, is_keras
from conceptviews.api.job_files import JobFiles, check_writable
from conceptviews.api.running import run_job
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.jobs import parse_job


@dataclass(frozen=True)
class Analysis:
    """A finished analysis. A notebook shows it as its report."""

    result: dict[str, Any] = field(repr=False)
    """The content of `result.json`."""
    _files: JobFiles = field(repr=False)

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the report, the result and the view files. Returns the report's path."""
        self._files.save(Path(folder))
        return Path(folder, "report.html")

    def __repr__(self) -> str:
        return f"<Analysis of {', '.join(model['name'] for model in self.result['models'])}>"

    def _repr_html_(self) -> str:
        report = escape(self._files.read("report.html").decode())
        return (
            f'<iframe sandbox="allow-scripts" width="100%" height="720" srcdoc="{report}"></iframe>'
        )


def analyze(
    model: Any = None,
    data: Any = None,
    *,
    view: Any = None,
    out: str | PathLike[str] | None = None,
    classes: Any = None,
    preprocessing: Mapping[str, Any] | None = None,
    knowledge: Any = None,
    scale: str = "auto",
    zoom: str | Sequence[str] = (),
    seed: int = 0,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    server: str | None = None,
    progress: bool = True,
) -> Analysis:
    """Analyse what classifiers have learned. `model`, `view` and `knowledge` also take lists.

    Args:
        model: A Keras model, a path, `keras:NAME` or `hf:OWNER/NAME`. Or a dict with that as its
            `source`, and any of `name`, `classes`, `preprocessing`, `layer` and `trust`.
        data: The path of images or of an `.npz`, an array `x`, or a pair `(x, y)`.
        view: A view file's path, or a dict of its arrays: `activations`, `weights` and so on.
        out: A folder to save the report and the other files in.
        classes: The names of the models' outputs: a list, a dict such as `id2label`, or a file.
        preprocessing: For images, any of `size`, `crop`, `interpolation`, `channels`,
            `pixel_range`, `mean` and `std`.
        knowledge: A table of what is known about the classes: a path or a pandas DataFrame.
        scale: How values become symbols, as `--scale`.
        zoom: Classes whose concepts to draw.
        seed: Seeds every random choice.
        options: A job file's `scaling`, `comparison`, `lattice` and `explanation` fields.
        server: The URL of a conceptviews server to run on.
        progress: Whether to show progress on standard error.

    Raises:
        BadInput: with the file and the cause.
        JobFailed: for anything else that stops the job.
    """
    if not _listed(model) and (classes is not None or preprocessing):
        raise BadInput("`classes` and `preprocessing` apply to a model; a view holds its `classes`")
    if out is not None:
        check_writable(Path(out, "result.json"))
    with TemporaryDirectory(prefix="conceptviews-") as folder:
        spill = Spill(Path(folder))
        shared = {"classes": classes, "preprocessing": preprocessing or {}}
        fields = dict(options or {})
        job = parse_job(
            fields
            | {
                "kind": "analyze",
                "models": [_model_fields(each, shared, spill) for each in _listed(model)],
                "data": spill.data(data),
                "views": [spill.view(each) for each in _listed(view)],
                "knowledge": [spill.table(each) for each in _listed(knowledge)],
                "scaling": {"scale": scale, **fields.get("scaling", {})},
                "lattice": {
                    "zoom": list(map(str, np.ravel(_listed(zoom)))),
                    **fields.get("lattice", {}),
                },
                "seed": seed,
            }
        )
        files = run_job(job, server=server, progress=progress)
    analysis = Analysis(files.result(), files)
    if out is not None:
        analysis.save(out)
    return analysis


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _model_fields(model: Any, shared: dict[str, Any], spill: Spill) -> dict[str, Any]:
    fields = shared | (dict(model) if isinstance(model, Mapping) else {"source": model})
    source: Any = fields.get("source")
    if is_keras(source):
        fields.setdefault("name", source.name)
    return fields | {"source": spill.model(source), "classes": spill.names(fields["classes"])}
