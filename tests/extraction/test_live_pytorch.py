"""`extract` and `analyze` on a module in memory, against what plain PyTorch computes."""

import copy
from collections import OrderedDict
from contextlib import nullcontext

import numpy as np
import pytest

import conceptviews
from conceptviews import BadInput, extract
from tests.support.extraction import BLUE, GREEN, RED, write_images

pytestmark = [
    pytest.mark.xdist_group("pytorch"),
    pytest.mark.filterwarnings("ignore:The model seems"),
]
X = np.random.default_rng(0).normal(size=(19, 3, 8, 8)).astype(np.float32)
Y = np.arange(len(X)) % 4


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


@pytest.fixture
def model(torch):
    """In training mode, with dropout and batch statistics that would show it."""
    nn = torch.nn
    layers = OrderedDict(
        conv=nn.Conv2d(3, 6, 3),
        relu=nn.ReLU(inplace=True),
        norm=nn.BatchNorm2d(6),
        pool=nn.AdaptiveAvgPool2d(1),
        flat=nn.Flatten(),
        drop=nn.Dropout(),
        fc=nn.Linear(6, 4),
    )
    return nn.Sequential(layers)


def evaluated(model, x=X):
    import torch

    with torch.no_grad():
        return copy.deepcopy(model).eval()(torch.as_tensor(x)).numpy()


def wrapped(forward, **parts):
    import torch

    module = type("Wrapped", (torch.nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        setattr(module, name, part)
    return module


def samples(torch):
    return torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(Y))


def test_every_form_of_data_gives_the_same_rows_in_the_data_sets_order(torch, model):
    from torch.utils.data import BatchSampler, DataLoader, RandomSampler, WeightedRandomSampler

    dataset = samples(torch)
    forms = {
        "tensors": (torch.tensor(X), torch.tensor(Y)),
        "channels last": (X.transpose(0, 2, 3, 1), Y),
        "a data set": dataset,
        "shuffled": DataLoader(dataset, 4, shuffle=True, drop_last=True),
        "weighted": DataLoader(dataset, 4, sampler=WeightedRandomSampler(Y + 1, 7)),
        "batch sampler": DataLoader(
            dataset, batch_sampler=BatchSampler(RandomSampler(dataset), 5, True)
        ),
        "dicts": [{"id": at, "image": x, "label": y} for at, (x, y) in enumerate(dataset)],
        "with indices": DataLoader([(x, y, at) for at, (x, y) in enumerate(dataset)], 5),
        "a generator": (batch for batch in DataLoader(dataset, 6)),
    }
    for form, data in forms.items():
        view = extract(model, data)
        np.testing.assert_allclose(view.logits, evaluated(model), atol=1e-5, err_msg=form)
        np.testing.assert_allclose(view.activations, evaluated(model[:-1]), atol=1e-5)
        np.testing.assert_array_equal(view.labels, Y, err_msg=form)


def test_a_sampler_of_a_subset_gives_that_subset_under_its_indices(torch, model):
    sampler = torch.utils.data.SubsetRandomSampler([9, 2, 5])
    view = extract(model, torch.utils.data.DataLoader(samples(torch), 2, sampler=sampler))
    assert view.objects == ("2", "5", "9")
    np.testing.assert_allclose(view.logits, evaluated(model)[[2, 5, 9]], atol=1e-5)


@pytest.mark.parametrize("at", [None, "conv"])
def test_the_model_and_the_random_stream_are_left_as_they_were(torch, model, at):
    model.norm.eval()
    model.register_buffer("passes", torch.zeros(()))
    model.register_forward_hook(lambda module, *_: module.passes.add_(1) * 0 + _[1])
    before, stream = copy.deepcopy(model.state_dict()), torch.get_rng_state()

    view = extract(model, torch.utils.data.DataLoader(samples(torch), 4, shuffle=True), at)

    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), stream)
    assert [each.training for each in model] == [each is not model.norm for each in model]
    assert not any(each._forward_hooks or each._forward_pre_hooks for each in model)
    logits = view.logits
    model(torch.tensor(X)).sum().backward()
    torch.optim.SGD(model.parameters(), 1).step()
    np.testing.assert_array_equal(view.logits, logits)


