"""PyTorch models on a GPU, against the same models on the processor."""

import copy

import numpy as np
import pytest

import conceptviews
from conceptviews import BadInput, JobFailed, extract
from tests.support import tiny_models as tiny
from tests.support.extraction import BLUE, RED, write_images

torch = pytest.importorskip("torch")
nn, data = torch.nn, torch.utils.data
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU"),
    pytest.mark.filterwarnings("ignore:The model seems", "error:The model's answer"),
]
X = np.random.default_rng(0).normal(size=(40, 3, 64, 64)).astype(np.float32)


@pytest.fixture
def resnet():
    import timm

    torch.manual_seed(0)
    return timm.create_model("resnet18", num_classes=5, zero_init_last=False).eval()


def gap(view, other):
    return np.abs(view.logits - other.logits).max() / np.abs(other.logits).max()


@pytest.mark.parametrize("at", [None, "layer2"])
def test_a_model_that_we_load_runs_without_tf32_and_leaves_the_switches_alone(resnet, tmp_path, at):
    torch.save(resnet.state_dict(), file := tmp_path / "weights.pt")
    torch.set_float32_matmul_precision("high")
    try:
        gpu, cpu = (
            extract("timm:resnet18", X, at, weights=file, device=d) for d in ("cuda", "cpu")
        )
        own = extract(resnet.cuda(), X, at)
        assert torch.get_float32_matmul_precision() == "high"
        assert torch.backends.cudnn.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")
    assert gap(gpu, cpu) < 1e-5 < gap(own, cpu) < 1e-2
    np.testing.assert_allclose(gpu.activations, cpu.activations, atol=1e-4)


def test_half_precision_passes_the_self_check(resnet):
    cpu = extract(resnet, X)
    assert gap(extract(resnet.cuda(), X, precision="bfloat16"), cpu) < 0.05
    assert gap(extract(resnet.half(), X), cpu) < 0.01


def test_a_softmax_that_is_slightly_off_fails_the_self_check():
    class Drifting(nn.Linear):
        def forward(self, x):
            return (super().forward(x) * (1 if len(x) < 4 else 1.1)).softmax(1)

    torch.manual_seed(0)
    with pytest.raises(BadInput, match="the self-check failed"):
        extract(Drifting(X[0].size, 4).cuda(), X.reshape(len(X), -1))


@pytest.mark.parametrize("packed_by", ["the model", "the loader"])
def test_the_lengths_of_sequences_stay_on_the_processor(packed_by):
    def pack(x, lengths):
        return nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn, self.fc = nn.GRU(64, 5), nn.Linear(5, 2)

        def forward(self, x, lengths):
            return self.fc(self.rnn(pack(x, lengths) if torch.is_tensor(x) else x)[1][0])

    def collate(samples):
        x, lengths = data.default_collate(samples)
        return pack(x, lengths) if packed_by == "the loader" else x, lengths

    samples = data.TensorDataset(torch.tensor(X[:, 0, 0:9]), 1 + torch.arange(len(X)) % 9)
    model, loader = Net(), data.DataLoader(samples, 8, collate_fn=collate)
    cpu = extract(model, loader)
    assert gap(extract(model.cuda(), loader), cpu) < 1e-2


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_texts_get_the_answers_that_they_get_on_the_processor(tmp_path, kind):
    folder = tiny.saved(tmp_path, tiny.text_model(kind), tiny.tokenizer(padding_side="left"))
    gpu, cpu = (extract(folder, tiny.sentences(200), device=each) for each in ("cuda", "cpu"))
    assert gap(gpu, cpu) < 1e-4


def test_a_batch_that_does_not_fit_is_halved_and_a_full_gpu_is_no_bad_input(resnet):
    def allocate(module, inputs):
        torch.empty(2**40 if len(inputs[0]) > 5 else 0, dtype=torch.uint8, device="cuda")

    cpu = extract(resnet, X)
    resnet.cuda().register_forward_pre_hook(allocate)
    assert gap(extract(resnet, X), cpu) < 1e-2
    with pytest.raises(JobFailed, match="ran out of memory"):
        extract(resnet, data.DataLoader(X, 8))


@pytest.mark.filterwarnings("ignore:Skipped as unreadable")
def test_a_folder_gives_the_same_rows_in_larger_batches(resnet, tmp_path):
    write_images(tmp_path, {"blue": BLUE, "red": RED}, count=70)
    (tmp_path / "blue" / "3.png").write_bytes(b"")
    cpu, gpu = extract(resnet, tmp_path), extract(resnet.cuda(), tmp_path)
    assert (gpu.objects, len(gpu)) == (cpu.objects, 139)
    assert gap(gpu, cpu) < 1e-2


def test_a_report_has_heat_maps_and_the_model_stays_as_it_was(tmp_path):
    from torchvision.datasets import ImageFolder
    from torchvision.transforms import ToTensor

    write_images(tmp_path / "data", {"blue": BLUE, "red": RED}, count=30)
    layers = nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2)
    before = copy.deepcopy((model := nn.Sequential(*layers).cuda()).state_dict())
    loader = data.DataLoader(ImageFolder(tmp_path / "data", ToTensor()), 8, True, pin_memory=True)
    conceptviews.analyze(model, loader, out=tmp_path / "out")
    assert "heat" in (tmp_path / "out" / "report.html").read_text("utf-8")
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
