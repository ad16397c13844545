"""What an explanation says can be checked by eye, in the text and in the training documents."""

from pathlib import Path

import pytest

from conceptviews import DocumentClassifier
from conceptviews.documents.model import TOKENISERS
from conceptviews.documents.page.excerpts import excerpt
from tests.support.documents import topical

RELEASED = Path(__file__).parents[1] / "released" / "stored" / "fd90417"


@pytest.mark.parametrize("classifier", ["default", "lazy", "containment"])
def test_support_and_counterexamples_are_those_of_the_words_shown(classifier):
    texts, labels = topical()
    texts, labels = [*texts, "oven staff worker"], [*labels, "space"]
    model = DocumentClassifier(classifier, keywords="chi2").fit(texts, labels)
    tokeniser = TOKENISERS["phrases" if classifier == "default" else "words"]
    has = [set(tokeniser.keywords_in(text)) for text in texts]
    for prediction in model.explain([*topical(3, seed=1)[0], "worker, staff"]):
        shown = [(tuple(each.keywords), each.match) for each in prediction.concepts]
        assert len(set(shown)) == len(shown)
        for reason in prediction.concepts:
            match = {"all": all, "any": any}[reason.match]
            holders = [
                label == prediction.class_
                for label, found in zip(labels, has, strict=True)
                if match(keyword in found for keyword in reason.keywords)
            ]
            counted = holders.count(True), holders.count(False)
            assert (reason.support, reason.counterexample_count) == counted


def test_a_released_concept_of_any_word_counts_only_the_words_of_the_text():
    model = DocumentClassifier.load(RELEASED / "documents.json")
    one, both = (each.concepts[0] for each in model.explain(["puppy", "puppy runs"]))
    assert (one.keywords, one.match) == (["puppy"], "all")
    assert (both.keywords, both.match) == (["puppy", "runs"], "any")


def test_a_long_text_is_cut_down_to_the_parts_that_are_marked():
    text = "Filler words. " * 3000 + "The lunar shuttle. " + "More filler. " * 3000
    (prediction,) = DocumentClassifier(keywords_per_class=6).fit(*topical()).explain([text])
    passages = excerpt(text, prediction)
    assert [each.text for each in passages if each.share] == ["lunar", "shuttle"]
    assert sum(len(each.text) + each.left_out for each in passages) == len(text)
    shown = " ".join(each.text for each in passages)
    assert len(shown) < 300
    assert set(shown.split()) <= {*text.split(), "shuttle", "."}
