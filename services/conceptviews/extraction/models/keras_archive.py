"""A `.keras` file, unpacked."""

import json
from pathlib import Path

from conceptviews.extraction.models.keras_safety import check_config, check_hdf5
from conceptviews.extraction.models.network import Network, Request, blamed_on

WEIGHTS = "model.weights.h5"


def recognises(path: Path) -> bool:
    return (path / "config.json").is_file() and (path / "metadata.json").is_file()


def load(folder: Path, request: Request) -> Network:
    config = (folder / "config.json").read_text(encoding="utf-8")
    if (folder / WEIGHTS).is_file():
        check_hdf5(folder / WEIGHTS, request)
    else:
        request.refuse_untrusted(f"its weights are not in {WEIGHTS} and may be pickled")
    # The loss and the optimiser are never loaded, so they may be the author's own.
    check_config(json.loads(config) | {"compile_config": None}, request)
    version = str(json.loads((folder / "metadata.json").read_bytes()).get("keras_version"))

    from conceptviews.extraction.models.keras_model import load_keras

    if "keras_hub" in config:
        with blamed_on(request.name, "its layers need keras-hub", "Install that package"):
            import keras_hub  # noqa: F401  It registers its layers.
    return load_keras(folder, version, request)