def test_a_layers_output_is_kept_before_an_in_place_relu_overwrites_it(model):
    view = extract(model, (X, Y), at="conv")
    np.testing.assert_allclose(view.activations, evaluated(model.conv).mean((2, 3)), atol=1e-5)
    np.testing.assert_allclose(view.logits, evaluated(model), atol=1e-5)
    assert view.weights is None
    with pytest.raises(BadInput, match="no layer 'con' for --at; the nearest names are conv"):
        extract(model, X, at="con")


def test_features_are_told_from_positions_whichever_way_the_axes_lie(torch):
    nn = torch.nn

    def forward(self, x):
        last = self.last(self.conv(x).permute(0, 2, 3, 1))
        tokens = self.tokens(self.dense(last).flatten(1, 2))
        return self.fc(self.time_first(tokens.transpose(0, 1)).mean(0))

    marks = {name: nn.Identity() for name in ("last", "tokens", "time_first")}
    model = wrapped(
        forward, conv=nn.Conv2d(3, 5, 3), dense=nn.Linear(5, 7), fc=nn.Linear(7, 2), **marks
    )
    pooled = evaluated(model.conv).mean((2, 3))
    np.testing.assert_allclose(extract(model, X, "last").activations, pooled, atol=1e-5)
    for at in ("tokens", "time_first"):
        np.testing.assert_allclose(
            extract(model, X, at).activations, evaluated(model.dense, pooled), atol=1e-5
        )


ENDINGS = {
    "temperature": lambda self, h: self.fc(h) / 0.3 + 1,
    "batch norm": lambda self, h: self.norm(self.fc(h)),
    "called twice": lambda self, h: self.fc(h * self.fc(h).sum(1, keepdim=True)),
    "cosine": lambda self, h: 9 * (h / h.norm(dim=1, keepdim=True)) @ self.fc.weight.T,
    "with features": lambda self, h: (self.fc(h), h.relu()),
    "a dict": lambda self, h: {"aux": self.other(h), "logits": self.fc(h)},
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_head_is_found_however_it_is_written(torch, model, ending):
    def forward(self, x):
        return ENDINGS[ending](self, self.body(x))

    parts = {"norm": torch.nn.BatchNorm1d(4), "other": torch.nn.Linear(6, 2)}
    parts["norm"].running_mean += 2
    whole = wrapped(forward, body=model[:-1], fc=model.fc, **parts).eval()
    output = whole(torch.tensor(X))
    output = (
        output[0 if isinstance(output, tuple) else "logits"]
        if type(output) in (tuple, dict)
        else output
    )
    view = extract(whole, X)
    assert view.weights.shape == (4, 6)
    np.testing.assert_allclose(view.logits, output.detach(), atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*quant")
def test_a_model_with_no_linear_head_gets_its_own_scores_and_the_cause(torch, model):
    def averaged(self, x):
        return (self.fc(h := self.body(x)).softmax(1) + self.second(h).softmax(1)) / 2

    model.eval()
    two = wrapped(averaged, body=model[:-1], fc=model.fc, second=torch.nn.Linear(6, 4))
    causes = {
        "fc, is followed by relu": torch.nn.Sequential(
            OrderedDict(body=model[:-1], fc=model.fc, end=torch.nn.ReLU())
        ),
        "combines the outputs of fc, second": two,
        "fc, is quantised": torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}),
    }
    for cause, headless in causes.items():
        with pytest.warns(UserWarning, match=f"no linear head: .*{cause}"):
            view = extract(headless, X)
        scores = np.exp(view.logits) if headless is two else view.logits
        assert view.weights is None
        np.testing.assert_allclose(scores, evaluated(headless), atol=1e-5)
        np.testing.assert_allclose(view.activations, evaluated(model[:-1]), atol=1e-5)


