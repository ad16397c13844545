"""The explanation service's real plan and steps on arrays, run in this process."""

from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import AsyncMock, patch

import numpy as np

from conceptviews.explanation.attributes import Attribute
from conceptviews.explanation.results import Explanation
from conceptviews.explanation.steps import explanation
from conceptviews.extraction.steps.examples import wanted_rows
from conceptviews.reporting.analyses import AnalyzeJob
from conceptviews_shared.messages.base import Part
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.messages.views import ObjectList
from conceptviews_shared.runtime.analyses import Case
from conceptviews_shared.views.symbolic import SymbolicView, write_symbolic
from conceptviews_shared.views.view import View
from conceptviews_shared.views.view_file import write_view
from tests.support.extraction import follow, store


def view_of(activations, weights, bias=None, labels=None, classes=None, objects=None):
    classes = [f"c{at}" for at in range(len(weights))] if classes is None else classes
    return View(
        activations, weights, bias, labels=labels, classes=classes, objects=objects, name="model"
    )


def noisy_view(classes=60, neurons=10, objects=300, seed=0, **fields):
    """Objects lie around their classes, loosely enough for some mistakes."""
    rng = np.random.default_rng(seed)
    weights, labels = rng.normal(size=(classes, neurons)), np.arange(objects) % classes
    activations = np.tanh(weights[labels] + 0.5 * rng.normal(size=(objects, neurons)))
    return view_of(activations, weights, **{"labels": labels, **fields})


def dichotomic(view):
    objects, classes = ((each > 0).astype(np.uint8) for each in (view.activations, view.weights))
    return SymbolicView("dichotomic", objects, classes)


def attributes_of(columns):
    return [Attribute(f"a{at}", column, ~column) for at, column in enumerate(columns)]


def table_of(classes, **columns):
    """CSV text, with 0 and 1 for a column of flags."""
    cells = [c.astype(int) if isinstance(c, np.ndarray) else c for c in columns.values()]
    rows = [["class", *columns], *zip(classes, *cells, strict=True)]
    quoted = (('"' + str(cell).replace('"', '""') + '"' for cell in row) for row in rows)
    return "\n".join(map(",".join, quoted))


@dataclass
class Explained:
    summary: Explanation
    files: dict[str, bytes]
    pictured: list[int]


def explain(view, tables=(), others=(), **options):
    """`tables` are CSV texts or bytes, and `others` the job's further views."""
    views = [store().put(lambda path, v=each: write_view(v, path)) for each in (view, *others)]
    symbolic = store().put(lambda path: write_symbolic(dichotomic(view), path))
    contents = (each.encode() if isinstance(each, str) else each for each in tables)
    uploads = [
        Upload(name=f"tables/t{at}.csv", artifact=store().put_bytes(content))
        for at, content in enumerate(contents)
    ]

    asked = AnalyzeJob(views=["view"], knowledge=uploads, explanation=options)

    async def job():
        await explanation.check(asked, views)
        scaled = Part(summary=symbolic, intermediates={"dichotomic": symbolic})
        extracted = SimpleNamespace(view=views[0], texts=None)
        with patch("conceptviews.explanation.steps.symbols", AsyncMock(return_value=scaled)):
            return await explanation(Case(asked, "model", extracted))

    explained, _ = follow(job)
    return Explained(
        store().get_message(explained.summary, Explanation),
        {name: store().get_bytes(file) for name, file in explained.files.items()},
        wanted_rows([store().get_message(explained.pictured, ObjectList)]),
    )
