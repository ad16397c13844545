"""Every kind of model and loader in the docs gives the scores that its own library gives.

Each case returns the arguments of `extract`, and the logits of a plain loop, one input at a time.
"""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from conceptviews import extract
from tests.support import tiny_models as tiny

pytestmark = [
    pytest.mark.xdist_group("pytorch"),
    pytest.mark.filterwarnings("ignore:The model has no linear head", "ignore:No names were found"),
    pytest.mark.filterwarnings("error:The model's answer", "error:The inputs change"),
]
X = np.random.default_rng(0).normal(size=(7, 3, 8, 8)).astype(np.float32)
Y = np.arange(len(X)) % 3
TEXTS, SECONDS = tiny.sentences(7), tiny.sentences(7, seed=1)
CASES = {}


def case(function=None, **variants):
    def register(function):
        for name, arguments in (variants or {"": ()}).items():
            CASES[f"{function.__name__} {name}".strip()] = function, arguments

    return register(function) if function else register


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Smooth, of several shapes and modes, so that any other crop or scale shows."""
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for at, (mode, size) in enumerate([("RGB", (60, 40)), ("RGB", (30, 70)), ("L", (50, 50))]):
        coarse = Image.fromarray(random.integers(256, size=(3, 3, 3), dtype=np.uint8))
        coarse.resize(size, Image.Resampling.BICUBIC).convert(mode).save(folder / f"{at}.png")
    return folder


@pytest.mark.parametrize("name", CASES)
def test_our_scores_are_the_librarys_own(name, photos, tmp_path, monkeypatch):
    import torch

    torch.manual_seed(0)
    images = [Image.open(file).convert("RGB") for file in sorted(photos.iterdir())]
    given = SimpleNamespace(folder=tmp_path, photos=photos, images=images, patch=monkeypatch)
    function, arguments = CASES[name]
    with torch.no_grad():
        (model, data, *options), expected = function(given, *arguments)
    expected = np.concatenate([np.asarray(each) for each in expected])

    view = extract(model, data, progress=False, **options[0] if options else {})

    spread = np.ptp(expected, axis=0).max()
    assert spread > 1e-4 * np.abs(expected).max()
    np.testing.assert_allclose(view.logits, expected, atol=2e-3 * spread)


def convnet(lazy=False):
    from torch import nn

    first = nn.LazyConv2d(4, 3) if lazy else nn.Conv2d(3, 4, 3)
    norm, head = (nn.LazyBatchNorm2d(), nn.LazyLinear(3)) if lazy else (nn.Tanh(), nn.Linear(16, 3))
    return nn.Sequential(first, norm, nn.AdaptiveAvgPool2d(2), nn.Flatten(), head).eval()


def on_arrays(model):
    import torch

    return [model(torch.tensor(x[None])) for x in X]


def on_texts(model, tokenizer, *columns, **fit):
    rows = zip(*columns or [TEXTS], strict=True)
    return [model(**tokenizer(*row, return_tensors="pt", **fit)).logits for row in rows]


@case(
    tensors=[lambda data, x, y: (x, y)],
    dataset=[lambda data, x, y: data.TensorDataset(x, y)],
    dicts=[lambda data, x, y: [{"image": a, "label": b} for a, b in zip(x, y, strict=True)]],
    shuffled=[
        lambda data, x, y: data.DataLoader(data.TensorDataset(x, y), 3, True, drop_last=True)
    ],
    workers=[lambda data, x, y: data.DataLoader(data.TensorDataset(x, y), 2, num_workers=1)],
    weighted=[
        lambda data, x, y: data.DataLoader(
            data.TensorDataset(x, y), 2, sampler=data.WeightedRandomSampler(y + 1, 3)
        )
    ],
    batch_sampler=[
        lambda data, x, y: data.DataLoader(
            data.TensorDataset(x, y), None, sampler=data.BatchSampler(range(len(x)), 3, False)
        )
    ],
    generator=[lambda data, x, y: zip(x.split(3), y.split(3), strict=True)],
)
def module_on(given, form):
    import torch

    data = form(torch.utils.data, torch.tensor(X), torch.tensor(Y))
    return (model := convnet(), data), on_arrays(model)


@case(folder=[False], image_folder=[True])
def module_and_transform_on(given, as_dataset):
    from torchvision import datasets, transforms

    model, prepare = (
        convnet(),
        transforms.Compose([transforms.Resize((8, 8)), transforms.ToTensor()]),
    )
    (given.folder / "class").symlink_to(given.photos)
    data = datasets.ImageFolder(given.folder) if as_dataset else given.photos
    return (model, data, {"transform": prepare}), [model(prepare(x)[None]) for x in given.images]


@case(in_memory=[False], function_with_checkpoint=[True])
def lazy_layers(given, by_function):
    import torch

    expected = on_arrays(trained := convnet(lazy=True))
    if not by_function:
        (model := convnet(lazy=True)).load_state_dict(trained.state_dict())
        return (model, X), expected
    torch.save(trained.state_dict(), file := given.folder / "weights.pt")
    given.patch.setitem(sys.modules, "nets", SimpleNamespace(build=lambda: convnet(lazy=True)))
    return ("nets:build", X, {"weights": file, "trust": True}), expected


@case
def exported_program(given):
    import torch

    program = torch.export.export(model := convnet(), (torch.tensor(X[:2]),))
    torch.export.save(program, file := given.folder / "model.pt2")
    return (file, X, {"trust": True}), on_arrays(model)


@case(folder=[False], checkpoint_with_moving_average=[True])
def timm_model(given, checkpoint):
    import timm
    import torch

    model, other = (timm.create_model("test_efficientnet", num_classes=3).eval() for _ in range(2))
    if checkpoint:
        weights = {"state_dict": other.state_dict(), "state_dict_ema": model.state_dict()}
        torch.save(weights, file := given.folder / "last.pth.tar")
        model = timm.create_model("test_efficientnet", num_classes=3, checkpoint_path=file).eval()
        arguments = "timm:test_efficientnet", given.photos, {"weights": file}
    else:
        timm.models._hub.save_for_hf(model, given.folder, safe_serialization=True)
        arguments = given.folder, given.photos
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return arguments, [model(prepare(x)[None]) for x in given.images]


@case
def torchvision_checkpoint(given):
    import torch
    from torchvision import models

    model, prepare = models.resnet18(num_classes=3), models.ResNet18_Weights.DEFAULT.transforms()
    torch.save(model.eval().state_dict(), file := given.folder / "weights.pt")
    expected = [model(prepare(x)[None]) for x in given.images]
    return ("torchvision:resnet18", given.photos, {"weights": file}), expected


PROCESSORS = {
    "stretching": ["ViT", {"size": {"height": 16, "width": 24}}],
    "cropping": ["ConvNext", {"size": {"shortest_edge": 28}, "crop_pct": 0.875}],
    "convnext_at_384": ["ConvNext", {"size": {"shortest_edge": 384}}],
    "include_top": ["EfficientNet", {"size": {"height": 16, "width": 16}, "include_top": True}],
}


def processor_of(kind, settings):
    import transformers as hf

    return getattr(hf, f"{kind}ImageProcessor")(**settings)


@case(**PROCESSORS, only_cropping=["DeiT", {"do_resize": False, "crop_size": 24}])
def transformers_folder_with_processor(given, kind, settings):
    import transformers as hf

    config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1], num_labels=3)
    model, processor = hf.ResNetForImageClassification(config).eval(), processor_of(kind, settings)
    expected = [model(**processor(x, return_tensors="pt")).logits for x in given.images]
    return (tiny.saved(given.folder, model, processor), given.photos), expected


@case(**PROCESSORS, bare_file=[None, None])
def onnx_export(given, kind, settings):
    import onnxruntime
    import torch
    from torch import nn

    model = nn.Sequential(nn.Conv2d(3, 3, 3), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    free = {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": [0, 2, 3]}}
    file = given.folder / "model.onnx"
    torch.onnx.export(model.append(nn.Linear(3, 3)), torch.tensor(X), file, **free)
    session = onnxruntime.InferenceSession(file)
    if not kind:
        return (file, X), [session.run(None, {"x": x[None]})[0] for x in X]
    (processor := processor_of(kind, settings)).save_pretrained(given.folder)
    inputs = (processor(x, return_tensors="pt").pixel_values.numpy() for x in given.images)
    return (given.folder, given.photos), [session.run(None, {"x": x})[0] for x in inputs]


@case(
    bert=["bert", {}, {}],
    bert_padded_on_the_left=["bert", {}, {"padding_side": "left"}],
    fnet_without_a_mask=["fnet", {}, {"inputs": ["input_ids"]}],
    gpt2_padded_on_the_left=["gpt2", {}, {"padding_side": "left"}],
    gpt2_without_padding=["gpt2", {"pad_token_id": None}, {"pad_token": None}],
    gpt2_with_another_padding_token=["gpt2", {"pad_token_id": 3}, {}],
)
def transformers_folder_of(given, kind, config, tokens):
    model, tokenizer = tiny.text_model(kind, **config), tiny.tokenizer(**tokens)
    return (tiny.saved(given.folder, model, tokenizer), TEXTS), on_texts(model, tokenizer)


@case
def roberta_on_long_texts(given):
    model, tokenizer, texts = tiny.text_model("roberta"), tiny.tokenizer(), tiny.sentences(7, 0, 40)
    expected = on_texts(model, tokenizer, texts, truncation=True, max_length=18)
    return (model, texts, {"transform": tokenizer}), expected


@case(table=[False], datasets=[True])
def sentence_pairs_in(given, as_dataset):
    import datasets
    import pandas as pd

    model, tokenizer = tiny.text_model(), tiny.tokenizer()
    table = pd.DataFrame({"left": TEXTS, "right": SECONDS, "label": Y})
    data = datasets.Dataset.from_pandas(table) if as_dataset else table
    options = {"transform": tokenizer, "columns": {"text": ["left", "right"]}}
    return (model, data, options), on_texts(model, tokenizer, TEXTS, SECONDS)


@case(
    bert=["bert", {}, {}],
    gpt2_padded_on_the_left=["gpt2", {}, {"padding_side": "left"}],
    gpt2_without_padding=["gpt2", {"pad_token_id": None}, {"pad_token": None}],
)
def tokens_of_unequal_lengths_for(given, kind, config, tokens):
    model, tokenizer = tiny.text_model(kind, **config), tiny.tokenizer(**tokens)
    samples = [dict(tokenizer(text)) for text in TEXTS]
    return (tiny.saved(given.folder, model, tokenizer), samples), on_texts(model, tokenizer)


@case
def sentence_pairs_in_a_list(given):
    model, tokenizer = tiny.text_model(), tiny.tokenizer()
    data = (list(zip(TEXTS, SECONDS, strict=True)), Y)
    return (model, data, {"transform": tokenizer}), on_texts(model, tokenizer, TEXTS, SECONDS)


@case
def lora_in_memory_on_pairs(given):
    model, tokenizer = tiny.with_lora(tiny.text_model()), tiny.tokenizer()
    batch = tokenizer(TEXTS, SECONDS, padding=True, return_tensors="pt")
    return (model, batch), on_texts(model, tokenizer, TEXTS, SECONDS)


@case
def lora_beside_the_weights(given):
    import transformers as hf

    tiny.saved(given.folder, base := tiny.text_model(), tokenizer := tiny.tokenizer())
    without = on_texts(base, tokenizer)
    tiny.with_lora(base).save_pretrained(given.folder)
    adapter = json.loads((given.folder / "adapter_config.json").read_text())
    expected = on_texts(
        hf.AutoModelForSequenceClassification.from_pretrained(given.folder), tokenizer
    )
    assert (adapter["peft_type"], np.allclose(without, expected, atol=1e-2)) == ("LORA", False)
    return (given.folder, TEXTS), expected


@case(in_memory=[None], keras_file=["m.keras"], hdf5=["m.h5"], saved_model=["m"], tf_data=["data"])
def keras_model(given, form):
    import keras
    import tensorflow as tf

    layers = keras.layers.Flatten(), keras.layers.Dense(4, "tanh"), keras.layers.Dense(3)
    model = keras.Sequential([keras.Input(X.shape[1:]), *layers])
    expected = [model(x[None]) for x in X]
    if form in (None, "data"):
        return (model, tf.data.Dataset.from_tensor_slices((X, Y)).batch(3) if form else X), expected
    (model.export if form == "m" else model.save)(file := str(given.folder / form))
    return (file, X), expected
