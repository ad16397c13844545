"""`conceptviews analyze`, from Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from conceptviews.api.extraction import extract
from conceptviews.client.in_memory import as_list, paired_with, temporary_files
from conceptviews.client.outputs import JobFiles
from conceptviews.client.progress import print_closing
from conceptviews.client.running import check_folder, run_job
from conceptviews.extraction.estimators import is_estimator
from conceptviews.extraction.triggers.results import DEFAULT_PASSES
from conceptviews.registry import parse_job
from conceptviews_shared.errors import BadInput
from conceptviews_shared.heat import MAPPED_OBJECTS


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
            '<iframe sandbox="allow-scripts allow-downloads" width="100%" height="720" '
            f'srcdoc="{report}"></iframe>'
        )


def analyze(
    model: Any = None,
    data: Any = None,
    *,
    view: Any = None,
    predictions: Any = None,
    out: str | PathLike[str] | None = None,
    at: str | None = None,
    transform: Any = None,
    classes: Any = None,
    labels: Any = None,
    metadata: Any = None,
    columns: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    positive: Any = None,
    groups: Any = None,
    preprocessing: Mapping[str, Any] | None = None,
    embed: bool = False,
    embedding_model: str | PathLike[str] | None = None,
    knowledge: Any = None,
    name_features: bool = False,
    vocabulary: Any = None,
    scale: str = "auto",
    zoom: str | Sequence[str] = (),
    heat_maps: int = MAPPED_OBJECTS,
    triggers: int = DEFAULT_PASSES,
    seed: int = 0,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    server: str | None = None,
    progress: bool = True,
) -> Analysis:
    """Analyse what classifiers have learned.

    `model`, `view`, `predictions` and `knowledge` also take lists.

    Args:
        model: A `torch.nn.Module`, a Keras model, a scikit-learn estimator, or anything that
            `--model` takes. Or a dict with that as its `source`, and any of the options of
            `extract`. A model in memory runs in this process, and is left as it was.
        data: The path of images, texts, a table or an `.npz`; a DataFrame of texts or paths; an
            array, a tensor or a list of texts or images `x`, or a pair `(x, y)`; a batched
            `tf.data.Dataset` or a `PyDataset`; or, for PyTorch, a Dataset or a DataLoader whose
            batches are tuples or dicts. For an estimator, it is `X` or `(X, y)`.
        view: A `View`, a view file's path, or a dict of its arrays.
        predictions: A table of labels and of a model's answers or scores, as a path or a DataFrame.
        out: A folder to save the report and the other files in.
        at: A layer whose output to analyse, in place of the input of the last one.
        transform: For a PyTorch model in memory: a function from a PIL image to a tensor, an
            image processor or a tokenizer. Models of timm and Transformers know their own.
        labels, metadata: Tables that are joined to the objects by name, as paths or DataFrames.
        columns: The `text`, `label` and `object` columns of those tables, or of `data`. Also the
            `prediction` and `score` columns of `predictions`, and any to `ignore`.
        threshold: With two classes, the score from which the positive one is predicted.
        positive: The positive class of `predictions`. Unless given, the second in sorted order.
        groups: A value for each row, or the name of a metadata column. Rows with the same value,
            such as a patient's images, are not independent.
        classes: The names of the models' outputs: a list, a dict such as `id2label`, or a file.
        preprocessing: For images, any of `size`, `crop`, `interpolation`, `channels`,
            `pixel_range`, `mean` and `std`.
        embed: Whether a small encoder gives features to texts or images that have none. This
            downloads MiniLM (90 MB) or MobileNet (10 MB).
        embedding_model: Another encoder, as `hf:OWNER/NAME`, `timm:NAME` or a path.
        knowledge: A table of what is known about the classes: a path or a pandas DataFrame.
        name_features: Whether to suggest names. For images, this downloads SigLIP (0.8 GB).
        vocabulary: Phrases to suggest names from, as a list or a file with one a line.
        scale: How values become symbols, as `--scale`.
        zoom: Classes whose concepts to draw.
        heat_maps: How many of the images or texts shown get heat maps. 0 saves that second pass.
        triggers: How many forward passes the search for triggers may take. 0 leaves it out.
        seed: Seeds every random choice.
        options: A job file's `scaling`, `comparison`, `lattice`, `explanation` and `naming`.
        server: The URL of a conceptviews server to run on.
        progress: Whether to show progress, findings and warnings on standard error.

    Raises:
        BadInput: with the file and the cause.
        JobFailed: for anything else that stops the job.
    """
    if not as_list(model) and (classes is not None or preprocessing or at or transform):
        raise BadInput("`classes`, `at`, `transform` and `preprocessing` apply to a model")
    shared = {"classes": classes, "preprocessing": preprocessing, "at": at, "transform": transform}
    models = [
        shared | (dict(m) if isinstance(m, Mapping) else {"source": m}) for m in as_list(model)
    ]
    views = as_list(view)
    if any(is_estimator(each.get("source")) for each in models):
        known = {"labels": labels, "metadata": metadata, "threshold": threshold, "groups": groups}
        columns = dict(columns or {})
        if "label" in columns and not as_list(predictions):
            known["columns"] = {"label": columns.pop("label")}
        views = [extract(each.pop("source"), data, **known, **each) for each in models] + views
        # Those views hold all this by now.
        models, data, labels, metadata, groups = [], None, None, None, None
    data, labels, metadata, groups = paired_with(data, labels, metadata, groups)
    with temporary_files() as temporary:
        fields = dict(options or {})
        job = parse_job(
            fields
            | temporary.tables(labels, metadata, columns, groups)
            | {
                "kind": "analyze",
                "models": [temporary.model_input(**each) for each in models],
                "data": temporary.data(data),
                "views": [temporary.view(each) for each in views],
                "predictions": [temporary.predictions(each) for each in as_list(predictions)],
                "threshold": threshold,
                "positive": positive,
                "embed": embed,
                "embedding_model": embedding_model,
                "knowledge": [temporary.table(each) for each in as_list(knowledge)],
                "naming": {
                    "name_features": name_features,
                    "vocabulary": temporary.lines(vocabulary),
                    **fields.get("naming", {}),
                },
                "scaling": {"scale": scale, **fields.get("scaling", {})},
                "lattice": {
                    "zoom": list(map(str, np.ravel(as_list(zoom)))),
                    **fields.get("lattice", {}),
                },
                "heat_maps": heat_maps,
                "triggers": triggers,
                "seed": seed,
            }
        )
        if out is not None:
            check_folder(Path(out), job)
        files = run_job(job, server=server, progress=progress)
    analysis = Analysis(files.result(), files)
    if out is not None:
        analysis.save(out)
    if progress:
        print_closing(analysis.result)
    return analysis