def test_of_several_heads_only_those_are_suggested(torch, model):
    def forward(self, x):
        return self.kind(h := self.hidden(self.body(x)).relu()), self.colour(h)

    heads = {name: torch.nn.Linear(6, n) for name, n in [("hidden", 6), ("kind", 3), ("colour", 2)]}
    model = wrapped(forward, body=model[:-1], **heads)
    with pytest.raises(BadInput, match=r"--layer among kind, colour$"):
        extract(model, X)
    with pytest.raises(BadInput, match=r"--layer takes kind, colour\."):
        extract(model, X, layer="body.conv")
    assert len(extract(model, X, layer="colour").classes) == 2


def test_wrappers_and_half_precision_make_no_difference(torch, model):
    expected = evaluated(model)
    np.testing.assert_allclose(
        extract(torch.nn.DataParallel(model), X, "conv").logits, expected, atol=1e-5
    )
    np.testing.assert_allclose(extract(torch.compile(model), X).logits, expected, atol=1e-5)
    rounded = extract(model, X, precision="bfloat16").logits
    assert 1e-6 < np.abs(rounded - expected).max() < 0.02
    np.testing.assert_allclose(extract(model.bfloat16(), X).logits, expected, atol=0.02)


def test_labels_that_the_loss_ignores_are_no_labels(torch, model):
    dataset = torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(np.where(Y, Y, -100)))
    np.testing.assert_array_equal(extract(model, dataset).labels, np.where(Y, Y, -1))


def test_texts_may_come_as_one_row_of_words_and_their_offsets(torch):
    def forward(self, words, offsets):
        return self.fc(self.bag(words, offsets))

    model = wrapped(forward, bag=torch.nn.EmbeddingBag(9, 4), fc=torch.nn.Linear(4, 2))
    words, offsets = torch.arange(9), torch.tensor([0, 2, 3, 7])
    view = extract(model, iter([(words, offsets, torch.tensor([0, 1, 1, 0]))]))
    np.testing.assert_allclose(view.logits, model(words, offsets).detach(), atol=1e-6)


def test_padding_is_left_out_however_the_tokens_come(torch):
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    def forward(self, input_ids, attention_mask=None):
        return self.fc(self.words(input_ids)[:, 0])

    model = wrapped(forward, words=torch.nn.Embedding(3, 4), fc=torch.nn.Linear(4, 2))
    words = Tokenizer(models.WordLevel({"-": 0, "a": 1, "b": 2}))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="-")
    ragged = [{"input_ids": [1], "label": 1}, {"input_ids": [2, 1, 2], "label": 0}]
    ids, labels = torch.tensor([[1, 0, 0], [2, 1, 2]]), torch.tensor([1, 0])
    tokens = {"input_ids": ids, "attention_mask": ids > 0}
    means = [evaluated(model.words, each["input_ids"]).mean(0) for each in ragged]
    dataset = torch.utils.data.TensorDataset(ids, ids > 0, labels)
    for data in (dataset, dataset.tensors, (tokens, labels), ragged):
        view = extract(model, data, "words", transform=tokenizer)
        np.testing.assert_allclose(view.activations, means, atol=1e-6)
        assert view.labels.tolist() == [1, 0]
    with pytest.raises(BadInput, match=r"make no batch .* the tokenizer as `transform`"):
        extract(model, ragged)


def test_a_layer_of_packed_sequences_is_averaged_over_each_ones_own_steps(torch):
    def forward(self, x, lengths):
        packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
        return self.fc(self.rnn(packed)[1][0])

    model = wrapped(forward, rnn=torch.nn.GRU(8, 5), fc=torch.nn.Linear(5, 2))
    x, lengths = torch.tensor(X[:4, 0]), torch.tensor([1, 6, 2, 3])
    view = extract(model, torch.utils.data.TensorDataset(x, lengths), "rnn")
    means = [model.rnn(each[:n])[0].mean(0).detach() for each, n in zip(x, lengths, strict=True)]
    np.testing.assert_allclose(view.activations, torch.stack(means), atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_what_is_no_readable_classifier_is_refused_with_the_cause(torch, model):
    with pytest.raises(BadInput, match="TorchScript hides its layers"):
        extract(torch.jit.trace(model.eval(), torch.tensor(X)), X)
    with pytest.raises(BadInput, match=r"no classifier: .* shape \(19, 2, 6, 6\)"):
        extract(torch.nn.Sequential(model.conv, torch.nn.Conv2d(6, 2, 1)), X)
    model.num_classes = 0
    with pytest.raises(BadInput, match="`num_classes` is 0"):
        extract(model, X)


@pytest.fixture
def colours(torch, tmp_path):
    """A folder, and a model that names an image's strongest channel, in the folders' order."""
    write_images(tmp_path / "data", {"a-red": RED, "b-green": GREEN, "c-blue": BLUE}, count=8)
    layers = torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 3)
    layers[-1].load_state_dict({"weight": torch.eye(3), "bias": torch.zeros(3)})
    return torch.nn.Sequential(*layers), tmp_path / "data"


