"""`hf:` models and their folders, against timm and Transformers used as their manuals say."""

import hashlib
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

import conceptviews
from conceptviews.extraction.models import hub
from conceptviews_shared.errors import BadInput, JobFailed
from tests.support import tiny_models as tiny
from tests.support.extraction import extract

pytestmark = pytest.mark.xdist_group("pytorch")
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def some_of_imagenet(reference, folder, every):
    with zipfile.ZipFile(reference / "imagenet-1000.zip") as whole:
        whole.extractall(folder, sorted(n for n in whole.namelist() if n.endswith(".jpg"))[::every])
    return folder / "imagenet-1000"


@pytest.mark.parametrize(("name", "every"), [("resnet18", 50), ("resnet50", 250)])
def test_a_timm_resnet_gives_the_view_that_was_recorded_for_it(reference, tmp_path, name, every):
    expected = np.load(reference / "views" / f"{name}.npz")
    result = extract(f"hf:timm/{name}.a1_in1k", some_of_imagenet(reference, tmp_path, every))
    np.testing.assert_allclose(result.view.activations, expected["activations"][::every], atol=1e-3)
    np.testing.assert_array_equal(result.view.weights, expected["weights"])
    np.testing.assert_array_equal(result.view.labels, expected["labels"][::every])
    assert result.view.classes == tuple(expected["classes"])
    assert (result.summary.preprocessing.crop, result.summary.labels.method) == (0.95, "id")
    assert result.summary.model.startswith(f"hf:timm/{name}.a1_in1k@")


def test_a_head_that_was_trained_through_keras_hub_gets_the_same_features(reference, tmp_path):
    import keras

    head = keras.Sequential([keras.Input((512,)), keras.layers.Dense(2)])
    head.save(file := tmp_path / "head.keras")
    backbone = {"source": {"model": "hf:timm/resnet18.a1_in1k"}, "layer": "predictions"}
    with zipfile.ZipFile(file, "a") as archive:
        card = {"format": 1, "classes": ["a", "b"], "backbone": backbone}
        archive.writestr("conceptviews.json", json.dumps(card))

    view = extract(file, some_of_imagenet(reference, tmp_path, 500)).view

    features = np.load(reference / "views" / "resnet18.npz")["activations"][::500]
    np.testing.assert_allclose(view.logits, head(features), atol=1e-3)


