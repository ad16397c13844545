"""A view holds the rows that the user's own loop would see, each with its own name and facts."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from conceptviews import BadInput, analyze, extract
from tests.support import tiny_models as tiny

torch = pytest.importorskip("torch")
nn, data = torch.nn, torch.utils.data
pytestmark = [
    pytest.mark.xdist_group("pytorch"),
    pytest.mark.filterwarnings("ignore:The model seems", "ignore:The order", "ignore:.*all zero"),
]
ROWS = np.arange(40)
NUMBERED = data.TensorDataset(torch.tensor(ROWS)[:, None].float(), torch.tensor(ROWS % 2))
FACTS = {"fact": ROWS * 10}


def rows_of(loader, **options):
    """Each sample's only value is its index, and so is its activation."""
    return extract(nn.Linear(1, 2), loader, **options).activations.ravel().tolist()


class Oversampler(data.Sampler):
    def __iter__(self):
        return iter((10 + torch.multinomial(torch.arange(1.0, 21), 20, True)).tolist())


@pytest.mark.parametrize(
    ("sampler", "rows"),
    [
        (data.SequentialSampler(range(9)), range(9)),
        (data.RandomSampler(range(9)), range(9)),
        (data.RandomSampler(range(9), True, 4), range(9)),
        (data.DistributedSampler(NUMBERED, 4, 1, shuffle=False), range(1, 40, 4)),
        (data.WeightedRandomSampler(ROWS % 2, 5), range(1, 40, 2)),
        (Oversampler(), range(10, 30)),
        ([9, 2, 5, 2], [2, 5, 9]),
    ],
)
def test_a_sampler_gives_each_sample_that_it_draws_from_once(sampler, rows):
    torch.manual_seed(0)
    assert rows_of(data.DataLoader(NUMBERED, 4, sampler=sampler)) == list(rows)


@pytest.mark.parametrize("sampler", [list, data.SubsetRandomSampler])
def test_a_table_for_a_samplers_shuffled_part_needs_the_indices(sampler):
    loader = data.DataLoader(NUMBERED, 4, sampler=sampler(part := [9, 2, 5]))
    view = extract(nn.Linear(1, 2), loader, metadata=pd.DataFrame(FACTS).iloc[part])
    assert view.metadata.to_dict("list") == {"fact": [20, 50, 90]}
    with pytest.raises(BadInput, match="indices of the Subset or sampler"):
        extract(nn.Linear(1, 2), loader, labels=[1, 0, 1])


def test_a_table_for_a_subset_that_permutes_all_the_data_needs_the_indices():
    permuted = data.Subset(NUMBERED, order := np.roll(ROWS, 3).tolist())
    for table in (pd.DataFrame(FACTS).iloc[order], FACTS | {"object": ROWS}):
        view = extract(nn.Linear(1, 2), permuted, metadata=table)
        np.testing.assert_equal(view.columns["fact"], view.activations.ravel() * 10)
    with pytest.raises(BadInput, match="indices of the Subset or sampler"):
        extract(nn.Linear(1, 2), permuted, metadata=FACTS)


