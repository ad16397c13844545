"""Extraction's real plan and steps, run in this process so that TensorFlow starts only once."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from conceptviews import wiring
from conceptviews.client.staging import stage
from conceptviews.extraction.results import ExtractionSummary
from conceptviews.extraction.steps.views import extract_view, view_of
from conceptviews.reporting.analyses import AnalyzeJob
from conceptviews_shared.messages.views import Extracted, ModelInput
from conceptviews_shared.runtime.plan import JobProgress
from conceptviews_shared.runtime.steps import StepRunner
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.view import View, open_view


@dataclass
class Extraction:
    view: View
    summary: ExtractionSummary
    extracted: Extracted
    steps_run: list[str] = field(default_factory=list)

    @property
    def accuracy(self):
        return self.view.accuracy

    def notice(self, code):
        """The text of the notices with this code, empty if there is none."""
        return " ".join(each.message for each in self.summary.notices if each.code == code)


def store():
    return wiring.local_store(Settings())


def follow(plan):
    """What a plan returns, and the kinds of the steps that had to run for it."""
    runner = StepRunner(kept := store(), Settings())
    progress, steps_run = JobProgress(plan, kept, look_in_store=True), []
    while not progress.done:
        for call in progress.advance():
            if call.key not in progress.outputs:
                progress.finish(call.key, runner.run(call, lambda progress: None))
                steps_run.append(call.kind)
    return progress.result, steps_run


def _extraction(job_plan):
    extracted, steps_run = follow(job_plan)
    summary = store().get_message(extracted.summary, ExtractionSummary)
    return Extraction(open_view(store().path(extracted.view)), summary, extracted, steps_run)


def extract(model, data, **given):
    """`given` holds a model's options, and those of its preprocessing."""
    options = {key: given.pop(key) for key in ModelInput.model_fields if key in given}
    options["preprocessing"] = given
    job = stage(AnalyzeJob(models=[{"source": model, **options}], data=data))
    return _extraction(lambda: extract_view(job.models[0], "model", job.data))


def import_view(file, **fields):
    job = stage(AnalyzeJob(views=[file], **fields))
    name = Path(file).stem
    return _extraction(lambda: view_of(job.views[0], name, job.data, job))


def extract_with_tables(model, data, **fields):
    job = stage(AnalyzeJob(models=[model], data=data, **fields))
    return _extraction(lambda: view_of(job.models[0], "model", job.data, job))


def without_tensorflow(folder, monkeypatch):
    """For the processes that are started from now on."""
    (blocked := folder / "blocked").mkdir()
    for module in ("tensorflow", "keras", "tf_keras"):
        (blocked / f"{module}.py").write_text(f"raise ModuleNotFoundError(name={module!r})")
    monkeypatch.setenv("PYTHONPATH", str(blocked), prepend=":")


def write_images(folder, colours_by_class, count=3, side=12):
    """Class folders of slightly noisy one-colour PNG files."""
    noise = np.random.default_rng(0)
    for name, colour in colours_by_class.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for index in range(count):
            pixels = np.clip(colour + noise.integers(-9, 10, (side, side, 3)), 0, 255)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{index}.png")
    return folder


def write_onnx(path, nodes, input_shape, constants, outputs=("y",)):
    """A model from (operation, inputs, output, attributes), whose input is called x."""
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op, ins, [out], out, **more) for op, ins, out, more in nodes],
        "model",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, input_shape)],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [onnx.numpy_helper.from_array(np.float32(v), name) for name, v in constants.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def colour_model(path, side=8, weights=None):
    """Its neurons are an image's mean red, green and blue, and its classes are those colours."""
    nodes = [
        ("GlobalAveragePool", ["x"], "pooled", {}),
        ("Flatten", ["pooled"], "colour", {}),
        ("Gemm", ["colour", "weights"], "y", {"transB": 1}),
    ]
    head = {"weights": np.eye(3) if weights is None else np.array(weights)}
    return write_onnx(path, nodes, ["batch", 3, side, side], head)


RED, GREEN, BLUE = (200, 30, 30), (30, 200, 30), (30, 30, 200)