def test_a_folder_with_a_transform_equals_its_image_folder(colours):
    from torchvision import datasets, transforms

    model, folder = colours
    transform = transforms.Compose([transforms.Resize(8), transforms.ToTensor()])
    view = extract(model, folder, transform=transform)
    for dataset, given in [
        (datasets.ImageFolder(folder, transform), None),
        (datasets.ImageFolder(folder), transform),
    ]:
        same = extract(model, dataset, transform=given)
        np.testing.assert_array_equal(same.activations, view.activations)
        assert (same.objects, same.classes, same.accuracy) == (view.objects, view.classes, 1)
    with pytest.raises(BadInput, match="does not say how its images are prepared"):
        extract(model, folder)
    with pytest.raises(BadInput, match="end it with ToTensor"):
        extract(model, folder, transform=transforms.Resize(8))
    with pytest.raises(BadInput, match="`transform` or `preprocessing`"):
        extract(model, folder, transform=transform, preprocessing={"size": 8})


def test_a_transform_takes_one_core_and_the_caller_keeps_all_of_its_own(torch, colours):
    from torchvision.transforms.functional import to_tensor

    def transform(image):
        threads.append(torch.get_num_threads())
        return to_tensor(image)

    threads, before = [], torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        extract(*colours, transform=transform)
        assert (threads.count(1), torch.get_num_threads()) == (24, 3)
    finally:
        torch.set_num_threads(before)


def test_images_in_memory_are_prepared_as_their_files_are(colours):
    import timm
    from torchvision import datasets, transforms

    own, folder = colours
    published = timm.create_model("test_resnet", num_classes=3)
    dataset = datasets.ImageFolder(folder)
    images = [image for image, _ in dataset]
    for model, transform in [(own, transforms.ToTensor()), (published, None)]:
        view = extract(model, folder, transform=transform)
        for data in (dataset, (images, dataset.targets)):
            same = extract(model, data, transform=transform)
            np.testing.assert_allclose(same.activations, view.activations, atol=1e-5)
            np.testing.assert_array_equal(same.labels, view.labels)
    with pytest.raises(BadInput, match="arrays are fed as they are"):
        extract(own, X, transform=transforms.ToTensor())


@pytest.mark.filterwarnings("error:The inputs change")
def test_a_transform_that_augments_is_named(colours):
    from torchvision import datasets, transforms

    model, folder = colours
    for chance in (0, 0.5):
        flip = transforms.Compose([transforms.RandomHorizontalFlip(chance), transforms.ToTensor()])
        for data, given in [(folder, flip), (datasets.ImageFolder(folder, flip), None)]:
            with pytest.warns(UserWarning, match="change at random") if chance else nullcontext():
                extract(model, data, transform=given)


