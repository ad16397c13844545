import subprocess
import sys

import numpy as np
import pytest

from conceptviews import DocumentClassifier
from conceptviews.documents.edge_network import PairSampler
from conceptviews.documents.model_file import read_model
from conceptviews.documents.published import class_lattices
from tests.support.documents import COMMON, TOPICS, corpus_of, topical

pytestmark = pytest.mark.xdist_group("edge-network")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("edge") / "model.json"
    DocumentClassifier("edge", keywords="chi2", keywords_per_class=6).fit(*topical(20)).save(path)
    return path


def test_a_pair_is_labelled_an_edge_exactly_if_it_is_a_cover():
    corpus = corpus_of(*topical())
    incidence = corpus.words.of([*TOPICS["space"], *COMMON]).sign()
    concepts, edges, _ = class_lattices(corpus, incidence, 0)
    intents = concepts.cues
    covers = {tuple(np.hstack(pair)) for pair in intents.toarray()[edges]}
    sampler = PairSampler(intents, incidence, edges, np.random.default_rng(0))
    pairs, is_edge = sampler.sample(2000)
    assert [tuple(pair) in covers for pair in pairs] == is_edge.astype(bool).tolist()
    assert 0.5 <= is_edge.mean() < 0.6


def test_the_exported_network_answers_as_tensorflow_does():
    from conceptviews.documents import edge_fitting

    rng = np.random.default_rng(0)
    learner = edge_fitting.build(20, seed=2**32 - 1)
    learner.set_weights(
        [w + rng.uniform(0, 0.5, w.shape) / len(w) ** 0.5 for w in learner.get_weights()]
    )
    pairs = rng.integers(2, size=(50, 20)).astype(np.float32)
    network = edge_fitting.export(learner)
    assert [len(layer.bias) for layer in network.layers] == [192, 128, 64, 32, 16, 1]
    assert network.logits(pairs) == pytest.approx(learner(pairs).numpy()[:, 0], rel=1e-4)


def test_the_network_learns_edges_that_it_has_not_seen_and_classifies_by_them(saved):
    assert read_model(saved, "").training.held_out_edge_accuracy > 0.8
    assert DocumentClassifier.load(saved).score(*topical(seed=1)) > 0.9


def test_a_saved_model_needs_neither_tensorflow_nor_yake(saved):
    script = f"""
import sys, conceptviews, conceptviews.documents.steps
print(*conceptviews.DocumentClassifier.load({str(saved)!r}).predict(["lunar orbit rocket launch"]))
print(sorted({{"tensorflow", "keras", "yake"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "space\n[]\n"
