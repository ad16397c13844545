import io

import numpy as np
import pytest
from PIL import Image

from conceptviews.extraction.data.images import Unreadable, decode
from conceptviews.extraction.data.preprocessing import resized
from conceptviews_shared.preprocessing import Preprocessing
from tests.support.extraction import colour_model, extract

ORANGE = Image.new("RGB", (16, 8), (255, 102, 0))


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (saved(ORANGE.convert("CMYK"), "JPEG", quality=98), (255, 102, 0)),
        (saved(ORANGE.convert("P"), "GIF"), (255, 102, 0)),
        (saved(ORANGE, "WEBP", lossless=True), (255, 102, 0)),
        (saved(Image.new("L", (16, 8), 77), "PNG"), (77, 77, 77)),
        (saved(Image.new("1", (16, 8), 1), "BMP"), (255, 255, 255)),
        (saved(Image.new("I;16", (16, 8), 77 * 257), "PNG"), (77, 77, 77)),
        (saved(Image.new("I;16", (16, 8), 77 * 257), "TIFF"), (77, 77, 77)),
        (saved(Image.new("F", (16, 8), 0.2), "TIFF"), (51, 51, 51)),
        (saved(Image.new("RGBA", (16, 8), (0, 0, 255, 51)), "PNG"), (204, 204, 255)),
        (saved(Image.new("LA", (16, 8), (0, 0)), "PNG"), (255, 255, 255)),
        (saved(Image.new("P", (16, 8), 0), "PNG", transparency=0), (255, 255, 255)),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_every_kind_of_image_is_read_as_a_viewer_shows_it(content, colour):
    np.testing.assert_allclose(decode(content, 128), np.full((8, 16, 3), colour), atol=2)


def test_a_photo_is_turned_upright():
    lying = Image.fromarray(np.uint8([[0, 255]]))
    exif = Image.Exif()
    exif[0x0112] = 6  # Show it turned clockwise.
    assert np.asarray(decode(saved(lying, "PNG", exif=exif), 9))[..., 0].tolist() == [[0], [255]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (saved(Image.effect_noise((11, 11), 99), "JPEG")[:-20], "truncated"),
        (saved(ORANGE, "PNG"), "over 127 pixels"),
        (saved(ORANGE, "EPS"), "known format"),
        (b"", "known format"),
    ],
    ids=["truncated", "large", "postscript", "empty"],
)
def test_an_unreadable_image_says_why(content, cause):
    with pytest.raises(Unreadable, match=cause):
        decode(content, 127)


def test_a_crop_keeps_the_centre_even_of_a_strip_a_million_pixels_long():
    strip = Image.new("RGB", (1_000_000, 1))
    strip.paste("white", (499_990, 0, 500_010, 1))
    how = Preprocessing(size=224, crop=0.875, interpolation="bicubic")
    np.testing.assert_array_equal(resized(strip, how), np.full((224, 224, 3), 255))


@pytest.mark.parametrize(
    ("options", "fed"),
    [
        ({}, (255, 102, 0)),
        ({"pixel_range": "0-1"}, (1, 0.4, 0)),
        ({"pixel_range": "-1..1"}, (1, -0.2, -1)),
        ({"channels": "BGR", "mean": "1, 2, 5"}, (-1, 100, 250)),
        ({"pixel_range": "0,1", "mean": "0.5", "std": "0.5,0.1,0.25"}, (1, -1, -2)),
    ],
)
def test_the_options_decide_what_the_model_is_fed(tmp_path, options, fed):
    (tmp_path / "data").mkdir()
    ORANGE.save(tmp_path / "data" / "a png.JPEG", "PNG")
    result = extract(colour_model(tmp_path / "m.onnx"), tmp_path / "data", **options)
    np.testing.assert_allclose(result.view.activations, [fed], atol=1e-5)
    assert result.summary.preprocessing.size == (8, 8)


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_a_bad_exif_block_does_not_cost_the_image(kind):
    content = saved(ORANGE, kind, exif=b"Exif\0\0not TIFF at all", lossless=True)
    assert decode(content, 10**6).getpixel((0, 0)) == (255, 102, 0)


def test_pillows_size_guard_is_neither_switched_off_nor_our_limit(monkeypatch):
    assert Image.MAX_IMAGE_PIXELS
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert decode(saved(ORANGE, "PNG"), 128).size == (16, 8)