@pytest.mark.parametrize("repository", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_an_image_model_of_transformers_gives_its_own_logits(reference, tmp_path, repository):
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    folder = some_of_imagenet(reference, tmp_path, 500)
    view = conceptviews.extract(f"hf:{repository}", folder)
    images = [Image.open(folder / name).convert("RGB") for name in view.objects]
    inputs = AutoImageProcessor.from_pretrained(repository)(images, return_tensors="pt")
    model = AutoModelForImageClassification.from_pretrained(repository).requires_grad_(False)
    np.testing.assert_allclose(view.logits, model(**inputs).logits, atol=1e-4)
    assert view.labels.tolist() == [0, 500]


def test_the_sst2_model_gives_the_pipelines_scores_however_texts_are_batched(reference, tmp_path):
    from transformers import pipeline

    lines = (reference / "texts" / "sst2" / "test.tsv").read_text("utf-8").splitlines()[:20]
    texts = [line.split("\t")[0] for line in lines]
    (table := tmp_path / "reviews.tsv").write_text("\n".join(["text\tlabel", *lines]), "utf-8")
    classify = pipeline("text-classification", SST2)
    answers = classify(texts)

    view = extract(f"hf:{SST2}", table).view

    assert [view.classes[each] for each in view.predictions] == [a["label"] for a in answers]
    sureness = 1 / (1 + np.exp(-np.abs(np.diff(view.logits)[:, 0])))
    np.testing.assert_allclose(sureness, [each["score"] for each in answers], atol=1e-5)
    assert view.accuracy >= 0.8
    at = "distilbert.transformer.layer.2"
    inner = conceptviews.extract(classify.model, texts[:4], at).activations
    alone = classify.model(
        **classify.tokenizer(texts[0], return_tensors="pt"), output_hidden_states=True
    )
    np.testing.assert_allclose(inner[0], alone.hidden_states[3][0].mean(0).detach(), atol=1e-5)
    batch = classify.tokenizer(texts[:4], padding=True, return_tensors="pt")
    np.testing.assert_allclose(
        conceptviews.extract(classify.model, batch, at).activations, inner, atol=1e-5
    )


@pytest.fixture
def tiny_vit(tmp_path):
    import transformers as hf

    hf.set_seed(0)
    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    model = hf.ViTForImageClassification(
        hf.ViTConfig(image_size=16, patch_size=8, num_labels=3, **sizes)
    )
    model.save_pretrained(tmp_path / "vit", max_shard_size=4000)
    hf.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(tmp_path / "vit")
    return model.eval().requires_grad_(False), tmp_path / "vit"


def test_a_sharded_folder_takes_the_released_layer_name_flags_and_arrays(tiny_vit, reference):
    import torch

    model, folder = tiny_vit
    assert len(list(folder.glob("*.safetensors"))) > 1
    x = np.random.default_rng(0).normal(size=(4, 16, 16, 3)).astype(np.float32)
    logits = conceptviews.extract(folder, x, layer="predictions").logits
    np.testing.assert_allclose(logits, model(torch.tensor(x).permute(0, 3, 1, 2)).logits, atol=1e-5)
    images = reference / "models" / "cifar10-sample" / "cat"
    own, same, other = (
        extract(folder, images, **flags) for flags in ({}, {"mean": 0.5}, {"mean": 0})
    )
    near, far = (np.abs(e.view.activations - own.view.activations).max() for e in (same, other))
    assert near < far / 20
    assert (other.summary.preprocessing.mean, other.summary.preprocessing.std) == ((0,), (0.5,) * 3)


def test_a_folder_names_nothing_outside_itself_and_lacks_no_weights(tiny_vit, tmp_path):
    _, folder = tiny_vit
    x, config = np.zeros((2, 3, 16, 16)), json.loads((folder / "config.json").read_text())
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    hostile = {
        "auto_map": {"AutoConfig": "own.Config"},
        "transformers_weights": "../absent.safetensors",
    }
    (folder / "config.json").write_text(json.dumps(config | hostile))
    assert len(conceptviews.extract(folder, x)) == 2
    assert not (tmp_path / "ran").exists()
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(BadInput, match="its weights lack"):
        conceptviews.extract(folder, x)
    next(folder.glob("*.safetensors")).unlink()
    with pytest.raises(BadInput, match="a part of its weights is missing"):
        conceptviews.extract(folder, x)


class Hub(BaseHTTPRequestHandler):
    """One repository, on the wire as Hugging Face serves it."""

    def do_HEAD(self):
        state, (*_, revision, file) = self.server, self.path.split("/")
        state.asked.append(file)
        commit = state.main if revision == "main" else revision
        content = state.commits[commit].get(file)
        self.send_response(state.status or (404 if content is None else 200))
        if content is None and not (state.status or state.mirror):
            self.send_header("X-Error-Code", "EntryNotFound")
        etag = hashlib.sha256(content or b"").hexdigest()
        headers = {"X-Repo-Commit": commit, "ETag": etag, "Retry-After": 0}
        for header, value in (headers | {"Content-Length": len(content or b"")}).items():
            self.send_header(header, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content or b"")

    do_GET = do_HEAD

    def log_message(self, *arguments):
        pass


@pytest.fixture
def own_hub(tmp_path, monkeypatch):
    from huggingface_hub import constants

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        vars(server).update(asked=[], commits={}, main="a" * 40, status=None, mirror=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda seconds: None)
        yield server
        server.shutdown()


def test_a_new_revision_is_extracted_anew_and_an_old_one_comes_from_the_cache(
    own_hub, tiny_vit, tmp_path
):
    model, folder = tiny_vit
    for commit in "ab":
        model.classifier.bias += 1
        model.save_pretrained(folder)
        own_hub.commits[commit * 40] = {each.name: each.read_bytes() for each in folder.iterdir()}
    np.savez(data := tmp_path / "x.npz", x=np.ones((2, 3, 16, 16)))

    first = extract("hf:me/vit", data)
    assert extract("hf:me/vit", data).steps_run == ["pin_revision"]
    own_hub.main = "b" * 40
    second, pinned = extract("hf:me/vit", data), extract(f"hf:me/vit@{'a' * 40}", data)

    np.testing.assert_allclose(second.view.bias, first.view.bias + 1)
    assert (pinned.extracted.view, second.summary.model) == (
        first.extracted.view,
        f"hf:me/vit@{'b' * 40}",
    )


def test_a_model_comes_from_a_mirror_and_then_needs_no_hub(own_hub, tiny_vit, monkeypatch):
    own_hub.commits[own_hub.main] = {each.name: each.read_bytes() for each in tiny_vit[1].iterdir()}
    own_hub.mirror, x = True, np.ones((2, 3, 16, 16))
    online = conceptviews.extract("hf:me/vit", x)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    own_hub.asked.clear()
    np.testing.assert_array_equal(conceptviews.extract("hf:me/vit", x).logits, online.logits)
    assert own_hub.asked == []


def test_what_is_no_classifier_is_refused_before_its_weights_are_asked_for(own_hub):
    own_hub.commits[own_hub.main] = {"config.json": b'{"architectures": ["SiglipModel"]}'}
    with pytest.raises(BadInput, match=r"no classifier .*SiglipModel"):
        conceptviews.extract("hf:me/siglip", np.ones((2, 3)))
    assert set(own_hub.asked) == {"config.json"}


@pytest.mark.parametrize(
    ("status", "error"),
    [(503, JobFailed), (429, JobFailed), (401, BadInput), (403, BadInput)],
)
def test_an_outage_is_a_fault_to_retry_and_a_refusal_is_bad_input(own_hub, status, error):
    own_hub.commits[own_hub.main], own_hub.status = {}, status
    cause = "cannot be reached" if error is JobFailed else "has no such model"
    with pytest.raises(error, match=f"hf:me/vit: Hugging Face {cause}"):
        hub.pinned("hf:me/vit")


def test_a_regression_model_is_refused(tmp_path):
    model, tokenizer, cause = (
        tiny.text_model(problem_type="regression"),
        tiny.tokenizer(),
        "regress",
    )
    with pytest.raises(BadInput, match=cause):
        conceptviews.extract(tiny.saved(tmp_path, model, tokenizer), ["a dog"])
    for data in (["a dog"], tokenizer(["a dog"], return_tensors="pt")):
        with pytest.raises(BadInput, match=cause):
            conceptviews.extract(model, data, transform=tokenizer)


def test_a_folder_that_its_library_would_complete_by_guessing_is_refused(tmp_path):
    import transformers as hf

    def refused(model, cause):
        with pytest.raises(BadInput, match=cause):
            conceptviews.extract(model, ["a dog"])

    folder = tiny.saved(tmp_path / "bert", model := tiny.text_model())
    refused(folder, "its tokenizer is missing")
    refused(hf.AutoModelForSequenceClassification.from_pretrained(folder), "tokenizer is missing")
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    refused(folder, "its tokenizer is missing")
    config = json.loads((folder / "config.json").read_text())
    quantised = {"quantization_config": {"quant_method": "bitsandbytes", "load_in_8bit": True}}
    (folder / "config.json").write_text(json.dumps(config | quantised))
    refused(folder, "its weights are quantised")
    refused(tiny.saved(tmp_path / "lora", tiny.with_lora(model)), "adapter without its base model")
    deeper = tiny.saved(tmp_path / "lora", tiny.text_model(), tiny.tokenizer()) / "config.json"
    deeper.write_text(json.dumps(config | {"num_hidden_layers": 2}))
    refused(deeper.parent, "its weights lack bert.encoder.layer.1")


def test_a_tokenizer_from_the_hub_gets_all_the_files_of_its_kind(own_hub, tmp_path):
    import transformers as hf

    folder = tiny.saved(tmp_path / "m", model := tiny.text_model("roberta").requires_grad_(False))
    (folder / "vocab.txt").write_text("a 1\nb 1\nab 1\n")
    (folder / "bpe.codes").write_text("a b</w> 1\n")
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertweetTokenizer"}')
    own_hub.commits[own_hub.main] = {each.name: each.read_bytes() for each in folder.iterdir()}
    expected = model(**hf.AutoTokenizer.from_pretrained(folder)("ab a", return_tensors="pt")).logits
    view = conceptviews.extract("hf:me/bertweet", ["ab a"])
    np.testing.assert_allclose(view.logits, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ConvNext", {"size": {"shortest_edge": 224}}),
        ("ConvNext", {"size": {"shortest_edge": 384}}),
        ("EfficientNet", {"include_top": True}),
        ("Levit", {}),
        ("MobileViT", {"size": {"shortest_edge": 288}}),
    ],
)
def test_a_flag_replaces_one_setting_of_what_the_processor_really_does(tmp_path, kind, settings):
    import torch
    import transformers as hf

    processor = getattr(hf, f"{kind}ImageProcessor")(**settings)
    config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1])
    model = hf.ResNetForImageClassification(config).eval().requires_grad_(False)
    coarse = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8)
    image = Image.fromarray(coarse).resize((600, 400), Image.Resampling.BICUBIC)
    pixels = processor(image, return_tensors="pt").pixel_values
    view = conceptviews.extract(
        tiny.saved(tmp_path, model, processor), [image], preprocessing={"interpolation": "bicubic"}
    )
    expected = torch.flatten(model.resnet(pixels).pooler_output, 1)
    np.testing.assert_allclose(view.activations, expected, atol=0.01 * expected.max())
