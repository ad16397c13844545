import base64
import io

import numpy as np
from PIL import Image

from conceptviews.extraction.steps.examples import thumbnails, wanted_rows
from conceptviews.extraction.thumbnails import as_picture
from conceptviews_shared.messages.views import ObjectList, Thumbnails
from tests.support import extraction
from tests.support.extraction import BLUE, RED, colour_model, extract, store, write_images


def drawn(result, rows, budget=10**6):
    objects = store().put_message(ObjectList(indices=rows))
    stored, _ = extraction.follow(lambda: thumbnails(result.extracted, [objects], budget))
    return stored and store().get_message(stored, Thumbnails).images


def picture(uri):
    return Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("RGB")


def test_each_row_gets_its_own_image_and_the_budget_goes_to_the_most_wanted(tmp_path):
    data = write_images(tmp_path / "data", {"a": RED, "b": BLUE}, side=100)
    (data / "a" / "0.png").write_bytes(b"skipped, so rows are not places")
    result = extract(colour_model(tmp_path / "m.onnx"), data)
    images = drawn(result, [2, 1, 4])
    np.testing.assert_allclose(picture(images[2]).getpixel((4, 4)), BLUE, atol=15)
    np.testing.assert_allclose(picture(images[1]).getpixel((4, 4)), RED, atol=15)
    assert list(drawn(result, [2, 1, 4], budget=len(images[2]) + len(images[1]))) == [2, 1]


def test_arrays_are_drawn_only_if_they_are_pictures(tmp_path):
    nodes = [("Flatten", ["x"], "flat", {}), ("MatMul", ["flat", "w"], "y", {})]
    results = []
    for shape in [(8, 8), (64,)]:
        path = tmp_path / "m.onnx"
        extraction.write_onnx(path, nodes, ["n", *shape], {"w": np.eye(64, 2)})
        np.savez(tmp_path / "x.npz", x=16 * np.eye(8).reshape(1, *shape))
        results.append(drawn(extract(path, tmp_path / "x.npz"), [0]))
    np.testing.assert_array_equal(np.asarray(picture(results[0][0]))[..., 0], 255 * np.eye(8))
    assert results[1] is None


def test_a_dark_array_of_colours_stays_dark():
    dark = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    for x in (dark, dark / 255):
        np.testing.assert_array_equal(as_picture(x), dark)
    assert np.max(as_picture(dark / 255 - 0.1)) == 255


def test_a_picture_is_all_that_the_model_saw(tmp_path):
    wide = Image.new("RGB", (600, 300), BLUE)
    wide.paste(RED, (0, 0, 60, 30))
    (tmp_path / "data" / "a").mkdir(parents=True)
    for name in "01":
        wide.save(tmp_path / "data" / "a" / f"{name}.png")
    model = colour_model(tmp_path / "m.onnx", side=224)
    stretched = extract(model, tmp_path / "data")
    (whole,) = drawn(stretched, [0]).values()
    (cropped,) = drawn(extract(model, tmp_path / "data", crop=1), [0]).values()
    assert picture(whole).size == picture(cropped).size == (224, 224)
    np.testing.assert_allclose(picture(whole).getpixel((9, 9)), RED, atol=15)
    np.testing.assert_allclose(picture(cropped).getpixel((9, 9)), BLUE, atol=15)


def test_spare_rows_wait_for_those_of_every_list():
    lists = [ObjectList(indices=[1], spare=[7, 3]), ObjectList(indices=[2, 1, 3, 4])]
    assert wanted_rows(lists) == [1, 2, 3, 4, 7]
