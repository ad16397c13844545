"""A whole Keras model in an `.h5` file."""

import json
from pathlib import Path

import h5py

from conceptviews.extraction.models.keras_safety import check_config, check_hdf5
from conceptviews.extraction.models.network import Network, Request
from conceptviews_shared.errors import BadInput


def recognises(path: Path) -> bool:
    return path.is_file() and h5py.is_hdf5(path)


def load(path: Path, request: Request) -> Network:
    check_hdf5(path, request)
    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise BadInput(
                f"{request.name}: it holds weights but no architecture; "
                "save the whole model with model.save()"
            )
        check_config(json.loads(file.attrs["model_config"]), request)
        version = str(file.attrs.get("keras_version"))
    (named := request.scratch / "model.h5").symlink_to(path)  # Keras goes by the suffix.

    from conceptviews.extraction.models.keras_model import load_keras

    return load_keras(named, version, request)
