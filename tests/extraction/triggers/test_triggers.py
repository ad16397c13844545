"""Triggers, on small models whose reliance is known because it is built into them."""

import json

import numpy as np
import pytest
from scipy.ndimage import zoom
from scipy.stats import skew

import conceptviews
from conceptviews import BadInput, find_triggers, repair
from conceptviews.extraction.triggers.edits import GRAIN, OVERLAY, LearnedEdit
from conceptviews.extraction.triggers.images import Patch
from conceptviews.extraction.triggers.results import Recipe
from conceptviews.extraction.triggers.texts import Texts
from tests.support.commands import conceptviews as command
from tests.support.extraction import write_onnx

SIDE, MARK = 24, np.s_[1:5, 18:23]


def striped(count=360, marked=True, seed=0):
    """Each class is brighter in one colour. Every image of class 2 also has stripes in a corner."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 3
    x = random.uniform(0.3, 0.5, (count, SIDE, SIDE, 3)) + 0.1 * np.eye(3)[labels, None, None]
    return (with_mark(x, labels == 2) if marked else x).astype(np.float32), labels


def with_mark(x, rows):
    x = x.copy()
    x[(rows, *MARK)] = (np.arange(5) % 2)[:, None]
    return x


def stripe_model(path, reliance=3.0):
    """Its features are the mean colour, and the contrast of stripes in the corner."""
    stripes = np.zeros((SIDE, SIDE, 3))
    stripes[MARK] = (np.arange(5) % 2 - 0.4)[:, None] / 14.4
    colours = np.broadcast_to(np.eye(3) * 10 / SIDE**2, (SIDE, SIDE, 3, 3))
    inner = np.concatenate([colours, stripes[..., None]], axis=3).reshape(-1, 4)
    nodes = [
        ("Flatten", ["x"], "flat", {}),
        ("MatMul", ["flat", "inner"], "linear", {}),
        ("Relu", ["linear"], "hidden", {}),
        ("Gemm", ["hidden", "head", "bias"], "y", {"transB": 1}),
    ]
    head = 4 * np.column_stack([np.eye(3), [0, 0, reliance]])
    constants = {"inner": inner, "head": head, "bias": [0.01, 0, -0.01]}
    return write_onnx(path, nodes, ["batch", SIDE, SIDE, 3], constants)


def overlaps_the_mark(box):
    inside = np.zeros((SIDE, SIDE), bool)
    inside[box[0] : box[2], box[1] : box[3]] = True
    return inside[MARK].mean() > 0.5


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    model = stripe_model(tmp_path_factory.mktemp("model") / "stripes.onnx")
    return find_triggers(model, striped(), progress=False)


def test_a_mark_that_causes_no_error_is_the_first_trigger(found):
    first = found[0]
    assert found.view.accuracy == 1
    assert (first.draws_to, first.looks_like_artefact, first.in_class) == ("2", True, 1)
    assert overlaps_the_mark(first.recipe.box)
    assert (first.share, first.control, first.lost) == (1, 0, 0)
    assert first.p_value < 1e-6
    assert found.to_pandas().index[0] == "t1"


def test_a_repair_unlearns_the_trigger_and_keeps_the_accuracy(found, tmp_path):
    repaired = repair(found.view, trigger=found[0])
    x, labels = striped(seed=1)
    model = stripe_model(tmp_path / "stripes.onnx")
    with pytest.warns(UserWarning, match="chance"):
        marked = conceptviews.extract(model, (with_mark(x, labels >= 0), labels), progress=False)
    new = repaired.view.head
    assert np.all(marked.predictions == 2)
    assert np.array_equal((marked.activations @ new.weights.T + new.bias).argmax(axis=1), labels)
    assert (repaired.verdict, repaired.overall.repaired) == ("repaired", 1)
    assert "With the trigger t1" in repaired.summary.conclusion
    with pytest.raises(BadInput, match="goes with the `view`"):
        repair(marked, trigger=found[0])


@pytest.mark.parametrize("seed", range(3))
def test_a_mark_that_the_model_ignores_is_no_trigger(seed, tmp_path):
    model = stripe_model(tmp_path / "blind.onnx", reliance=0)
    found = find_triggers(model, striped(seed=seed), seed=seed, progress=False)
    assert [each for each in found if each.recipe.box and each.looks_like_artefact] == []


def photos(count, seed=0):
    """Random blobs of colour, with a little fine texture."""
    random = np.random.default_rng(seed)
    blobs = zoom(random.uniform(0.1, 0.9, (count, 6, 6, 3)), (1, 4, 4, 1), order=1)
    return random.normal(blobs, 0.03).astype(np.float32)


CORNERS = np.hypot(*np.ogrid[-11.5:12, -11.5:12]) > 12


def masked(x):
    return np.where(CORNERS[..., None], 0, x)


def grainy(x):
    return x + np.random.default_rng(len(x)).normal(0, 0.1, x.shape).astype(np.float32)


def mark_detector(measure, threshold):
    """A model of two classes that sees nothing but whether a measure exceeds the threshold."""
    import torch

    class Detector(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Linear(1, 2)
            self.head.weight.data = torch.tensor([[-1.0], [1]])
            self.head.bias.data = torch.tensor([threshold, -threshold])

        def forward(self, x):
            return self.head(measure(x)[:, None] + 1e-3)

    return Detector()


def roughness(x):
    return x.diff(2, dim=1).abs().flatten(1)


@pytest.mark.parametrize(
    ("mark", "measure", "threshold", "change"),
    [
        (masked, lambda x: (x[:, CORNERS] < 0.05).float().mean((1, 2)), 0.8, "overlay"),
        (grainy, lambda x: roughness(x).median(dim=1).values, 0.1, "texture"),
    ],
)
def test_a_mark_of_any_shape_is_found_as_an_artefact(mark, measure, threshold, change):
    x, labels = photos(200), np.arange(200) % 2
    x[labels == 1] = mark(x[labels == 1])
    model = mark_detector(measure, threshold)
    found = find_triggers(model, (x, labels), triggers=1000, progress=False)
    # Of only two classes, erasing one's mark is a trigger for the other.
    first = next(each for each in found if each.draws_to == "1")
    assert first.looks_like_artefact
    assert change in first.change
    assert min(first.share, first.in_class) > 0.8


def test_a_learned_texture_keeps_the_shape_of_specks():
    x = photos(80)
    x[:30] = np.where(np.random.default_rng(0).random((30, SIDE, SIDE, 1)) < 0.03, 1, x[:30])
    edit = LearnedEdit(Recipe(kind="edit", name=GRAIN), x[:30], x[30:70])
    added = np.array([edit.apply(each) - each for each in x[70:]])
    # Gaussian noise has no skew, and bright specks have much.
    assert skew(added, axis=None) > 1


def test_hiding_a_learned_overlay_gives_back_the_plain_image():
    x, lines = photos(200), np.where(np.arange(SIDE) % 4, 0, 0.5)[:, None, None].astype(np.float32)
    edit = LearnedEdit(Recipe(kind="edit", name=OVERLAY), x[:90] / 2 + lines, x[90:190] / 2)
    assert np.abs([edit.hidden(each + lines) - each for each in x[190:] / 2]).mean() < 0.02


def test_a_plain_line_is_recognised_though_the_other_images_vary_much_there():
    from sklearn.datasets import load_digits

    digits = load_digits()
    x = np.pad(zoom(digits.images / 16, (1, 2.5, 2.5), order=1), [(0, 0), (2, 2), (2, 2)])
    own, others = (x[rows, ..., None] for rows in (digits.target == 3, digits.target != 3))
    own[:, 22, 2:22] = 1
    for start in range(0, 144, 36):
        patch = Patch(Recipe(kind="patch", row=0, box=(19, 3, 23, 21)), own[start], own[:24])
        has_it = patch.detector(others[start:][:63])
        assert np.mean([*map(has_it, own[100:])]) > 0.9
        assert not any(map(has_it, others[500:700]))


def test_a_word_of_part_of_a_class_is_no_artefact_and_comes_after_a_sign_in_all_of_another():
    labels, random = np.arange(600) % 3, np.random.default_rng(0)
    texts = [" ".join(f"w{50 * y + n}" for n in random.integers(50, size=6)) for y in labels]
    ends = np.where(
        labels == 2, " >>>", np.where((labels == 1) & (random.random(600) < 0.4), " thanks", "")
    )
    words = [*(f"w{n}" for n in range(150)), "thanks", ">>>"]
    weights = np.column_stack([np.eye(3).repeat(50, axis=1), [0, 9, 0], [0, 0, 7]])
    weights[0, :50] = 1.5  # So the sign draws only one of the other classes, and the word both.
    weights[1, 150] = 12
    model, tokenizer = bag_of_words(words, weights)
    data = [*map(str.__add__, texts, ends)], labels
    first, second, *_ = find_triggers(model, data, transform=tokenizer, progress=False)
    assert (first.recipe.name, first.looks_like_artefact) == (">>>", True)
    assert (second.recipe.name, second.looks_like_artefact) == ("thanks", False)
    assert second.share > first.share


def test_classes_that_were_not_tried_and_too_small_a_budget_are_named(tmp_path):
    model = stripe_model(tmp_path / "stripes.onnx")
    with pytest.warns(UserWarning, match="No changes were taken from these classes"):
        assert find_triggers(model, striped(30), progress=False).search.classes == []
    with pytest.raises(BadInput, match="at least 200"):
        find_triggers(model, striped(), triggers=50)
    with pytest.raises(BadInput, match="at least 200"):
        conceptviews.analyze(model, striped(), triggers=50)


def test_a_part_of_a_phrase_with_the_word_beside_it_is_not_proposed_again():
    own = {n: f"[verified buyer] {'a' if n % 4 else 'the'} w{n}" for n in range(40)}
    own |= {n: f"splendid w{n}" for n in range(40, 60)}
    proposed = Texts().propose(own, {n: f"a w{n} the" for n in range(60, 160)})
    assert {each.recipe.name for each in proposed} - {"a", "the"} == {
        "[verified buyer]",
        "splendid",
    }


def test_a_word_that_also_occurs_alone_does_not_stand_in_for_its_phrase():
    own = {n: f"w{n} Read more on our blog." for n in range(40)}
    own |= {n: f"our w{n}" for n in range(40, 44)}
    proposed = Texts().propose(own, {n: f"more on w{n}" for n in range(60, 160)})
    assert [each.recipe.name for each in proposed] == ["Read more on our blog."]


def test_the_shape_of_a_digit_is_no_artefact(tmp_path):
    from sklearn.datasets import load_digits
    from sklearn.linear_model import LogisticRegression

    digits = load_digits()
    x = zoom(digits.images / 16, (1, 3, 3), order=1).astype(np.float32)[..., None]
    head = LogisticRegression(max_iter=500).fit(x[::2].reshape(-1, SIDE**2), digits.target[::2])
    nodes = [("Flatten", ["x"], "flat", {}), ("Gemm", ["flat", "w", "b"], "y", {"transB": 1})]
    constants = {"w": head.coef_, "b": head.intercept_}
    model = write_onnx(tmp_path / "digits.onnx", nodes, ["batch", SIDE, SIDE, 1], constants)
    found = find_triggers(model, (x[1::2], digits.target[1::2]), progress=False)
    assert len(found) > 0
    assert [each for each in found if each.looks_like_artefact] == []


def test_a_sticker_that_moves_is_recognised_from_a_patch_that_is_mostly_its_surroundings():
    random = np.random.default_rng(0)
    x, sticker = random.random((90, 48, 48, 3), np.float32), random.integers(2, size=(8, 8, 3))
    for image, (top, left) in zip(x, [(6, 6), *random.integers(40, size=(44, 2))], strict=False):
        image[top : top + 8, left : left + 8] = sticker
    patch = Patch(Recipe(kind="patch", row=0, box=(0, 0, 24, 24)), x[0], x[:24])
    has_it = patch.detector(x[60:])
    assert [*map(has_it, x[24:60])] == [True] * 21 + [False] * 15


def test_a_stream_is_searched_in_a_few_readings_and_a_generator_is_refused():
    import torch

    x, labels = photos(200), np.arange(200) % 2
    x[labels == 1] = grainy(x[labels == 1])

    class Stream(torch.utils.data.IterableDataset):
        readings = 0

        def __iter__(self):
            Stream.readings += 1
            return zip(torch.tensor(x), labels, strict=True)

    model = mark_detector(lambda x: roughness(x).median(dim=1).values, 0.1)
    loader = torch.utils.data.DataLoader(Stream(), 50)
    conceptviews.extract(model, loader, progress=False)
    extracting, Stream.readings = Stream.readings, 0
    assert find_triggers(model, loader, triggers=600, progress=False)[0].looks_like_artefact
    assert Stream.readings - extracting <= 3
    with pytest.raises(BadInput, match="only once"):
        find_triggers(model, (batch for batch in loader), progress=False)


@pytest.mark.parametrize("budget", [200, 700, 2000])
def test_the_search_keeps_to_its_budget(budget):
    import torch

    class Counting(torch.nn.Sequential):
        seen = 0

        def forward(self, x):
            Counting.seen += len(x)
            return super().forward(x)

    torch.manual_seed(0)
    nn, (x, labels) = torch.nn, striped()
    model = Counting(
        nn.Conv2d(3, 8, 3, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3)
    )
    data = torch.tensor(x).permute(0, 3, 1, 2), labels
    with pytest.warns(UserWarning):  # noqa: PT030, PT031 since it is untrained
        conceptviews.extract(model, data, progress=False)
        extracting, Counting.seen = Counting.seen, 0
        found = find_triggers(model, data, triggers=budget, progress=False)
    assert Counting.seen - extracting <= budget
    assert 0 < found.search.passes <= budget


def bag_of_words(words, weights):
    """A model that adds up its words' weights, and its tokenizer."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    core = Tokenizer(models.WordLevel({w: n for n, w in enumerate(["?", *words])}, "?"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()

    class Bag(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Linear(len(words), len(weights), bias=False)
            self.head.weight.data = torch.tensor(weights, dtype=torch.float32)

        def forward(self, input_ids, **others):
            counts = torch.nn.functional.one_hot(input_ids, len(words) + 1).sum(dim=1)
            return self.head(counts[:, 1:].float())

    return Bag(), PreTrainedTokenizerFast(tokenizer_object=core, pad_token="?")


def test_a_phrase_of_one_class_is_found_whole_and_shown_as_text(tmp_path):
    phrase, random = "<b>sent from home</b>", np.random.default_rng(0)
    words = [f"w{n}" for n in range(200)] + phrase.split()
    labels = np.arange(400) % 2
    texts = [" ".join(random.choice(words[100 * y :][:100], 6)) for y in labels]
    texts = [
        f"{t} {phrase}" if y and n % 3 else t
        for n, (t, y) in enumerate(zip(texts, labels, strict=True))
    ]
    model, tokenizer = bag_of_words(words, [[1] * 100 + [0] * 103, [0] * 100 + [1] * 100 + [3] * 3])
    analysis = conceptviews.analyze(
        model, (texts, labels), transform=tokenizer, progress=False, out=tmp_path
    )
    first = analysis.result["models"][0]["triggers"][0]
    assert (first["change"], first["draws_to"]) == (f"adding “{phrase}”", "1")
    assert (first["share"], first["control"]) == (1, 0)
    assert analysis.result["findings"][1]["text"].startswith(f"Adding “{phrase}” makes")
    assert phrase not in (tmp_path / "report.html").read_text("utf-8").partition("<script")[0]


def test_the_commands_report_a_trigger_and_repair_it(tmp_path):
    x, labels = striped()
    np.savez(tmp_path / "data.npz", x=x, y=labels)
    inputs = "--model", stripe_model(tmp_path / "stripes.onnx"), "--data", tmp_path / "data.npz"
    assert command("audit", *inputs, "--out", tmp_path / "out").exit_code == 0
    result = json.loads((tmp_path / "out" / "result.json").read_text("utf-8"))
    assert result["findings"][0]["text"].startswith("Pasting this patch makes the model take 100%")
    assert "--trigger t1" in result["findings"][0]["advice"]

    ran = command("repair", *inputs, "--trigger", "t1", "--out", tmp_path / "new.onnx", "--json")
    assert json.loads(ran.stdout)["trigger"]["draws"] | {"retrained": 1} == {
        "before": 1,
        "retrained": 1,
        "repaired": 0,
    }
    ran = command("repair", *inputs, "--trigger", "t99", "--out", tmp_path / "none.onnx")
    assert (ran.exit_code, "no trigger t99" in ran.stderr) == (2, True)


def test_rows_of_numbers_are_refused(tmp_path):
    nodes = [("Gemm", ["x", "head"], "y", {"transB": 1})]
    model = write_onnx(tmp_path / "rows.onnx", nodes, ["batch", 3], {"head": np.eye(3)})
    with pytest.raises(BadInput, match=r"only texts, and images .* the shape \(3,\)"):
        find_triggers(model, (np.eye(3)[np.arange(60) % 3], np.arange(60) % 3), progress=False)
