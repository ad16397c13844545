"""Small pictures of objects, for a report that must stay one file."""

import base64
import io

import numpy as np
from PIL import Image, ImageOps

from conceptviews.extraction.data.shards import positions, read_objects
from conceptviews_shared.messages.extraction import (
    DataIndex,
    Dataset,
    DrawThumbnails,
    ObjectList,
    Thumbnails,
)
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.view_file import open_view

SIDE = 64
_ROUND = 1024
_MIN_SIDE = 4


def draw_thumbnails(step: DrawThumbnails, context: StepContext) -> Thumbnails:
    """In rounds, each read in the data's order, until the budget is spent."""
    store = context.store
    dataset = store.get_message(step.dataset, Dataset)
    rows = list(dict.fromkeys(store.get_message(step.objects, ObjectList).indices))
    view, index = open_view(store.path(step.view)), store.get_message(dataset.index, DataIndex)
    wanted = positions(view, index, rows)
    images: dict[int, str] = {}
    spent = 0
    for start in range(0, len(rows), _ROUND):
        part, drawn = slice(start, start + _ROUND), {}
        for position, found in read_objects(dataset, wanted[part], context):
            if (picture := found if isinstance(found, Image.Image) else as_picture(found)) is None:
                return Thumbnails(images={})
            drawn[position] = _data_uri(picture)
        for row, position in zip(rows[part], wanted[part], strict=True):
            if (spent := spent + len(drawn[position])) > step.budget_bytes:
                return Thumbnails(images=images)
            images[row] = drawn[position]
        context.progress(spent, step.budget_bytes)
    return Thumbnails(images=images)


def as_picture(x: np.ndarray) -> Image.Image | None:
    """An array with two sides, and perhaps three channels, between its own extremes."""
    x = x.squeeze()
    if x.ndim == 3 and x.shape[0] == 3:
        x = np.moveaxis(x, 0, -1)
    if x.ndim < 2 or x.shape[2:] not in ((), (3,)) or min(x.shape[:2]) < _MIN_SIDE:
        return None
    values = x.astype(np.float32) - x.min()
    return Image.fromarray((values * 255 / (values.max() or 1)).round().astype(np.uint8))


def _data_uri(picture: Image.Image) -> str:
    file = io.BytesIO()
    if max(picture.size) <= SIDE // 4:  # Blocks show a tiny image better than a blur.
        zoom = SIDE // max(picture.size)
        blocks = picture.resize(
            (picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST
        )
        blocks.save(file, "WEBP", lossless=True)
    else:
        side = min(SIDE, *picture.size)
        ImageOps.fit(picture, (side, side)).save(file, "WEBP", quality=60, method=2)
    return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()
