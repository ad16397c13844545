import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

from conceptviews import BadInput, extract
from tests.support import tiny_models as tiny

pytestmark = pytest.mark.xdist_group("pytorch")
TAGS, TEXTS = ["love", "anger", "joy"], tiny.sentences(30)
HAS = np.random.default_rng(0).random((30, 3)) < 0.4
LISTS = [[tag for tag, has in zip(TAGS, row, strict=True) if has] for row in HAS]


def model_of(problem_type):
    return tiny.text_model(problem_type=problem_type, id2label=dict(enumerate(TAGS)))


def test_a_multilabel_model_gives_its_librarys_scores_however_the_labels_come(tmp_path):
    model, tokenizer = model_of("multi_label_classification"), tiny.tokenizer()
    tokens = tokenizer(TEXTS, padding=True, return_tensors="pt")
    chances = model(**tokens).logits.sigmoid().detach().numpy()
    pd.DataFrame({"text": TEXTS, "labels": map(";".join, LISTS)}).to_csv(tmp_path / "t.csv")
    views = [
        extract(tiny.saved(tmp_path / "model", model, tokenizer), tmp_path / "t.csv"),
        extract(model, (TEXTS, LISTS), transform=tokenizer),
        extract(model, (TEXTS, HAS), transform=tokenizer),
        extract(model, (TEXTS, pd.DataFrame(HAS, columns=TAGS)[sorted(TAGS)]), transform=tokenizer),
        extract(model, (tokens, HAS.astype(np.float32))),
    ]
    for view in views:
        assert (view.multilabel, list(view.classes)) == (True, TAGS)
        np.testing.assert_allclose(view.probabilities, chances, atol=1e-5)
        np.testing.assert_array_equal(view.labels, HAS)
        assert view.accuracy == accuracy_score(HAS, chances >= 0.5)
    strict = extract(model, TEXTS, transform=tokenizer, threshold=0.7)
    np.testing.assert_array_equal(strict.predictions, chances >= 0.7)


def test_the_labels_decide_for_a_model_that_does_not_say_what_it_is():
    assert extract(model_of(None), (TEXTS, LISTS), transform=tiny.tokenizer()).multilabel
    with pytest.raises(BadInput, match="several labels, but the model chooses one class"):
        extract(model_of("single_label_classification"), (TEXTS, LISTS), transform=tiny.tokenizer())


def test_labels_and_metadata_follow_the_index_of_the_data():
    table = pd.DataFrame({"text": TEXTS, "tag": TAGS * 10, "site": range(30)}, range(100, 130))
    part = table.sample(20, random_state=0)
    options = {"metadata": table[["site"]], "transform": tiny.tokenizer()}
    view = extract(model_of(None), (part.text, table.tag), **options)
    assert [TAGS[at] for at in view.labels] == part.tag.tolist()
    assert view.columns["site"].tolist() == part.site.tolist()


def passing_on(width, *ending):
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(width, width, bias=False)
    torch.nn.init.eye_(layer.weight)
    return torch.nn.Sequential(layer, *(getattr(torch.nn, name)() for name in ending))


@pytest.mark.parametrize(
    ("ending", "silent", "form", "multilabel"),
    [
        ((), True, "zeros", True),
        ((), False, "zeros", False),
        ((), True, "gaps", False),
        (("Sigmoid",), True, "zeros", True),
        (("Sigmoid",), False, "zeros", False),
        (("Sigmoid",), True, "gaps", False),
        (("Sigmoid",), False, "gaps", False),
        (("Softmax",), True, "zeros", False),
    ],
)
@pytest.mark.filterwarnings("ignore:Implicit dimension")
def test_a_row_without_a_label_has_none_if_the_outputs_show_it(ending, silent, form, multilabel):
    rows = np.arange(240)
    predicted, labelled = np.eye(12, dtype=np.float32)[rows % 12], rows < 120
    zeros, gaps = predicted * labelled[:, None], np.where(labelled, (rows % 12).astype(str), "")
    logits = 2 * (zeros if silent else predicted) - 1
    view = extract(passing_on(12, *ending), (logits, zeros if form == "zeros" else gaps))
    assert view.multilabel == multilabel
    assert view.accuracy == 1
    assert (view.labels == -1).sum() == (0 if multilabel else 120)


def test_a_semicolon_can_be_one_of_the_classes():
    signs, x = [".", ";", "a"], np.eye(3, dtype=np.float32)[np.arange(30) % 3]
    view = extract(passing_on(3), (x, signs * 10), classes=signs)
    assert (view.multilabel, view.accuracy) == (False, 1)


def test_numbers_count_the_outputs_or_name_the_classes_as_the_predictions_show():
    names, counted = sorted(map(str, range(12))), np.arange(60) % 12
    x = np.eye(12, dtype=np.float32)[counted]
    for labels in (counted, x, np.array(names, int)[counted]):
        assert extract(passing_on(12), (x, labels), classes=names).accuracy == 1
    has = (HAS * [0, 1, 1]).astype(np.float32)
    for names in (["1", "2", "3"], ["2", "1", "0"]):
        assert extract(passing_on(3), (2 * has - 1, has), classes=names).accuracy == 1
