from itertools import combinations

import numpy as np
import pytest
from playwright.sync_api import expect

from conceptviews.lattice.page import present
from conceptviews_shared.pages.page import Chapter, page
from conceptviews_shared.pages.presentation import Subject
from tests.support.view_lattices import class_view, study

pytestmark = pytest.mark.xdist_group("lattice")
HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def report_of(tmp_path, open_report):
    def show(view, **options):
        sections = present(Subject(view, 0, 1), study(view, tmp_path, **options)).sections
        (tmp_path / "report.html").write_bytes(page("Test", "", [Chapter(None, sections)]))
        return open_report(tmp_path / "report.html")

    return show


def test_a_click_shows_a_concept_and_lights_its_filter_and_ideal(report_of):
    report = report_of(class_view(1 - 2 * np.eye(3), ["owl", "pike", HOSTILE]), zoom=[HOSTILE])
    cube = report.locator("#m0-lattice .line-diagram")
    node = cube.locator(".node").filter(has=report.locator("text", has_text="n0"))
    node.locator("circle").first.click(force=True)
    expect(cube.locator(".concept p")).to_have_text([f"pike, {HOSTILE}", "n0"])
    for part, count in {"node.filter": 1, "node.ideal": 3, "edge.ideal": 4}.items():
        expect(cube.locator(f".{part}")).to_have_count(count)
    node.press("Escape")
    expect(cube.locator(".ideal")).to_have_count(0)
    expect(report.locator(".shared-concepts tbody tr")).to_have_text([f"{HOSTILE} 4 (4)"])
    expect(report.locator("img")).to_have_count(0)


def test_no_label_overlaps_another_or_leaves_the_picture(report_of):
    names = [
        "WWWWWWWWWWWWWWWWWWWWWW",
        "Großer Ährenmaulwurf",
        "丹顶鹤丹顶鹤丹顶鹤",
        "i",
        "mmmm mmmm",
    ]
    weights = np.random.default_rng(3).normal(size=(20, 6))
    svg = report_of(class_view(weights, names * 4)).locator("#m0-lattice svg")
    frame = svg.bounding_box()
    boxes = [each.bounding_box() for each in svg.locator(".label").all()]
    assert len(boxes) > 15

    def apart(a, b, start, size):
        return a[start] + a[size] <= b[start] or b[start] + b[size] <= a[start]

    assert all(
        apart(a, b, "x", "width") or apart(a, b, "y", "height") for a, b in combinations(boxes, 2)
    )
    assert all(0 <= box["x"] - frame["x"] <= frame["width"] - box["width"] for box in boxes)


def test_a_report_says_what_the_budget_stopped(report_of):
    report = report_of(class_view(np.random.default_rng(0).normal(size=(200, 150))), budget=200_000)
    expect(report.locator("#m0-lattice tbody td").first).to_contain_text("≥")
    expect(report.locator(".findings")).to_contain_text("too large to count")
    expect(report.locator("#m0-zoom")).to_contain_text("their nearest neighbours")
    expect(report.locator("#m0-zoom .legend")).to_contain_text("Too many to draw")
