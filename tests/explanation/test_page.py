import base64
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from conceptviews.explanation.page.explanation import present
from conceptviews_shared.messages.views import Thumbnails
from conceptviews_shared.pages.html import percent
from conceptviews_shared.pages.page import Chapter, page
from conceptviews_shared.pages.presentation import Subject
from tests.support.explanation import explain, noisy_view, table_of

pytestmark = pytest.mark.xdist_group("explanation_sections")

MARKUP, FORMULA, SCRIPT = '<b>"a"&', "=1+1", "</script><img src=x onerror=alert(1)>"
CLASSES = [MARKUP, FORMULA, *(f"<b>{at}" for at in range(2, 60))]
VIEW = noisy_view().replace(
    classes=tuple(CLASSES), objects=tuple(f"<b>{at}.png" for at in range(300))
)
TABLE = table_of(
    [*CLASSES[:-1], "<b>stranger"],
    **{SCRIPT: (VIEW.weights[:, 3] > 0) ^ (np.arange(60) < 2), "noise": np.arange(60) % 2},
)


def report(view, summary, thumbnails=None, models=1):
    subjects = [
        Subject(view, at, models, {}, thumbnails.images if thumbnails else {})
        for at in range(models)
    ]
    chapters = [Chapter("m", present(each, summary).sections, each) for each in subjects]
    return page("Report", "", chapters)


@pytest.fixture(scope="module")
def explained():
    return explain(VIEW, [TABLE], pairs=[(MARKUP, FORMULA)])


@pytest.fixture
def show(open_report, tmp_path):
    def show(*arguments, **options):
        (tmp_path / "report.html").write_bytes(report(*arguments, **options))
        return open_report(tmp_path / "report.html")

    return show


def test_a_rule_leads_to_the_page_of_its_neuron_and_the_address_keeps_it(explained, show):
    shown = show(VIEW, explained.summary, models=2)
    shown.locator("#model").select_option("1")
    shown.locator("#m1-rules [data-significant]").get_by_role("link", name="n3").first.click()
    for _ in range(2):
        neuron = shown.locator("#m1-neurons article")
        expect(neuron.locator("h3")).to_have_text("Neuron n3 of model")
        expect(neuron).to_be_in_viewport()
        expect(neuron).to_contain_text(SCRIPT)
        expect(neuron).to_contain_text(f"{explained.summary.neurons[3].changed} of 300 predictions")
        expect(neuron).to_contain_text(VIEW.objects[VIEW.activations[:, 3].argmax()])
        shown.reload()
    shown.locator("#m1-neurons").get_by_role("link", name="n5", exact=True).first.click()
    expect(neuron).to_contain_text("Nothing beyond chance.")


def test_names_stay_text_on_every_page(explained, show):
    shown = show(VIEW, explained.summary)
    shown.locator("details").evaluate_all("(all) => all.forEach((each) => (each.open = true))")
    expect(shown.locator("[data-others] tbody tr").first).to_be_visible()
    for link in shown.locator("[data-index] a").all():
        link.click()
        expect(shown.locator("article h3")).to_have_text(f"Neuron {link.inner_text()} of model")
        expect(shown.locator("main b, main img")).to_have_count(0)
    expect(shown.locator("#m0-pair-0-1 > summary")).to_contain_text(MARKUP)
    expect(shown.locator("[data-significant] .counterexamples")).to_contain_text([FORMULA, MARKUP])
    expect(shown.locator("#m0-rules")).to_contain_text("1 row names no class: <b>stranger")


def test_a_chart_shows_the_size_and_the_confidence_of_the_chosen_target(explained, show):
    figure = show(VIEW, explained.summary).locator("[data-chart]").first
    expect(figure.locator("select")).to_have_value(SCRIPT)
    figure.locator("select").select_option("noise")
    (rule,) = (rule for rule in explained.summary.rules if rule.then == "noise")
    box, bar = (figure.locator(each).bounding_box() for each in (".subgroup", ".by-chance"))
    assert bar["width"] / box["width"] == pytest.approx(rule.support, abs=0.03)
    assert bar["height"] / box["height"] == pytest.approx(rule.confidence, abs=0.03)


