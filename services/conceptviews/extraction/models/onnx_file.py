"""An `.onnx` file, or a folder that holds one beside its external weights."""

from pathlib import Path

from conceptviews.extraction.models.network import Network, Request
from conceptviews_shared.errors import require_extra


def recognises(path: Path) -> bool:
    if path.is_dir():
        return len(list(path.glob("*.onnx"))) == 1
    with path.open("rb") as file:
        return file.read(1) == b"\x08"  # The tag of its first field, the IR version.


def load(path: Path, request: Request) -> Network:
    require_extra("onnx", "onnxruntime", request.name)
    from conceptviews.extraction.models.onnx_graph import onnx_network, read_onnx

    folder, file = (path, next(path.glob("*.onnx"))) if path.is_dir() else (None, path)
    return onnx_network(read_onnx(file, folder, request), request)
