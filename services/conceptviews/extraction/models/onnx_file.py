"""An `.onnx` file, or a folder that holds one beside its external weights."""

import json
import os
import re
import shutil
from dataclasses import replace
from importlib.util import find_spec
from mmap import ACCESS_READ, mmap
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from conceptviews.extraction.models import hugging_face
from conceptviews.extraction.models.hugging_face import CONFIG, PROCESSOR
from conceptviews.extraction.models.network import LoadOptions, Network
from conceptviews_shared.errors import require_extra

# The entry {key: "location", value: NAME}, up to the length of NAME. Finding it takes no parsing,
# and no `onnx` package on a machine that only sends the model to a server.
_LOCATION = re.compile(rb"\n\x08location\x12(.)", re.DOTALL)


def recognises(path: Path) -> bool:
    if path.is_dir():
        return len(list(path.glob("*.onnx"))) == 1
    with path.open("rb") as file:
        return file.read(1) == b"\x08"  # The tag of its first field, the IR version.


def load(path: Path, options: LoadOptions) -> Network:
    require_extra("onnx", "onnxruntime", options.name)
    from conceptviews.extraction.models.onnx_graph import onnx_network, read_onnx

    if path.is_file():
        return onnx_network(read_onnx(path, None, options), options)
    network = onnx_network(read_onnx(next(path.glob("*.onnx")), path, options), options)
    # Optimum leaves the configs of Transformers beside its export.
    if (path / CONFIG).is_file():
        config = json.loads((path / CONFIG).read_bytes())
        several = hugging_face.check_problem_type(config.get("problem_type"), options.name)
        network = replace(network, classes=hugging_face.named_classes(config))
        if len(config.get("id2label", "01")) > 1:  # A single output makes two classes.
            network = network.described_as(multilabel=several)
    return _with_processor(network, path, options) if (path / PROCESSOR).is_file() else network


def _with_processor(network: Network, folder: Path, options: LoadOptions) -> Network:
    config = json.loads((folder / PROCESSOR).read_bytes())
    named = config.keys() & {"image_processor_type", "feature_extractor_type"}
    if not (named and find_spec("transformers")):
        fed = hugging_face.configured_preprocessing(config, options.name)
        return replace(network, preprocessing=fed)
    (alone := options.scratch / "processor").mkdir()
    (alone / PROCESSOR).write_text(json.dumps(hugging_face.contained(config, options.name)))
    processor = hugging_face.saved_processor(alone, options.name)
    prepare = hugging_face.library_transform(processor, options.name, network.input_shape[0])
    fed = hugging_face.measured_preprocessing(processor, prepare)
    return replace(network, preprocessing=fed, transform=prepare)


def weights_beside(file: Path) -> list[Path]:
    """The files that an ONNX file names in its own folder. Any other file has none."""
    if not (file.is_file() and recognises(file)):
        return []
    with file.open("rb") as opened, mmap(opened.fileno(), 0, access=ACCESS_READ) as content:
        named = {content[m.end() : m.end() + m[1][0]] for m in _LOCATION.finditer(content)}
    return [each for each in file.parent.iterdir() if os.fsencode(each.name) in named]


def packed_with_weights(file: Path, scratch: Path) -> Path:
    """A zip of an ONNX file and the weights that it names beside it, or else the file itself."""
    if not (beside := weights_beside(file)):
        return file
    with ZipFile(packed := scratch / file.name, "w") as archive:
        for name, source in {"model.onnx": file, **{e.name: e for e in sorted(beside)}}.items():
            # With no date, the same model is the same file to the cache.
            with (
                source.open("rb") as part,
                archive.open(ZipInfo(name), "w", force_zip64=True) as to,
            ):
                shutil.copyfileobj(part, to)
    return packed
