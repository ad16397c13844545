"""The report as a reader uses it, in Chromium and in Firefox."""

from html import escape

import pytest
from PIL import Image

import conceptviews
from tests.support.extraction import BLUE, GREEN, RED, colour_model, write_images

pytestmark = pytest.mark.xdist_group("report_in_browsers")

FOCUS = "document.activeElement"
FIRST_PAIR = '.finding a[href^="#m1-pair"]'


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Two models name colours. Both miss eight red images that are blue, and one most green."""
    folder = tmp_path_factory.mktemp("browsers")
    data = write_images(folder / "data", {"a": RED, "b": GREEN, "c": BLUE}, count=30)
    for at in range(8):
        Image.new("RGB", (12, 12), (90, 30, 130 + at)).save(data / "a" / f"{at}.png")
    weak = colour_model(folder / "weak.onnx", weights=[[1, 0.81, 0], [0, 0.96, 0], [0, 0, 1]])
    models = [colour_model(folder / "good.onnx"), weak]
    options = {"classes": ["a", "b", "c"], "triggers": 0, "progress": False}
    conceptviews.analyze(models, data, out=folder / "out", **options)
    return folder / "out" / "report.html"


@pytest.fixture
def shown(tab, report):
    tab.open(report.as_uri())
    return tab


def test_it_opens_with_pictured_findings_and_goes_on_by_question(shown):
    stakes = [int(text.split()[0]) for text in shown.texts(".finding .stake")]
    assert 3 <= len(stakes) <= (findings := len(shown.texts(".finding"))) <= 5
    assert stakes == sorted(stakes, reverse=True)
    assert len(shown.texts(".finding dd")) == 2 * findings
    picture = "document.querySelector('.finding img')"
    shown.wait_for(f"{picture}.naturalWidth", 8)
    assert shown.value(f"{picture}.getBoundingClientRect().bottom < innerHeight")
    parts = shown.texts("h2.part")
    assert (parts[0], parts[-1]) == ("Where it fails", "Symbols, rules and lattices")


def test_a_picture_opens_larger_and_the_keys_go_through_its_row(shown):
    shown.click(".finding:has([href^='#m0-pair']) .examples button")
    assert shown.value("document.querySelector('#enlarged img').width") > 400
    (first,) = shown.texts("#enlarged [aria-live]")
    assert "a/7.png: labelled a, predicted c" in first
    shown.press("ArrowRight")
    assert "a/6.png" in shown.texts("#enlarged [aria-live]")[0]
    shown.press("Escape")
    shown.wait_for(f"{FOCUS}.matches('.finding .examples button')")


def test_a_link_takes_the_focus_to_its_model_and_back_restores_the_controls(shown):
    shown.click("#ranking th:first-child button")
    shown.click(FIRST_PAIR)
    shown.wait_for(f"{FOCUS}.matches('#m1-confusions details[open]')")
    assert shown.value(f"getComputedStyle({FOCUS}).outlineStyle") == "solid"
    assert shown.value(f"Math.abs({FOCUS}.getBoundingClientRect().top) < 50")
    shown.click("#ranking th:first-child button")
    assert shown.texts("#ranking tbody th") == ["weak", "good"]

    first_neuron = shown.texts("article h3")
    other = "n0" if first_neuron != ["Neuron n0 of weak"] else "n1"
    shown.click(f'[data-index] a[href="#m1-{other}"]')
    shown.wait_for(f"{FOCUS}.querySelector('h3').innerText", f"Neuron {other} of weak")
    shown.back()
    shown.wait_for(f"{FOCUS}.getAttribute('href')", f"#m1-{other}")
    assert shown.texts("article h3") == first_neuron
    shown.back()
    shown.wait_for("document.getElementById('model').selectedOptions[0].text", "good")
    assert shown.texts("#ranking tbody th") == ["good", "weak"]
    assert shown.texts("#m1-confusions") == []
    assert shown.value(f"{FOCUS}.matches({FIRST_PAIR!r})")


def test_the_theme_and_the_chosen_model_survive_a_reload(shown):
    shown.click("#theme")
    shown.choose("#model", "weak")
    shown.reload()
    shown.wait_for("getComputedStyle(document.body).backgroundColor", "rgb(18, 21, 26)")
    assert shown.texts("#m1-neurons h2 .tag") == ["weak"]


def test_a_copied_address_shows_a_colleague_the_same(shown):
    shown.click('nav a[href="#m0-neurons"]')
    shown.wait_for("document.querySelector('nav [aria-current]').hash", "#m0-neurons")
    shown.choose("#model", "weak")
    shown.click("#m1-neurons [data-index] th:first-child button")
    shown.click('#m1-neurons [data-index] a[href="#m1-n2"]')
    shown.click("#m1-margins summary")
    shown.click("#m1-margins details th:first-child button")
    seen = shown.texts("main > section")
    shown.copy_to_a_fresh_profile()
    assert shown.texts("main > section") == seen
    assert shown.value(f"{FOCUS}.id") == "m1-margins"

    shown.choose("#model", "good")
    shown.copy_to_a_fresh_profile()
    assert shown.texts("#m0-neurons h2 .tag") == ["good"]


def test_an_address_that_is_cut_short_still_opens(tab, report):
    tab.open(f"{report.as_uri()}#m1-neurons?model=7&m1-neuron=n&diagram-0=999&table-0-order=-")
    assert tab.texts("#m1-neurons h2 .tag") == ["weak"]


def test_a_card_among_several_models_names_its_own(shown):
    cards = " ".join(shown.texts(".finding h3"))
    assert "weak takes" in cards
    assert "the model " not in cards.lower()


def test_it_fits_a_phone_with_everything_unfolded(shown):
    shown.resize(360, 740)
    shown.run("document.querySelectorAll('main details').forEach((each) => (each.open = true))")
    shown.wait_for("document.documentElement.scrollWidth <= innerWidth")
    shown.wait_for("document.getElementById('contents').open", expected=False)
    shown.click("#contents summary")
    shown.click('nav a[href="#m0-neurons"]')
    shown.wait_for(f"{FOCUS}.id", "m0-neurons")
    assert shown.texts("nav a") == []


def test_it_is_accessible_in_both_themes(shown):
    shown.run("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert shown.accessibility_faults() == []
    shown.click("#theme")
    assert shown.accessibility_faults() == []


def test_links_stay_inside_a_notebooks_sandboxed_frame(open_report, report, tmp_path):
    frame = f'<iframe sandbox="allow-scripts" width="1000" srcdoc="{escape(report.read_text())}">'
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{frame}</iframe>')
    inside = open_report(tmp_path / "notebook.html").frame_locator("iframe")
    inside.locator(FIRST_PAIR).first.click()
    inside.locator("#m1-confusions details:focus").wait_for()
