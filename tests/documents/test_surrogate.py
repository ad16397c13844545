import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from conceptviews import View, audit
from conceptviews.documents.page.surrogate import present
from conceptviews.documents.results import Imitation
from conceptviews.documents.surrogate import imitate
from conceptviews_shared.pages.presentation import Subject
from tests.support.analyses import analyze
from tests.support.documents import topical

TEXTS, LABELS = topical(30)
# This model has learned a shortcut, whatever the topic.
ANSWERS = np.array(["oven" in text for text in TEXTS], int)


def test_a_model_that_goes_by_one_word_is_explained_by_it():
    found = imitate(["", *TEXTS], np.r_[1, ANSWERS * 2], ["no", "never given", "yes"])
    no, yes = found.classes
    assert (found.texts, no.class_, yes.class_, yes.texts) == (90, "no", "yes", ANSWERS.sum())
    leading = yes.top_concepts[0]
    assert (leading.keywords, leading.counterexample_count) == (["oven"], 0)
    assert found.fidelity > 0.9 > found.chance == 1 - ANSWERS.mean()
    assert all("oven" in TEXTS[row - 1] for row in yes.examples)


def test_fidelity_is_held_out_so_random_answers_stay_at_chance():
    texts, _ = topical(100)
    answers = np.random.default_rng(0).integers(2, size=300)
    found = imitate(texts, answers, ["a", "b"])
    assert found.fidelity == pytest.approx(0.5, abs=0.1)
    subject = Subject(View(np.eye(2)[answers], np.eye(2)), 0, 1)
    (finding,) = present(subject, Imitation(concepts=found)).sections[0].findings
    assert "no clear gain" in finding.text
    assert not finding.advice


@pytest.mark.parametrize(
    ("texts", "answers"), [(TEXTS, ANSWERS * 0), (["same"] * 90, ANSWERS), ([""] * 90, ANSWERS)]
)
def test_nothing_is_claimed_where_there_is_nothing_to_fit(texts, answers):
    assert imitate(texts, answers, ["a", "b"]) is None


def test_a_text_models_report_shows_each_classs_concepts(tmp_path, open_report):
    names, classes = [f"t{row}" for row in range(90)], ["no", "<b>yes</b>"]
    pd.DataFrame({"id": names, "text": TEXTS}).to_csv(tmp_path / "texts.csv", index=False)
    View(np.eye(2)[ANSWERS], np.eye(2), classes=classes, objects=names).save(tmp_path / "net.npz")
    result = analyze(tmp_path, "--view", tmp_path / "net.npz", "--data", tmp_path / "texts.csv")
    assert result["models"][0]["text_concepts"] == imitate(TEXTS, ANSWERS, classes).model_dump()
    (finding,) = (each for each in result["findings"] if "certain words" in each["text"])
    assert "with “oven”" in finding["text"]
    section = open_report(tmp_path / "report.html").locator("#m0-words")
    expect(section.locator("summary").last).to_contain_text("<b>yes</b> oven")
    expect(section.locator("details").last.locator("q")).to_contain_text(["oven"] * 3)


@pytest.mark.parametrize(
    ("failing", "harmless", "condition"),
    [
        ("ice cream", "cream ice|cream|ice|tea|tea", "text has “ice cream”"),
        (
            "not so fun|never that fun|hardly much fun",
            "fun, not so|fun, never that|fun, hardly much",
            "text has “fun” after a negation",
        ),
        ("zebra|not zebra|no zebra", "|not|no", "text has “zebra”"),
    ],
)
def test_phrases_and_negated_words_are_conditions_of_slices(failing, harmless, condition):
    random, labels = np.random.default_rng(0), np.arange(600) % 2
    wrong = random.random(600) < 0.15
    texts = [random.choice((failing if each else harmless).split("|")) for each in wrong]
    texts = [f"{row}. {text}" for row, text in enumerate(texts)]  # Copies would count as one.
    view = View(np.ones((600, 1)), logits=(labels ^ wrong) - 0.5, labels=labels)
    (found,) = audit(view, texts=texts).slices
    assert (found.conditions, found.members) == ([condition], np.flatnonzero(wrong).tolist())
