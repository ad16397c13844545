"""The smallest jobs that between them take every kind of step."""

from pathlib import Path

import numpy as np

from conceptviews import DocumentClassifier, View
from tests.support.analyses import saved, small_view
from tests.support.documents import topical, write_folders
from tests.support.explanation import table_of
from tests.support.extraction import BLUE, GREEN, RED, colour_model, write_images
from tests.support.naming import colour_siglip, tinted
from tests.support.shortcuts import inputs_file, onnx_model, shortcut

UNREACHED = dict.fromkeys(["extraction.FetchImageText", "extraction.PinRevision"], "needs the hub")
"""The steps that no tiny job can take, as "service.Step", each with the reason."""


def tiny_jobs():
    """Writes their inputs into the current folder."""
    return [
        *view_jobs(),
        *model_jobs(),
        *naming_jobs(),
        *lattice_jobs(),
        *training_jobs(),
        *document_jobs(),
    ]


def view_jobs():
    old, new = small_view(0, neurons=5, objects=60), small_view(1, neurons=5, objects=60)
    views = [saved(Path("old.npz"), old), saved(Path("new.npz"), new)]
    Path("traits.csv").write_text(table_of(old["classes"], flies=old["weights"][:, 0] > 0))
    zoom = {"zoom": ["cat"]}
    yield {"kind": "analyze", "views": views, "knowledge": ["traits.csv"], "lattice": zoom}
    yield {"kind": "diff", "views": views}


def model_jobs():
    # Nearly everything is red to this model, so it is also asked whether its pixels were wrong.
    colours = {"a": RED, "b": (200, 90, 30), "c": (200, 30, 90)}
    write_images(Path("reddish"), colours, count=8, side=8)
    Path("classes.txt").write_text("a\nb\nc\n")
    model = {"source": colour_model(Path("colours.onnx")), "classes": "classes.txt"}
    rows = (f"{name}/{at}.png,{'xy'[at % 2]}" for name in colours for at in range(8))
    Path("cameras.csv").write_text("\n".join(["path,camera", *rows]))
    yield {"kind": "analyze", "models": [model], "data": "reddish", "metadata": "cameras.csv"}
    marked = shortcut(150)[0]
    model, rows = onnx_model(Path("leaning.onnx"), marked), inputs_file(Path("marked.npz"), marked)
    yield {"kind": "repair", "model": model, "data": rows}


def naming_jobs():
    view, images = tinted(objects=60)
    view.save("tinted.npz")
    Path("words.txt").write_text("red | green | blue\n")
    naming = {"model": colour_siglip(Path("siglip")), "vocabulary": "words.txt"}
    data = saved(Path("tints.npz"), {"x": images})
    yield {"kind": "analyze", "views": ["tinted.npz"], "data": data, "naming": naming}


def lattice_jobs():
    crosses = np.random.default_rng(0).random((4, 7)) < 0.5
    Path("context.csv").write_text(table_of("abcdefg", **dict(zip("wxyz", crosses, strict=True))))
    files = {"write_context": "cxt", "write_lattice": "csv", "write_basis": "csv"}
    figures = dict.fromkeys(["covers", "basis", "svg", "stability"], True)
    yield {"kind": "lattice", "context": "context.csv", **files, **figures}


def training_jobs():
    view, briefly = small_view(objects=60), {"schedule": {"epochs": 1}}
    rows = saved(Path("rows.npz"), {"x": view["activations"], "y": view["labels"]})
    yield {"kind": "train", "data": rows, "neurons": 4, **briefly}
    write_images(Path("swatches"), {"red": RED, "green": GREEN, "blue": BLUE}, count=5, side=8)
    grid = {"activations": ["tanh"], "widths": [4], "runs": 1, "image_size": 32}
    yield {"kind": "ablate", "data": "swatches", **grid, **briefly}


def document_jobs():
    texts, labels = topical(per_class=4)
    folder = write_folders(Path("texts"), texts, labels)
    DocumentClassifier().fit(texts, labels).save("model.json")
    Path("texts.tsv").write_text("\n".join(["text", *texts]))
    head = np.eye(len(set(labels)))
    View(head[np.unique(labels, return_inverse=True)[1]], head).save("topics.npz")
    yield {"kind": "analyze", "views": ["topics.npz"], "data": "texts.tsv"}
    yield {"kind": "documents-train", "documents": folder}
    yield {"kind": "documents-predict", "model": "model.json", "files": [folder], "report": True}
    classifiers = ["default", "lazy", "containment", "tfidf"]
    yield {
        "kind": "documents-evaluate",
        "documents": folder,
        "folds": 2,
        "classifiers": classifiers,
    }
