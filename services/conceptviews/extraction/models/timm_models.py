"""`timm:ARCHITECTURE`, and timm's own folders."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import timm

from conceptviews.extraction.models import hugging_face
from conceptviews.extraction.models.checkpoints import load_checkpoint
from conceptviews.extraction.models.network import Network, Request
from conceptviews.extraction.models.torch_feeding import loaded_network
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import some_of


def download(architecture: str, request: Request) -> Network:
    if request.weights is None:
        return hugging_face.download(repository_of(architecture), request)
    fixed = request.size and _config(architecture).fixed_input_size
    model = timm.create_model(_known(architecture), **{"img_size": request.size} if fixed else {})
    return loaded_network(load_checkpoint(model, request), request)


def load_folder(folder: Path, request: Request) -> Network:
    model = timm.create_model(f"local-dir:{folder}", pretrained=True)
    return loaded_network(model, request)


def repository_of(architecture: str) -> str:
    if repository := _config(architecture).hf_hub_id:
        return repository
    raise BadInput(f"timm:{architecture}: timm publishes no weights for it; give --weights")


def _config(architecture: str) -> Any:
    return timm.get_pretrained_cfg(_known(architecture)) or timm.models.PretrainedCfg()


def _known(architecture: str) -> str:
    if not timm.is_model(architecture):
        near = get_close_matches(architecture, timm.list_models(), 5, 0.3)
        raise BadInput(f"timm:{architecture}: no such model. The nearest are {some_of(near)}")
    return architecture
