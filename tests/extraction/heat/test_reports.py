"""`analyze` lays each map over the picture that it is of, however the model and the data come."""

import numpy as np
import pytest
from PIL import Image

import conceptviews
from tests.support.analyses import analyze
from tests.support.heat import (
    CELL,
    CELLS,
    HEIGHT,
    WIDTH,
    maps_in,
    peak_cell,
    pictures_in,
    red_peaks,
    red_seeing_model,
    squares_and_a_blank,
    write_squares,
)

pytestmark = pytest.mark.filterwarnings("ignore:The model seems")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heat")
    data = write_squares(folder / "data")
    (data / "0.bad.png").write_bytes(b"skipped, so rows are not places")
    model = red_seeing_model(folder / "m.onnx")
    analyze(folder / "out", "--model", model, "--data", data, "--pixel-range", "0..1")
    return folder / "out" / "report.html"


def test_a_job_finds_the_square_in_each_image_that_it_shows(report):
    assert red_peaks(report) == CELLS


@pytest.mark.parametrize("most", [0, 2])
def test_heat_maps_can_be_limited(report, tmp_path, most):
    inputs = "--model", report.parents[1] / "m.onnx", "--data", report.parents[1] / "data"
    analyze(tmp_path, *inputs, "--pixel-range", "0..1", "--heat-maps", most)
    assert len({row for *_, row in maps_in(tmp_path / "report.html")}) == most


def test_the_page_leaves_the_square_bright_and_the_map_can_be_turned_off(report, open_report):
    page = open_report(report)
    page.goto(f"{page.url}#m0-n0")
    page.locator('[data-heat="n0"] [data-row="0"] button').click()
    overlay = page.locator("#enlarged canvas.heat")
    covered = overlay.evaluate(
        """(canvas, cells) => cells.map(([y, x]) => canvas.getContext("2d")
            .getImageData(x * canvas.width, y * canvas.height, 1, 1).data[3])""",
        ((np.array(CELLS) + 0.5) * CELL / (HEIGHT, WIDTH)).tolist(),
    )
    assert [each > 0 for each in covered] == [False, True, True]
    assert overlay.bounding_box() == page.locator("#enlarged img").bounding_box()
    page.locator("#enlarged").get_by_label("Heat map").uncheck()
    assert page.locator("canvas.heat:visible").count() == 0


@pytest.mark.xdist_group("pytorch")
class TestLiveModels:
    @pytest.fixture
    def model(self):
        from torch import nn

        layers = nn.AvgPool2d(CELL), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2)
        return nn.Sequential(*layers)

    def test_arrays_and_a_shuffled_loader(self, model, tmp_path):
        from torch.utils.data import DataLoader

        x = squares_and_a_blank()
        for data in (x, DataLoader(list(x), 2, shuffle=True)):
            assert red_peaks(conceptviews.analyze(model, data).save(tmp_path)) == CELLS
            assert not list(tmp_path.glob(".shown"))

    def test_the_picture_is_the_crop_that_the_callers_transform_made(self, model, tmp_path):
        from torchvision import datasets, transforms

        (folder := tmp_path / "data" / "a").mkdir(parents=True)
        for path in write_squares(tmp_path / "inner").iterdir():
            wide = Image.new("RGB", (2 * WIDTH, HEIGHT), "blue")
            wide.paste(Image.open(path), (WIDTH // 2, 0))
            wide.save(folder / path.name)
        crop = transforms.Compose([transforms.CenterCrop((HEIGHT, WIDTH)), transforms.ToTensor()])
        for data, options in [
            (datasets.ImageFolder(folder.parent, crop), {}),
            (folder, {"transform": crop}),
        ]:
            report = conceptviews.analyze(model, data, **options).save(tmp_path / "out")
            assert red_peaks(report) == CELLS
            assert {peak_cell(each[..., 0]) for each in pictures_in(report)} >= set(CELLS)

    def test_a_generator_is_used_up_and_gets_no_maps(self, model, tmp_path):
        once = (batch for batch in [squares_and_a_blank()])
        assert maps_in(conceptviews.analyze(model, once).save(tmp_path)) == {}
