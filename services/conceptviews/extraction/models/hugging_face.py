"""`hf:OWNER/NAME`, or a folder of the same files, loaded by timm or Transformers themselves."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from conceptviews.extraction.models import hub
from conceptviews.extraction.models.hub_configs import CONFIG, library_of
from conceptviews.extraction.models.network import Network, Request
from conceptviews_shared.errors import BadInput, require_extra

# Through these entries, a config makes its library open a path or an address, or fetch a kernel.
_REACHING_OUT = re.compile(
    r"(\w*_)?(file|files|path|url|overlay|implementation(_internal)?|hub_id)"
    r"|source|transformers_weights|auto_map|quantization_config"
)
# keras-hub gave every head this name, and job files and trained networks may still hold it.
_FORMER_HEAD = "predictions"


def download(repository: str, request: Request) -> Network:
    name = hub.pinned(f"hf:{repository}")
    return load(hub.snapshot(name), request).described_as(model=name)


def recognises(path: Path) -> bool:
    return (path / CONFIG).is_file() and bool(weight_files(path))


def weight_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.safetensors"), *folder.glob("pytorch_model*.bin")])


def load(folder: Path, request: Request) -> Network:
    library = library_of(json.loads((folder / CONFIG).read_bytes()), request.name)
    require_extra("hub", "timm" if library == "timm" else "transformers", request.name)
    if request.layer == _FORMER_HEAD:
        request = replace(request, layer=None)
    folder = disarmed(folder, request)
    if library == "timm":
        from conceptviews.extraction.models.timm_models import load_folder

        return load_folder(folder, request)
    from conceptviews.extraction.models.transformers_models import load_classifier

    return load_classifier(folder, library, request)


def disarmed(folder: Path, request: Request) -> Path:
    """The same model, with configs that name nothing outside its own folder."""
    (copy := request.scratch / "disarmed").mkdir()
    for file in folder.iterdir():
        if file.name.endswith(".index.json"):
            for shard in set(json.loads(file.read_bytes())["weight_map"].values()):
                if Path(shard).name != shard or not (folder / shard).is_file():
                    raise BadInput(f"{request.name}: a part of its weights is missing, {shard!r}")
        if not file.is_file() or file.name.startswith("adapter_"):  # An adapter names its base.
            continue
        if file.name.endswith(("config.json", "_map.json")):
            (copy / file.name).write_text(json.dumps(_contained(json.loads(file.read_bytes()))))
        else:
            (copy / file.name).symlink_to(file.resolve())
    return copy


def _contained(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    kept = {key: value for key, value in config.items() if not _REACHING_OUT.fullmatch(key)}
    return {key: value if key == "label2id" else _contained(value) for key, value in kept.items()}
