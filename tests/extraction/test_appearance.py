import numpy as np
from PIL import Image, ImageStat

from conceptviews.extraction.appearance import appearance_of


def test_a_picture_looks_the_same_alone_among_others_and_as_an_array():
    random = np.random.default_rng(0)
    shapes = [(20, 30, 3)] * 300 + [(30, 20, 3), (20, 30), (200, 150, 3), (20, 30, 3)]
    arrays = [random.integers(256, size=shape, dtype=np.uint8) for shape in shapes]
    arrays[-3][0, :2] = 0, 255
    images = list(map(Image.fromarray, arrays))
    together = appearance_of(enumerate(arrays), len(arrays))
    alone = np.concatenate([appearance_of([(0, image)], 1) for image in images])
    np.testing.assert_allclose(together.tolist(), alone.tolist(), atol=1e-4)
    by_pillow = [ImageStat.Stat(image.convert("L")).mean[0] / 2.55 for image in images]
    np.testing.assert_allclose(together["brightness"], by_pillow, atol=100 / 255)
