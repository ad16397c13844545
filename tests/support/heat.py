"""Images with a red square in a known place, and the heat maps in a report."""

import io
import json
import re
from base64 import b64decode

import numpy as np
from PIL import Image

from conceptviews.extraction.forward import checked_activations
from conceptviews.extraction.heat.maps import heat_maps
from conceptviews.extraction.second_pass import SecondPass
from conceptviews_shared.heat import ShownFeature
from conceptviews_shared.views.view import View
from tests.support.extraction import write_onnx

# Not square, and with no cell on the diagonal, so that a map that is turned over shows.
HEIGHT, WIDTH, CELL = 16, 24, 4
CELLS = [(0, 5), (3, 1), (2, 4)]


def with_red_squares(cells=CELLS):
    """Images × channels × height × width, dim noise but for one cell."""
    x = np.random.default_rng(0).uniform(0, 0.2, (len(cells), 3, HEIGHT, WIDTH)).astype(np.float32)
    for image, (row, column) in zip(x, cells, strict=True):
        image[0, CELL * row :, CELL * column :][:CELL, :CELL] = 1
    return x


def squares_and_a_blank():
    """A report never shows a neuron by its weakest image."""
    return np.pad(with_red_squares(), [(0, 1), (0, 0), (0, 0), (0, 0)])


def write_squares(folder):
    folder.mkdir()
    for row, x in enumerate(squares_and_a_blank()):
        Image.fromarray(np.uint8(255 * np.moveaxis(x, 0, -1))).save(folder / f"{row}.png")
    return folder


def red_seeing_model(path):
    """Its neurons are the mean red, green and blue of the cells."""
    nodes = [
        ("AveragePool", ["x"], "cells", {"kernel_shape": [CELL] * 2, "strides": [CELL] * 2}),
        ("GlobalAveragePool", ["cells"], "pooled", {}),
        ("Flatten", ["pooled"], "colours", {}),
        ("MatMul", ["colours", "eye"], "y", {}),
    ]
    return write_onnx(path, nodes, ["n", 3, HEIGHT, WIDTH], {"eye": np.eye(3)})


def maps_of(network, objects, direction=0, most=600, again=None):
    """The method, and each object's map of one feature. `again` is what the second pass reads."""
    activations = checked_activations(network, objects).activations
    view = View(activations, np.ones((2, activations.shape[1])))
    feature = ShownFeature(name="f", direction=direction, rows=range(len(objects)))
    again = objects if again is None else again
    second = SecondPass(network, view, lambda rows: ((row, again[row]) for row in rows))
    found = heat_maps(second, [feature], most)
    return found.method, found.maps.get("f", {})


def peak_cell(values):
    """The cell of the image in which the centre of a map's highest value lies."""
    values = np.asarray(values)
    centre = (np.array(np.unravel_index(values.argmax(), values.shape)) + 0.5) / values.shape
    return tuple((centre * (HEIGHT, WIDTH) // CELL).astype(int).tolist())


def maps_in(report):
    """By model, feature and row: each map in a report's file, from 0 to 255."""
    return {
        (model, feature, row): np.frombuffer(b64decode(levels), np.uint8).reshape(-1, columns)
        for model, feature, row, _, columns, levels, _ in map(
            json.loads, _lines(report, "heat-maps")
        )
    }


def red_peaks(report):
    maps = maps_in(report)
    return [peak_cell(maps[0, "n0", row]) for row in range(len(CELLS))]


def pictures_in(report):
    files = (io.BytesIO(b64decode(uri.partition(",")[2])) for uri in _lines(report, "pictures"))
    return [np.asarray(Image.open(file)) for file in files]


def _lines(report, id):
    return re.search(f'id="{id}">([^<]*)', report.read_text("utf-8"))[1].splitlines()