def test_rules_are_filtered_by_an_exact_attribute_or_neuron(show):
    view = noisy_view(neurons=12)
    table = table_of(view.classes, red=view.weights[:, 1] > 0, reddish=view.weights[:, 10] > 0)
    summary = explain(view, [table], rules={"depth": 1}).summary
    rules = show(view, summary).locator("#m0-rules")
    literals = rules.locator("[data-significant] .literal")

    def named():
        return {text.removeprefix("not ") for text in literals.all_inner_texts()}

    assert named() == {"red", "n1", "reddish", "n10"}
    rules.locator("#m0-rule-attribute").select_option("red")
    assert named() == {"red", "n1"}
    rules.locator("#m0-rule-neuron").select_option("n10")
    expect(rules.locator("[data-significant]")).to_have_text("No rule about this beats chance.")


def test_an_address_opens_its_confusion_which_has_pictures_or_names(explained, show):
    picture = io.BytesIO()
    Image.new("RGB", (4, 4)).save(picture, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    worst = explained.summary.confusion.confusions[1]
    pictured, named, *_ = worst.mistakes[0].objects
    anchor = "#m2-pair-{}-{}".format(*sorted(worst.classes))
    shown = show(VIEW, explained.summary, Thumbnails(images={pictured: source}), models=3)
    pair = shown.locator(anchor)
    expect(pair.locator(".verdict").first).to_be_hidden()
    shown.goto(shown.url + anchor)
    expect(pair.locator("img")).to_have_attribute("alt", VIEW.objects[pictured])
    expect(pair.get_by_text(VIEW.objects[named], exact=True)).to_be_visible()


def test_neurons_and_confusions_have_pages_without_knowledge_or_labels(show):
    view = noisy_view(labels=None)
    shown = show(view, explain(view).summary)
    expect(shown.locator("#m0-rules")).to_have_count(0)
    expect(shown.locator("article")).to_contain_text("--knowledge")
    expect(shown.locator("#m0-confusions h3").first).to_contain_text("comes close in")
    expect(shown.locator(".finding")).to_contain_text(["Without labels no error can be found"])


def test_a_finding_quotes_a_rule_in_words_and_against_the_classes_that_are_known():
    on = VIEW.weights[:50] > 0
    both = on[:, 1] & ~on[:, 4]
    summary = explain(VIEW, [table_of(CLASSES[:50], both=both)], rules={"depth": 2}).summary
    findings = present(Subject(VIEW, 0, 1), summary).sections[0].findings
    assert findings[1].text == (
        f"Of the {both.sum()} classes with a high weight for n1 and a low weight for n4, all have "
        f"“both”, against {percent(both.mean())} of the 50 that the tables describe."
    )


def test_noise_is_reported_as_nothing_beyond_chance():
    summary = explain(VIEW, [table_of(CLASSES, noise=np.arange(60) % 2)]).summary
    (finding,) = present(Subject(VIEW, 0, 1), summary).sections[0].findings
    assert finding.text.startswith("Nothing beyond chance")


def test_a_wide_model_and_a_sweep_of_them_stay_within_six_megabytes(explained):
    view = noisy_view(
        classes=1000, neurons=2048, objects=1000, labels=np.arange(1000)[::-1]
    ).replace(
        classes=tuple(f"a class with quite a long name, {at}" for at in range(1000)),
        objects=tuple(f"n{at:08}/ILSVRC2012_val_{at:08}.JPEG" for at in range(1000)),
    )
    rules = explained.summary.knowledge.model_copy(update={"rules": explained.summary.rules * 500})
    summary = explain(view).summary.model_copy(update={"knowledge": rules})
    assert len(summary.rules) > 9000
    for models in (1, 24):
        assert len(report(view, summary, models=models)) < 6e6
