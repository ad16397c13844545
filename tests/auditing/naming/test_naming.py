"""`--name-features` and `name_features`, from end to end."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from conceptviews import BadInput, View, learn_features, name_features
from conceptviews.client.progress import progress_bars
from conceptviews.extraction.steps.embedding import fetch_image_text
from conceptviews_shared.messages.status import StepStatus
from tests.support.analyses import analyze, saved
from tests.support.commands import conceptviews
from tests.support.naming import colour_siglip, tinted

pytestmark = pytest.mark.xdist_group("naming")
HOSTILE = "=<img src=x onerror=alert(1)> red"
PHRASES = [HOSTILE, "a ship", "leafy green | deep blue"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (view, images) = tmp_path_factory.mktemp("naming"), tinted()
    view.save(folder / "tinted.npz")
    saved(folder / "images.npz", {"x": images})
    (folder / "words.txt").write_text("\n".join(PHRASES))
    return folder


@pytest.fixture(scope="module")
def siglip(folder):
    return colour_siglip(folder / "siglip")


@pytest.fixture(scope="module")
def flags(folder, siglip):
    inputs = "--view", folder / "tinted.npz", "--data", folder / "images.npz"
    return *inputs, "--vocabulary", folder / "words.txt", "--naming-model", siglip


@pytest.fixture(scope="module")
def named(folder, flags):
    return analyze(folder / "out", *flags)["models"][0]


def firsts(suggestions):
    return {id: names[0]["name"] for id, names in suggestions.items()}


def test_slices_neurons_and_classes_get_the_names_of_their_colours(named):
    names = named["names"]
    assert firsts(names["slices"]) == {"s1": HOSTILE}
    assert firsts(names["neurons"]) == {"n0": HOSTILE, "n1": "leafy green", "n2": "deep blue"}
    assert firsts(names["classes"]) == {"leaf": "leafy green", "wave": "deep blue"}


def test_the_table_of_features_has_each_one_with_its_first_name(named, folder):
    table = pd.read_csv(folder / "out/tinted/features.csv", index_col="feature")
    assert len(table) >= named["features"]["features"]
    listed = table[table.slices.isna()].name.dropna().str.removeprefix("'")
    assert listed.to_dict() == firsts(named["names"]["features"]) != {}
    assert table.score.isna().equals(table.name.isna())
    assert not table.name.str.startswith("=").any()


def test_the_model_labelled_table_feeds_the_rules_and_can_be_given_back(named, folder):
    table = pd.read_csv(path := folder / "out/tinted/model-labelled-knowledge.csv", index_col=0)
    assert table.loc[["leaf", "wave"], "leafy green"].tolist() == ["yes", "no"]
    assert [(each["name"], each["classes"]) for each in named["knowledge"]] == [(path.name, 2)]
    assert (folder / "out/tinted/feature_rules.csv").exists()

    again = analyze(folder / "again", "--view", folder / "tinted.npz", "--knowledge", path)
    assert again["models"][0]["knowledge"] == named["knowledge"]
    assert again["models"][0]["names"] is None


def test_the_report_shows_names_as_text_beside_what_they_name(named, folder, open_report):
    page = open_report(folder / "out/report.html")
    assert HOSTILE in page.locator("#m0-s1 .suggested").text_content()
    assert HOSTILE in "".join(page.locator(".finding").all_text_contents())
    assert "deep blue" in page.locator("[data-neurons] tr", has_text="n2").first.text_content()
    assert "model-labelled" in page.locator("#m0-rules").text_content()


def test_the_function_gives_what_the_command_does(named, siglip):
    naming = name_features(*tinted(), vocabulary=PHRASES, model=siglip)
    for kind in ("slices", "features", "neurons"):
        assert firsts(naming.names.model_dump()[kind]) == firsts(named["names"][kind])
    assert naming.knowledge.loc["wave", "deep blue"] == "yes"


def test_bfloat16_is_used_only_when_asked_for_and_gives_the_same_names(named, folder, flags):
    full, half = (
        analyze(folder / precision, *flags, "--precision", precision)["models"][0]["names"]
        for precision in ("float32", "bfloat16")
    )
    assert named["names"] == full != half
    assert firsts(half["neurons"]) == firsts(full["neurons"])


def test_any_group_can_be_named_from_the_built_in_vocabulary(siglip):
    view, images = tinted()
    groups = {"old": view.metadata.camera == "old", "some": np.arange(100), "none": []}
    slices = name_features(view, images, groups=groups, model=siglip).names.slices
    assert {id: names[0].name for id, names in slices.items()} == {"old": "something red"}


def test_an_image_that_cannot_be_read_is_passed_over(siglip, tmp_path):
    view, images = tinted(100)
    files = [f"{row:03}.png" for row in range(100)]
    for file, image in zip(files, images, strict=True):
        Image.fromarray(image).save(tmp_path / file)
    (tmp_path / files[5]).write_bytes(b"broken")
    view = view.replace(objects=tuple(files)).take(np.arange(100)[::-1])
    names = name_features(view, tmp_path, vocabulary=PHRASES, model=siglip).names
    assert (names.objects, names.neurons["n2"][0].name) == (99, "deep blue")


def test_a_model_of_another_kind_is_refused(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "vit"}))
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(BadInput, match="need a SigLIP or CLIP model, and its kind is vit"):
        name_features(*tinted(40), model=tmp_path)


def test_texts_are_named_by_their_words_with_no_second_model(tmp_path):
    random, labels = np.random.default_rng(0), np.arange(400) % 2
    signed = np.arange(400) % 10 < 2
    texts = [
        " ".join([["dull", "fine"][label], *random.choice(list("abcdefgh"), 3), "acme" * sign])
        for label, sign in zip(labels, signed.tolist(), strict=True)
    ]
    activations = np.c_[labels, signed, np.zeros((400, 78))] + random.normal(0, 0.1, (400, 80))
    View(activations, [[1, 2, *[0.02] * 78]], [-0.5], labels=labels).save(tmp_path / "view.npz")
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "texts.csv", index=False)
    inputs = "--view", tmp_path / "view.npz", "--data", tmp_path / "texts.csv"

    names = analyze(tmp_path / "out", *inputs, "--name-features")["models"][0]["names"]
    assert names["source"] == "words"
    assert firsts(names["slices"])["s1"] == "acme"
    assert firsts(names["neurons"]) == {"n0": "fine", "n1": "acme"}
    assert len(names["neurons"]["n0"]) == 1


def test_without_the_images_nothing_is_downloaded_and_a_warning_says_why(folder):
    asked = "--view", folder / "tinted.npz", "--name-features", "--out", folder / "bare"
    ran = conceptviews("analyze", *asked)
    assert "Nothing was named, since that needs the images or texts" in ran.stderr
    assert "downloading" not in ran.stderr


def test_a_download_is_announced_once_and_before_it_starts(capsys):
    step = StepStatus(key="k", service="extraction", label=fetch_image_text.title)
    with progress_bars(shown=True) as watch:
        watch([step])
        assert "downloading it (SigLIP has 0.8 GB)" in capsys.readouterr().err
        watch([step.model_copy(update={"state": "running"})])
        assert capsys.readouterr().err == ""


def test_features_masks_and_texts_are_named_in_the_forms_that_users_hold():
    random = np.random.default_rng(0)
    topics = random.integers(4, size=400)
    texts = pd.Series(np.array(["rain", "goal", "vote", "bank"])[topics], range(1000, 1400))
    rows = np.eye(8)[topics] * 5 + random.normal(size=(400, 8))
    view = View(rows, np.eye(8)[:2], objects=texts.index)
    mask = (topics == 3).astype(int)
    names = name_features(view, texts.sort_values(), groups={"g": mask}).names
    assert (names.neurons["n2"][0].name, names.slices["g"][0].name) == ("vote", "bank")
    features = learn_features(view)
    named = name_features(features, texts).names.features
    assert named
    for id, (first, *_) in named.items():
        active = features.activations[:, features.features.index(id)] > 0
        assert texts[active].mode()[0] == first.name
