import base64
import io

import numpy as np
from PIL import Image

from conceptviews.coordinator.plans.extraction import thumbnails
from conceptviews_shared.messages.extraction import ObjectList, Thumbnails
from tests.support import extraction
from tests.support.extraction import BLUE, RED, colour_model, extract, store, write_images


def drawn(result, rows, budget=10**6):
    objects = store().put_message(ObjectList(indices=rows))
    stored, _ = extraction.follow(lambda plan: thumbnails(plan, result.extracted, objects, budget))
    return stored and store().get_message(stored, Thumbnails).images


def picture(uri):
    return Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("RGB")


def test_each_row_gets_its_own_image_and_the_budget_goes_to_the_most_wanted(tmp_path):
    data = write_images(tmp_path / "data", {"a": RED, "b": BLUE}, side=100)
    (data / "a" / "0.png").write_bytes(b"skipped, so rows are not places")
    result = extract(colour_model(tmp_path / "m.onnx"), data)
    images = drawn(result, [2, 1, 4])
    assert picture(images[2]).size == (64, 64)
    np.testing.assert_allclose(picture(images[2]).getpixel((9, 9)), BLUE, atol=15)
    np.testing.assert_allclose(picture(images[1]).getpixel((9, 9)), RED, atol=15)
    assert list(drawn(result, [2, 1, 4], budget=len(images[2]) + len(images[1]))) == [2, 1]


def test_arrays_are_drawn_only_if_they_are_pictures(tmp_path):
    nodes = [("Flatten", ["x"], "flat", {}), ("MatMul", ["flat", "w"], "y", {})]
    results = []
    for shape in [(8, 8), (64,)]:
        path = tmp_path / "m.onnx"
        extraction.write_onnx(path, nodes, ["n", *shape], {"w": np.eye(64, 2)})
        np.savez(tmp_path / "x.npz", x=16 * np.eye(8).reshape(1, *shape))
        results.append(drawn(extract(path, tmp_path / "x.npz"), [0]))
    np.testing.assert_array_equal(np.asarray(picture(results[0][0]))[::8, ::8, 0], 255 * np.eye(8))
    assert results[1] is None