@pytest.mark.parametrize("files", [True, False])
def test_analyze_reports_the_self_check_and_shows_the_pictures(torch, colours, tmp_path, files):
    from torchvision import datasets, transforms

    model, folder = colours
    (folder / "a-red" / "0.png").rename(folder / "c-blue" / "red.png")
    dataset = datasets.ImageFolder(folder, transforms.ToTensor())
    loader = torch.utils.data.DataLoader(dataset if files else list(dataset), 5, shuffle=True)

    (result,) = conceptviews.analyze(model, loader, out=tmp_path / "out").result["models"]

    assert (result["accuracy"], result["extraction"]["last_map"]["layer"]) == (23 / 24, "2")
    assert "data:image/png" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_inputs_are_also_run_one_at_a_time_and_any_difference_is_explained(torch, model):
    def mixing(self, x):
        return self.fc((h := self.body(x)) - h.mean(0))

    def dropping(self, x):
        return self.fc(torch.nn.functional.dropout(100 * self.body(x)))

    def watchful(self, x):
        return self.fc(self.body(x) + 9 * torch.overrides.has_torch_function([x]))

    parts = {"body": model[:-1], "fc": model.fc}
    with pytest.warns(UserWarning, match="changes with the other inputs of its batch"):
        extract(wrapped(mixing, **parts), 9 * X)
    with pytest.warns(UserWarning, match="at random even in evaluation mode"):
        extract(wrapped(dropping, **parts), X)
    with pytest.raises(BadInput, match="answers otherwise while its layers are watched"):
        extract(wrapped(watchful, **parts), X)


def test_probabilities_in_half_precision_can_still_fail_the_self_check(torch):
    class Drifting(torch.nn.Linear):
        def forward(self, x):
            return (
                super().forward(x).softmax(1) if len(x) < 4 else super().forward(x).softmax(1) ** 2
            )

    model, x = Drifting(64, 4), 30 + np.zeros((5, 64), np.float32)
    model.weight.data = torch.randn(4, 32).repeat(1, 2) * torch.tensor([1, -1]).repeat_interleave(
        32
    )
    model.weight.data /= 40
    assert extract(model, x[:3], precision="bfloat16").weights is not None
    with pytest.raises(BadInput, match="the self-check failed"):
        extract(model, x, precision="bfloat16")


def test_running_out_of_memory_halves_our_batches_and_is_no_bad_input(torch, model):
    def allocate(module, inputs):
        torch.empty(2**60 if len(inputs[0]) > 5 else 0, dtype=torch.uint8)

    expected = evaluated(model)
    model.register_forward_pre_hook(allocate)
    np.testing.assert_allclose(extract(model, X).logits, expected, atol=1e-5)
    with pytest.raises(conceptviews.JobFailed, match="ran out of memory"):
        extract(model, torch.utils.data.DataLoader(samples(torch), 8))


@pytest.mark.filterwarnings("ignore:The model has no linear head")
@pytest.mark.parametrize(
    ("ending", "is_probability"),
    [
        (lambda a, b: (a[:, :1].sigmoid() + b[:, :1].sigmoid()) / 2, True),
        (lambda a, b: a[:, :1].sigmoid().clamp(1e-6, 1 - 1e-6), True),
        (lambda a, b: 1 - (a + b).softmax(1)[:, 1], True),
        (lambda a, b: (a[:, :1] + b[:, :1]).sigmoid().logit(), False),
        (lambda a, b: a[:, :1].sigmoid() - b[:, :1].sigmoid(), False),
        (lambda a, b: a[:, :1].sigmoid() * b[:, :1], False),
        (lambda a, b: 0.5 - a[:, :1].sigmoid() / (b[:, :1].abs() + 9), False),
        (lambda a, b: (a[:, :1] - 9).sigmoid() + b[:, :1].sigmoid(), False),
    ],
)
def test_a_lone_output_is_a_probability_wherever_its_sigmoid_stands(torch, ending, is_probability):
    class Pair(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = torch.nn.Linear(8, 2), torch.nn.Linear(8, 2)

        def forward(self, x):
            return ending(self.a(x), self.b(x))

    own = (model := Pair())(torch.tensor(rows := X[:, 0, 0])).detach().ravel()
    odds = np.diff(extract(model, rows).logits).ravel()
    np.testing.assert_allclose(odds, own.logit() if is_probability else own, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The model has no linear head")
def test_both_classes_probabilities_from_one_sigmoid_keep_their_odds(torch):
    class Both(torch.nn.Linear):
        def forward(self, x):
            return torch.cat([1 - (p := super().forward(x).sigmoid()), p], 1)

    own = (model := Both(8, 1))(torch.tensor(rows := X[:, 0, 0])).detach()[:, 1].logit()
    np.testing.assert_allclose(np.diff(extract(model, rows).logits).ravel(), own, atol=1e-5)
