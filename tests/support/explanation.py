"""The explanation service's real plan and steps on arrays, run in this process."""

from dataclasses import dataclass

import numpy as np

from conceptviews.coordinator.plans.explanation import check_knowledge, explain_view
from conceptviews.explanation.attributes import Attribute
from conceptviews_shared.messages.explanation import Explanation, ExplanationOptions
from conceptviews_shared.messages.extraction import ObjectList
from conceptviews_shared.messages.scaling import Scaled
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.views.symbolic import SymbolicView, write_symbolic
from conceptviews_shared.views.view import View
from conceptviews_shared.views.view_file import write_view
from tests.support.extraction import follow, store


def view_of(activations, weights, bias=None, labels=None, classes=None, objects=None):
    return View(
        "model",
        np.asarray(activations, np.float32),
        np.asarray(weights, np.float32),
        np.asarray(np.zeros(len(weights)) if bias is None else bias, np.float32),
        tuple(map(str, [f"c{at}" for at in range(len(weights))] if classes is None else classes)),
        None if labels is None else np.asarray(labels, np.int64),
        None if objects is None else tuple(map(str, objects)),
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
    scaled = Scaled(symbolic=symbolic, dichotomic=symbolic, summary=symbolic)
    contents = (each.encode() if isinstance(each, str) else each for each in tables)
    uploads = [
        Upload(name=f"tables/t{at}.csv", artifact=store().put_bytes(content))
        for at, content in enumerate(contents)
    ]

    async def job(plan):
        chosen = ExplanationOptions(**options)
        await check_knowledge(plan, uploads, chosen, views)
        return await explain_view(plan, views[0], scaled, uploads, chosen, seed=0)

    explained, _ = follow(job)
    return Explained(
        store().get_message(explained.part.summary, Explanation),
        {name: store().get_bytes(file) for name, file in explained.part.files.items()},
        store().get_message(explained.pictured, ObjectList).indices,
    )
