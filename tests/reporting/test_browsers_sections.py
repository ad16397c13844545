"""Rules, diagrams and tables with many classes and long names, in Chromium and in Firefox."""

import re

import pytest

import conceptviews
from tests.support.explanation import noisy_view, table_of

pytestmark = pytest.mark.xdist_group("sections_in_browsers")
CLASSES = [f"{'unbrokenname' * 5}{at}" for at in range(60)]
DIAGRAM = "#m0-lattice .line-diagram"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sections")
    view = noisy_view(objects=900).replace(classes=tuple(CLASSES))
    (table := folder / "t.csv").write_text(
        table_of(CLASSES, **{"not ripe": view.weights[:, 1] > 0})
    )
    conceptviews.analyze(view=view, knowledge=[table], out=folder / "out", progress=False)
    return folder / "out" / "report.html"


@pytest.fixture
def shown(tab, report):
    tab.open(report.as_uri())
    return tab


def test_a_column_whose_name_starts_with_not_is_one_entry_of_the_rule_filter(shown):
    options = "[...document.getElementById('m0-rule-attribute').options].map((each) => each.text)"
    assert shown.value(options) == ["any", "not ripe"]


def test_a_view_without_pictures_suggests_its_data(shown):
    assert "--data" in shown.texts("#findings")[0]


def test_a_large_diagram_counts_the_classes_that_it_does_not_name(shown):
    labels = shown.value(
        f"[...document.querySelectorAll('{DIAGRAM} .node > .label:last-child text')]"
        ".map((each) => each.textContent)"
    )
    counted = sum(int(each) for each in labels if re.fullmatch(r"\+\d+", each))
    assert counted + sum(each.startswith("unbroken") for each in labels) >= len(CLASSES)
    assert "+N counts the names" in shown.texts(f"{DIAGRAM} .legend")[0]


@pytest.mark.parametrize("width", [1280, 360])
def test_a_concept_is_listed_whole_and_covers_no_node(shown, width):
    shown.resize(width, 740)
    node = f"document.querySelector('{DIAGRAM} .node:last-of-type')"
    shown.run(f"{node}.focus()")
    shown.press("Enter")
    ring = f"{node}.querySelector('.ring').getBoundingClientRect()"
    assert shown.value(f"{node}.contains(document.elementFromPoint({ring}.x + 4, {ring}.y + 4))")
    lists = f"[...document.querySelectorAll('{DIAGRAM} .concept p')]"
    assert shown.value(f"{lists}.every((each) => each.scrollHeight <= each.clientHeight)")
    concept = shown.texts(f"{DIAGRAM} .concept")
    shown.copy_to_a_fresh_profile()
    assert shown.texts(f"{DIAGRAM} .concept") == concept


def test_on_a_phone_long_names_wrap_and_a_cut_table_says_so(shown):
    shown.resize(360, 740)
    shown.run("document.querySelectorAll('main details').forEach((each) => (each.open = true))")
    shown.wait_for("document.documentElement.scrollWidth <= innerWidth")
    cue = "document.querySelector('#m0-margins > .table .scroll-cue').innerText"
    shown.wait_for(cue, "Scroll the table down for all 60 rows, and sideways for more columns.")
