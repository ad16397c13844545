"""Small data sets to train on."""

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

COLOURS = {"blue": (30, 40, 220), "green": (30, 200, 40), "red": (220, 30, 40)}


def write_digits(path, rows=slice(None)):
    digits = load_digits()
    np.savez(path, x=digits.images[rows], y=digits.target[rows])
    return path


def write_swatches(folder, count, seed=0, colours=COLOURS):
    """A class folder of noisy pictures for each colour."""
    random = np.random.default_rng(seed)
    for name in colours:
        (folder / name).mkdir(parents=True)
        for index in range(count):
            pixels = np.clip(random.normal(COLOURS[name], 25, (20, 24, 3)), 0, 255)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{index}.png")
    return folder
