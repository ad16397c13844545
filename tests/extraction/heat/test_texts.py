from dataclasses import replace

import numpy as np
import pytest

import conceptviews
from conceptviews.extraction.models.network import Network
from conceptviews.extraction.models.taps import Tap
from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.preprocessing import PAIR_SEPARATOR
from tests.support.heat import maps_in, maps_of


@pytest.fixture
def network():
    """Its first neuron counts "Acme" twice and "好" once, and takes off "not"."""

    def forward(texts):
        counts = [[2 * t.count("Acme") + t.count("好") - t.count("not"), 1] for t in texts]
        return np.float32(counts), np.float32(counts)

    tap = Tap("counts", "counts", ExtractionSummary())
    return Network("counter", (), np.dtype(str), tap, forward, reads_texts=True)


def test_a_word_is_marked_by_what_the_feature_loses_without_it(network):
    method, maps = maps_of(network, ["not  by\nAcme, 很好", ""])
    assert (method, list(maps)) == ("occlusion", [0])
    assert maps[0].pieces == ["not ", "by ", "Acme, ", "很", "好"]
    assert maps[0].values == [[0, 0, 1, 0, 0.5]]


def test_a_pair_of_sentences_stays_a_pair_when_its_words_are_hidden(network):
    seen = []
    watched = replace(network, forward=lambda texts: seen.extend(texts) or network.forward(texts))
    maps_of(watched, [PAIR_SEPARATOR.join(["a good film", "so good " * 30])])
    assert {text.count(PAIR_SEPARATOR) for text in seen} == {1}


def test_a_long_text_is_shown_around_its_peak(network):
    (drawn,) = maps_of(network, ["so " * 200 + "Acme " + "so " * 100])[1].values()
    marked = [piece for piece, value in zip(drawn.pieces, *drawn.values, strict=True) if value]
    assert "Acme " in marked
    assert len(marked) <= 8
    assert (drawn.pieces[0], drawn.pieces[-1]) == ("… ", "…")


def test_long_texts_use_up_the_budget_sooner(network):
    read = []
    counting = replace(network, forward=lambda texts: read.extend(texts) or network.forward(texts))
    assert len(maps_of(network, ["by Acme"] * 20, most=20)[1]) == 20
    assert len(maps_of(counting, ["by Acme " * 20] * 20, most=50)[1]) == 2
    assert len(read) < 20 + 2 * 45


@pytest.mark.xdist_group("pytorch")
@pytest.mark.parametrize("tokenized", [False, True])
def test_a_live_transformer_loses_what_its_own_forward_pass_loses(tmp_path, tokenized):
    import transformers as hf

    words = ["a", "fine", "dull", "film"]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    tokenizer = hf.BertTokenizer(vocab={word: at for at, word in enumerate(vocabulary)})
    hf.set_seed(0)
    config = hf.BertConfig(
        vocab_size=9,
        hidden_size=4,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=4,
        initializer_range=0.5,
    )
    model = hf.BertForSequenceClassification(config).eval().requires_grad_(False)
    texts = ["a fine film", "dull film", "a dull dull film", "fine"]
    data = tokenizer(texts, padding=True, return_tensors="pt") if tokenized else texts

    maps = maps_in(conceptviews.analyze(model, data, transform=tokenizer).save(tmp_path))

    def pooled(words):
        return model.bert(**tokenizer(" ".join(words), return_tensors="pt")).pooler_output[0]

    neurons = {(int(name[1:]), row): v for (_, name, row), v in maps.items() if name[0] == "n"}
    assert len(neurons) == 4 * 3
    for (neuron, row), levels in neurons.items():
        whole = texts[row].split()
        without = [pooled(whole[:at] + whole[at + 1 :])[neuron] for at in range(len(whole))]
        losses = (pooled(whole)[neuron].item() - np.array(without)).clip(min=0)
        np.testing.assert_allclose(levels[0], 255 * losses / (losses.max() or 1), atol=1)