def test_groups_are_not_taken_by_position_where_two_orders_would_fit():
    permuted = data.Subset(NUMBERED, np.roll(ROWS, 3).tolist())
    with pytest.raises(BadInput, match=r"groups: .* indices of the Subset or sampler"):
        extract(nn.Linear(1, 2), permuted, groups=ROWS // 4)
    facts = {"object": ROWS, "patient": ROWS // 4}
    view = extract(nn.Linear(1, 2), permuted, metadata=facts, groups="patient")
    assert len({*zip(view.groups, view.activations.ravel() // 4, strict=True)}) == 10
    np.testing.assert_equal(extract(nn.Linear(1, 2), NUMBERED, groups=ROWS // 4).groups, ROWS // 4)


def test_numbers_that_pandas_holds_as_categories_stay_categories():
    table = pd.DataFrame({"ward": pd.Categorical(ROWS % 3), "age": ROWS})
    columns = extract(nn.Linear(1, 2), NUMBERED, metadata=table).columns
    assert (columns["ward"][:3].tolist(), columns["age"][:3].tolist()) == ([*"012"], [0, 1, 2])


def test_a_random_part_is_drawn_once_and_its_generator_is_left_alone():
    before = (generator := torch.Generator().manual_seed(0)).get_state()
    sampler = data.RandomSampler(NUMBERED, num_samples=7, generator=generator)
    view = extract(nn.Linear(1, 2), data.DataLoader(NUMBERED, 4, sampler=sampler))
    assert view.objects == tuple(f"{x:.0f}" for x in view.activations.ravel())
    assert len(view) == 7
    assert torch.equal(generator.get_state(), before)


def test_a_loaders_own_loop_makes_the_inputs():
    class Doubling(data.DataLoader):
        def __iter__(self):
            return ((2 * x, y) for x, y in super().__iter__())

    view = extract(nn.Linear(1, 2), Doubling(NUMBERED, 6, shuffle=True), metadata=FACTS)
    np.testing.assert_array_equal(view.activations.ravel(), 2 * ROWS)
    np.testing.assert_array_equal(view.columns["fact"], 10 * ROWS)


def test_a_loaders_labels_of_minus_one_are_a_class_where_the_classes_say_so():
    signed = data.TensorDataset(NUMBERED.tensors[0], 2 * NUMBERED.tensors[1] - 1)
    np.testing.assert_equal(extract(nn.Linear(1, 1), signed, classes=[-1, 1]).labels, ROWS % 2)


def test_the_target_of_a_sample_goes_before_its_category():
    samples = [{"x": x, "category": 0, "target": y} for x, y in NUMBERED]
    np.testing.assert_equal(extract(nn.Linear(1, 2), samples).labels, ROWS % 2)


class Recurrent(nn.Module):
    def __init__(self, packs):
        super().__init__()
        self.packs, self.rnn, self.fc = packs, nn.GRU(2, 4), nn.Linear(4, 2)

    def forward(self, x, lengths):
        x = nn.utils.rnn.pack_padded_sequence(x, lengths) if self.packs else x
        return self.fc(self.rnn(x)[1][0])


def longest_first(samples):
    xs, ys = zip(*sorted(samples, key=lambda sample: -len(sample[0])), strict=True)
    return nn.utils.rnn.pad_sequence(xs), torch.tensor(list(map(len, xs))), torch.tensor(ys)


@pytest.fixture
def sequences():
    torch.manual_seed(0)
    return [(torch.randn(1 + row * 7 % 6, 2), row % 2) for row in ROWS]


@torch.no_grad()
def test_rows_keep_their_facts_although_the_collate_function_sorts(sequences):
    model, loader = Recurrent(packs=True), data.DataLoader(sequences, 8, collate_fn=longest_first)
    view = extract(model, loader, metadata=FACTS)
    alone = torch.cat([model(*longest_first([sample])[:2]) for sample in sequences])
    np.testing.assert_allclose(view.logits, alone, atol=1e-5)
    np.testing.assert_array_equal(view.labels, ROWS % 2)
    np.testing.assert_array_equal(view.columns["fact"], 10 * ROWS)


@torch.no_grad()
def test_sorted_batches_that_change_the_answers_are_kept_and_take_no_table(sequences):
    model, loader = Recurrent(packs=False), data.DataLoader(sequences, 8, collate_fn=longest_first)
    own_loop = torch.cat([model(x, lengths) for x, lengths, _ in loader])
    np.testing.assert_allclose(extract(model, loader).logits, own_loop, atol=1e-5)
    with pytest.raises(BadInput, match=r"cannot be matched to the rows.*`collate_fn`"):
        extract(model, loader, metadata=FACTS)


@torch.no_grad()
def test_a_fixed_batch_sampler_keeps_its_batches_and_rows_keep_their_order(sequences):
    def padded(samples):
        xs, ys = zip(*samples, strict=True)
        return nn.utils.rnn.pad_sequence(xs), torch.tensor(list(map(len, xs))), torch.tensor(ys)

    groups = np.random.default_rng(0).permutation(ROWS).reshape(-1, 4).tolist()
    model = Recurrent(packs=False)
    loader = data.DataLoader(sequences, batch_sampler=groups, collate_fn=padded)
    own_loop = torch.cat([model(x, lengths) for x, lengths, _ in loader])
    view = extract(model, loader, metadata=FACTS)
    np.testing.assert_allclose(view.logits[np.ravel(groups)], own_loop, atol=1e-5)
    np.testing.assert_array_equal(view.labels, ROWS % 2)


def test_a_collate_function_that_drops_samples_takes_no_table():
    def without_7(samples):
        return data.default_collate([each for each in samples if each[0] != 7])

    loader = data.DataLoader(NUMBERED, 4, collate_fn=without_7)
    assert rows_of(loader) == [row for row in ROWS if row != 7]
    with pytest.raises(BadInput, match="reorders, drops or adds samples"):
        rows_of(loader, metadata=FACTS)


def test_a_stream_takes_no_table_but_may_bring_its_own_facts():
    class Shuffled(data.IterableDataset):
        def __iter__(self):
            for row in np.random.default_rng(0).permutation(ROWS):
                yield {"x": torch.tensor([float(row)]), "label": row % 2, "fact": 10 * row}

    for stream in (Shuffled(), data.DataLoader(Shuffled(), 6, drop_last=True)):
        view = extract(nn.Linear(1, 2), stream)
        np.testing.assert_array_equal(view.columns["fact"], 10 * view.activations.ravel())
        assert len(view) == len(ROWS)
        with pytest.raises(BadInput, match="the data is a stream"):
            rows_of(stream, metadata=FACTS)


def test_models_are_not_compared_on_a_stream_that_changes_its_order(tmp_path):
    random = np.random.default_rng(0)

    class Shuffled(data.IterableDataset):
        def __iter__(self):
            return (NUMBERED[row] for row in random.permutation(ROWS))

    with pytest.raises(BadInput, match="each model gets the samples in another order"):
        analyze([nn.Linear(1, 2), nn.Linear(1, 2)], Shuffled(), out=tmp_path)


def test_a_loader_that_accelerate_has_prepared_keeps_the_data_sets_order():
    from accelerate.data_loader import prepare_data_loader

    loader = prepare_data_loader(data.DataLoader(NUMBERED, 4, shuffle=True))
    assert rows_of(loader, metadata=FACTS) == ROWS.tolist()


def test_a_wrapper_gets_the_keys_that_its_inner_model_takes():
    class Wrapper(nn.Linear):
        def forward(self, x, **kwargs):
            return self.inner(x, **kwargs)

        def inner(self, x, shift):
            return super().forward(x + shift[:, None])

    samples = [{"x": x, "shift": 100, "index": 0, "label": y} for x, y in NUMBERED]
    np.testing.assert_array_equal(extract(Wrapper(1, 2), samples).activations.ravel(), ROWS + 100)


@pytest.mark.parametrize(("steps", "rows"), [(3, 16), (4, 4), (3, 3), (5, 1)])
@torch.no_grad()
def test_a_layer_that_has_its_steps_first_gives_each_rows_own_mean(steps, rows):
    class Net(Recurrent):
        def forward(self, x):
            return super().forward(x.transpose(0, 1), None)

    model, x = Net(packs=False), torch.randn(rows, steps, 2)
    means = model.rnn(x.transpose(0, 1))[0].mean(0)
    np.testing.assert_allclose(extract(model, x, "rnn").activations, means, atol=1e-6)


def shaded(folder, names):
    """An ImageFolder whose images' red is the place of their folder in `names`, and a model that
    gives that number."""
    from torchvision import datasets, transforms

    for place, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        for at in range(2):
            Image.new("RGB", (2, 2), (place, at, 0)).save(folder / name / f"{at}.png")
    head, places = nn.Linear(3, len(names)), torch.arange(len(names)).float()
    head.weight.data = torch.stack([255 * places, 0 * places, 0 * places], 1)
    head.bias.data = -(places**2) / 2
    model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)
    return model, datasets.ImageFolder(folder, transforms.ToTensor())


def assert_named_after_folders(view):
    assert view.accuracy == 1
    assert [view.classes[at] for at in view.labels] == [n.split("/")[-2] for n in view.objects]


def test_folders_that_are_numbers_keep_the_numbers_that_the_data_set_gave_them(tmp_path):
    model, folder = shaded(tmp_path, sorted(map(str, range(12))))
    assert_named_after_folders(extract(model, folder))
    assert_named_after_folders(extract(model, data.Subset(folder, range(3, 9))))


def test_a_renumbered_class_keeps_its_name(tmp_path):
    model, folder = shaded(tmp_path, ["dog", "cat"])

    class Swapped(type(folder)):
        def __getitem__(self, index):
            image, label = super().__getitem__(index)
            return image, 1 - label

    subclass = Swapped(tmp_path, folder.transform)
    folder.target_transform = lambda label: 1 - label
    for dataset in (folder, subclass):
        assert_named_after_folders(extract(model, dataset))
        assert_named_after_folders(extract(model, dataset, classes=["dog", "cat"]))


def test_a_model_with_names_of_its_own_is_matched_by_name(tmp_path):
    model, folder = shaded(tmp_path / "a", ["dog", "cat"])
    both = folder + shaded(tmp_path / "b", ["dog", "cat"])[1]
    for dataset in (folder, both):
        assert_named_after_folders(extract(model, dataset, classes=["dog", "cat"]))


def test_a_transform_gets_each_image_as_a_data_set_would_open_it(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3  # To be shown upside down.
    files = {
        "deep.png": (Image.new("I;16", (2, 1), 4095), {}, 4095),
        "clear.png": (Image.new("RGBA", (2, 1), (9, 9, 9, 0)), {}, 9),
        "turned.png": (Image.fromarray(np.uint8([[5, 200]])), {"exif": exif}, 5),
    }
    for name, (image, options, _) in files.items():
        image.save(tmp_path / name, **options)

    def first_pixel(image):
        return torch.tensor(np.asarray(image.convert("F")))[None, :, :1]

    view = extract(nn.Sequential(nn.Flatten(), nn.Linear(1, 2)), tmp_path, transform=first_pixel)
    assert view.activations.ravel().tolist() == [files[name][2] for name in view.objects]


def test_a_grey_model_gets_grey_files_as_they_are(tmp_path):
    from torchvision.transforms import ToTensor

    Image.new("L", (1, 1), 51).save(tmp_path / "grey.png")
    model = nn.Sequential(nn.Conv2d(1, 2, 1), nn.Flatten())
    assert extract(model, tmp_path, transform=ToTensor()).activations == pytest.approx(0.2)


def test_a_hugging_face_data_set_brings_its_class_names_and_its_other_columns():
    import datasets

    model, tokenizer = tiny.text_model(), tiny.tokenizer()
    table = {"text": tiny.sentences(6), "label": [2, 0, 1, 0, -1, 1], "genre": [0, 1] * 3}
    raw = datasets.Dataset.from_dict(table | {"stars": [1.5, None, 3, 4, 5, 2]})
    raw = raw.cast_column("label", datasets.ClassLabel(names=["no", "maybe", "yes"]))
    raw = raw.cast_column("genre", datasets.ClassLabel(names=["news", "fiction"]))
    tokens = raw.map(lambda row: tokenizer(row["text"], padding="max_length", max_length=9))
    formatted = tokens.with_format("torch", ["input_ids", "attention_mask", "label"])
    for dataset in (raw, tokens, data.DataLoader(formatted, 4, shuffle=True)):
        view = extract(model, dataset, transform=tokenizer)
        assert (view.classes, view.labels.tolist()) == (("no", "maybe", "yes"), table["label"])
        assert view.columns["genre"].tolist() == ["news", "fiction"] * 3
        np.testing.assert_array_equal(view.columns["stars"], [1.5, np.nan, 3, 4, 5, 2])


class Shifted(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(1, 2)

    def forward(self, x, shift=None):
        return self.fc(x if shift is None else x + 100 * shift[:, None])


class Needy(Shifted):
    def forward(self, x, shift):
        return super().forward(x, shift)


class Deaf(Shifted):
    def forward(self, x, truth=None):
        return self.fc(x)


class Stateful(Shifted):
    def forward(self, x, state=None):
        return self.fc(x if state is None else x + state[:, 0, :])


@pytest.mark.parametrize(
    ("model", "second", "third", "is_input"),
    [
        (Shifted, ROWS % 7, ROWS % 2, True),
        (Deaf, ROWS % 2, ROWS // 20, False),
        (Shifted, ROWS % 2, ROWS, False),
        (Shifted, ROWS % 2, ROWS % 7, False),
        (Stateful, ROWS % 2, ROWS // 20, False),
    ],
)
def test_an_optional_input_is_told_from_the_labels(model, second, third, is_input):
    samples = data.TensorDataset(NUMBERED.tensors[0], torch.tensor(second), torch.tensor(third))
    view = extract(model(), samples)
    np.testing.assert_equal(view.activations.ravel(), ROWS + 100 * second * is_input)
    np.testing.assert_equal(view.labels, ROWS % 2)


def test_two_items_that_may_both_be_the_labels_are_refused():
    with pytest.raises(BadInput, match="item 2 may be the labels or the model's `shift`"):
        extract(Shifted(), data.TensorDataset(*NUMBERED.tensors, torch.tensor(ROWS // 20)))


def test_classes_that_share_only_some_names_are_not_matched_by_their_places():
    samples = data.TensorDataset(NUMBERED.tensors[0], torch.tensor(ROWS % 3))
    samples.classes = ["contradiction", "neutral", "entailment"]
    with pytest.warns(UserWarning, match="contradiction"):
        view = extract(nn.Linear(1, 3), samples, classes=["entails", "neutral", "contradicts"])
    assert view.accuracy is None


def test_labels_are_not_fed_in_the_place_of_an_input_that_follows_them():
    with pytest.raises(BadInput, match="inputs and then the labels"):
        extract(Needy(), data.TensorDataset(*NUMBERED.tensors, torch.tensor(ROWS % 7)))


@pytest.mark.parametrize(
    ("own", "given", "names", "labels"),
    [
        (["malignant", "benign"], ["cancer", "benign"], ("cancer", "benign"), ROWS % 2),
        (["malignant", "benign"], ["benign", "malignant"], ("benign", "malignant"), 1 - ROWS % 2),
        (2, None, ("0", "1"), ROWS % 2),
        (ROWS // 20, None, ("0", "1"), ROWS % 2),
    ],
)
def test_a_data_sets_classes_cost_no_labels(own, given, names, labels):
    (samples := data.TensorDataset(*NUMBERED.tensors)).classes = own
    view = extract(nn.Linear(1, 2), samples, classes=given)
    assert view.classes == names
    np.testing.assert_equal(view.labels, labels)
