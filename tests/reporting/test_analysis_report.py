import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.analyses import analyze, saved, small_view

pytestmark = pytest.mark.xdist_group("analysis_report")

CLASSES = ['<b>"a"&', "=1+1", "</script><u>", *(f"class {n}" for n in range(12))]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    first, second = small_view(0, CLASSES), small_view(1, CLASSES)
    views = {"a&b": first, "other": second | {"biass": np.zeros(len(CLASSES))}, "twin": first}
    files = [saved(folder / f"{name}.npz", arrays) for name, arrays in views.items()]
    analyze(folder / "out", *(word for file in files for word in ("--view", file)))
    return folder / "out" / "report.html"


def test_a_warning_opens_the_report_and_every_link_has_its_place(report, open_report):
    page = open_report(report)
    expect(page.locator("#findings .warning", has_text="biass")).to_contain_text("other")
    expect(page.locator("#comparison")).to_contain_text("a&b and twin agree the most, on 100%")
    links = page.locator("#findings a, nav a").evaluate_all("(all) => all.map((a) => a.hash)")
    assert all(page.locator(link).count() == 1 for link in links)


def test_class_names_stay_text(report, open_report):
    page = open_report(report)
    names = page.locator("#m0-margins table").last.locator("tbody th").all_inner_texts()
    assert sorted(names) == sorted(CLASSES)
    assert page.locator("main b, main u").count() == 0


def test_tables_sort_and_search(report, open_report):
    section = open_report(report).locator("#m0-margins")
    table = section.locator("table").last

    table.get_by_role("button", name="Distance").click()
    distances = [float(text) for text in table.locator("td.num").all_inner_texts()]
    assert distances == sorted(distances, reverse=True)
    assert len(set(distances)) > 1

    section.get_by_role("searchbox").fill("=1+1")
    shown = table.locator("tbody tr:visible").all_inner_texts()
    assert 0 < len(shown) < len(CLASSES)
    assert all("=1+1" in row for row in shown)


def test_the_heat_map_sets_equal_models_side_by_side(report, open_report):
    labels = open_report(report).locator("#comparison svg").first.locator("text[transform]")
    assert labels.all_text_contents()[1] != "other"


def test_another_pair_can_be_chosen(report, open_report):
    page = open_report(report)
    page.locator("#pair-choice").select_option(label="a&b and twin (100%)")
    expect(page.locator(".model-pair:visible")).to_contain_text("the predictions are the same")
