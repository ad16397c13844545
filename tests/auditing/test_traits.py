"""Conditions on texts and images, and the features of an encoder."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

from conceptviews import BadInput, View, analyze, audit, extract
from conceptviews_shared.texts.related import similar_words, word_forms
from tests.support import tiny_models

ROWS = 400
LABELS = np.arange(ROWS) % 2
GROUP = np.arange(ROWS) % 5 == 0
NOUNS = "river stone garden window teacher market bottle pencil doctor engine".split()  # noqa: SIM905


def failing(group=GROUP, **parts):
    wrong = np.random.default_rng(0).random(len(group)) < np.where(group, 0.8, 0.04)
    return View(predictions=LABELS[: len(group)] ^ wrong, labels=LABELS[: len(group)], **parts)


def texts_with(*additions, others=("",)):
    random = np.random.default_rng(1)
    return [
        " ".join(
            [
                *random.choice(NOUNS, random.integers(3, 12)),
                random.choice(additions if inside else others),
            ]
        )
        for inside in GROUP
    ]


@pytest.mark.parametrize(
    ("additions", "condition"),
    [
        (("not", "never", "isn't", "don\u2019t"), "text has a negation"),
        (('"it is"', "“so”", "«it»", "'so it is'"), "text has a quotation"),
        (
            ("w1ndow", "s t o n e", "sooo", "graden", "teachr", "makret", "rivr", "docotr"),
            "text has odd spelling",
        ),
        (("woman", "women", "women"), "text has “women” or “woman”"),
        (("WOW", "STOP", "HELP", "NOW"), "text has a word in capitals"),
    ],
)
def test_a_slice_is_named_by_what_its_texts_have_in_common(additions, condition):
    texts = texts_with(*additions, others=("", "it's the boys' and the girls'"))
    first = audit(failing(), texts=texts).slices[0]
    assert (first.conditions, first.members) == ([condition], np.flatnonzero(GROUP).tolist())


def test_long_texts_are_named_by_their_length_and_not_by_a_word():
    texts = [
        text + " and so on" * 12 * int(inside)
        for text, inside in zip(texts_with(""), GROUP, strict=True)
    ]
    [found] = audit(failing(), texts=texts).slices
    bound = int(found.conditions[0].removeprefix("text is long (≥ ").removesuffix(" characters)"))
    assert found.members == [row for row, text in enumerate(texts) if len(text) >= bound]


@pytest.mark.parametrize("addition", ["of", "x", "it's", "in a"])
def test_no_slice_is_named_by_a_stop_word_or_a_stray_letter(addition):
    found = audit(failing(), texts=texts_with(addition)).slices
    assert not [text for each in found for text in each.conditions if "“" in text]


def test_the_forms_of_a_word_belong_together_and_look_alikes_do_not():
    sets = ["hate hated hates hating", "hat hats", "city cities", "stop stopped", "box boxes"]
    words = " ".join([*sets, "real really bed be car care"]).split()
    assert [" ".join(each) for each in word_forms(words)] == sets


def test_words_with_similar_vectors_describe_a_slice_together(tmp_path):
    words = ["lady", "female", *NOUNS]
    vectors = np.eye(len(words))
    vectors[1] += 2 * vectors[0]
    related = tuple(similar_words(words, vectors))
    assert related == (("lady", "female"),)
    view = failing(texts=texts_with("lady", "lady", "female")).replace(related_words=related)
    view.save(tmp_path / "view.npz")
    first = audit(View.load(tmp_path / "view.npz")).slices[0]
    assert first.conditions == ["text has “lady” or “female”"]


CHANGES = {
    "dark": lambda image: image.point(lambda value: value // 3),
    "blurry": lambda image: image.filter(ImageFilter.GaussianBlur(1)),
    "greyish": lambda image: image.convert("L").convert("RGB"),
    "small": lambda image: image.crop((0, 0, 20, 20)),
}


def image_folder(folder, change, count=150):
    """Images whose brightness, contrast and colour vary, of which `GROUP` is changed."""
    random, names = np.random.default_rng(2), [f"{at % 2}/{at:03}.png" for at in range(count)]
    for name, inside in zip(names, GROUP, strict=False):
        pixels = random.uniform(110, 170, 3) + random.uniform(5, 80) * random.uniform(
            -1, 1, (32, 32, 3)
        )
        image = Image.fromarray(pixels.astype(np.uint8))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (change(image) if inside else image).save(folder / name)
    return names


def audited(**fields):
    from conceptviews.client.running import run_job
    from conceptviews.registry import parse_job

    return run_job(parse_job({"kind": "audit", **fields}), progress=False)


@pytest.mark.parametrize("word", CHANGES)
def test_a_view_with_its_images_gets_slices_on_how_they_look(tmp_path, word):
    names = image_folder(tmp_path / "images", CHANGES[word])
    failing(GROUP[:150], objects=names, name="m").save(tmp_path / "m.npz")
    files = audited(views=[tmp_path / "m.npz"], data=tmp_path / "images")
    (tmp_path / "saved.npz").write_bytes(files.read("m/view.npz"))
    first = audit(View.load(tmp_path / "saved.npz")).slices[0]
    assert first.conditions[0].startswith(f"image is {word} (")
    assert first.members == np.flatnonzero(GROUP[:150]).tolist()
    assert files.result()["models"][0]["slices"][0]["conditions"] == first.conditions


def test_extraction_measures_each_image_and_passes_over_unreadable_ones(tmp_path):
    torch = pytest.importorskip("torch")
    names = sorted(image_folder(tmp_path, CHANGES["dark"], 12))
    (tmp_path / names.pop(1)).write_bytes(b"damaged")
    layers = torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 2)
    with pytest.warns(UserWarning, match="unreadable|same class|collapsed|predict"):
        view = extract(
            torch.nn.Sequential(*layers), tmp_path, preprocessing={"size": 8, "pixel_range": (0, 1)}
        )
    means = [np.mean(Image.open(tmp_path / name).convert("L")) / 2.55 for name in names]
    assert view.appearance["brightness"] == pytest.approx(means, abs=0.1)


def test_an_encoder_gives_the_features_and_the_predictions_stay(tmp_path):
    torch = pytest.importorskip("torch")
    encoder, tokenizer = tiny_models.text_model().bert, tiny_models.tokenizer()
    folder = tiny_models.saved(tmp_path / "encoder", encoder, tokenizer)
    given, texts = failing(GROUP[:40]), tiny_models.sentences(40)
    table = pd.DataFrame({"text": texts, "label": given.labels, "prediction": given.predictions})
    done = analyze(predictions=table, embedding_model=folder, out=tmp_path / "out", progress=False)
    view = View.load(next((tmp_path / "out").glob("*/view.npz")))
    with torch.no_grad():
        mean = encoder(**tokenizer(texts[7], return_tensors="pt")).last_hidden_state[0].mean(0)
    assert view.activations[7] == pytest.approx((mean / mean.norm()).numpy(), abs=1e-5)
    assert view.predictions.tolist() == given.predictions.tolist()
    assert done.result["models"][0]["extraction"]["encoder"] == "encoder"


def test_embedding_is_refused_before_any_download_without_texts_or_images():
    with pytest.raises(BadInput, match="no texts or images to embed"):
        analyze(view=failing(), embed=True, progress=False)
