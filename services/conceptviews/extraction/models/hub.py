"""Fetching a model's files from Hugging Face. One of the wrong kind gets no further."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from conceptviews.extraction.models.hugging_face import (
    ADAPTER,
    CONFIG,
    MERGE_ADVICE,
    PROCESSOR,
    library_of,
)
from conceptviews.extraction.models.network import blamed_on
from conceptviews_shared.errors import BadInput, JobFailed, causes, require_extra
from conceptviews_shared.records import some_of

# In the order of preference. An index lists the shards of a large model.
_WEIGHTS = [
    f"{file}{index}"
    for file in ("model.safetensors", "pytorch_model.bin")
    for index in ("", ".index.json")
]
_TOKENIZER = (
    "tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json vocab.txt "
    "vocab.json merges.txt spiece.model spm.model sentencepiece.bpe.model tokenizer.model"
)
_READERS = {
    "timm": [],
    "images": [PROCESSOR],
    "texts": _TOKENIZER.split(),
    "both": [PROCESSOR, "processor_config.json", *_TOKENIZER.split()],
}
KindOf = Callable[[dict[str, Any], str], str]


def pinned(name: str, kind_of: KindOf = library_of) -> str:
    """`hf:OWNER/NAME@COMMIT`, for a name with a branch, a tag or neither, or for one of timm's."""
    require_extra("hub", "huggingface_hub", name)
    publisher, _, rest = name.partition(":")
    if publisher == "timm":
        rest = _timm_repository(rest)
    repository, _, revision = rest.partition("@")
    with _reaching_the_hub(name):
        config = _fetch(repository, CONFIG, revision or None)
        if config is None:
            raise BadInput(f"{name}: it has no {CONFIG}, so it is no model of timm or Transformers")
        kind_of(json.loads(config.read_bytes()), name)
    return f"hf:{repository}@{config.parent.name}"


def snapshot(name: str, kind_of: KindOf = library_of) -> Path:
    """The folder that holds the files of a pinned model."""
    repository, _, revision = name.removeprefix("hf:").partition("@")
    with _reaching_the_hub(name):
        config = _fetch(repository, CONFIG, revision)
        assert config
        kind = kind_of(json.loads(config.read_bytes()), name)
        # Transformers would apply it to the weights of the repository that the adapter names.
        if kind != "timm" and _fetch(repository, ADAPTER, revision):
            raise BadInput(f"{name}: it is an adapter. {MERGE_ADVICE}")
        for file in _READERS[kind]:
            _fetch(repository, file, revision)
        for file in _vocabulary_files(config.parent, name) if kind == "texts" else ():
            _fetch(repository, file, revision)
        weights = next(filter(None, (_fetch(repository, f, revision) for f in _WEIGHTS)), None)
        if weights is None:
            raise BadInput(f"{name}: no weights for PyTorch are to be had for it")
        if weights.suffix == ".json":
            for shard in set(json.loads(weights.read_bytes())["weight_map"].values()):
                _fetch(repository, shard, revision)
    return config.parent


def _vocabulary_files(folder: Path, name: str) -> set[str]:
    """The further files that a model's kind of tokenizer reads, such as BERTweet's `bpe.codes`."""
    require_extra("hub", "transformers", name)
    from transformers.models.auto import tokenization_auto as known

    config: dict[str, Any] = {}
    for file in filter(Path.is_file, [folder / CONFIG, folder / "tokenizer_config.json"]):
        config |= json.loads(file.read_bytes())
    kinds = config.get("tokenizer_class"), known.TOKENIZER_MAPPING_NAMES.get(config["model_type"])
    classes = map(known.tokenizer_class_from_name, filter(None, kinds))
    files = {file for each in classes for file in getattr(each, "vocab_files_names", {}).values()}
    return files - set(_READERS["texts"])


def timm_config(architecture: str) -> Any:
    """What timm knows of an architecture's default weights."""
    import timm

    if not timm.is_model(architecture):
        near = get_close_matches(architecture, timm.list_models(), 5, 0.3)
        raise BadInput(f"timm:{architecture}: no such model. The nearest are {some_of(near)}")
    return timm.get_pretrained_cfg(architecture) or timm.models.PretrainedCfg()


def _timm_repository(architecture: str) -> str:
    require_extra("hub", "timm", f"timm:{architecture}")
    if repository := timm_config(architecture).hf_hub_id:
        return repository
    raise BadInput(f"timm:{architecture}: timm publishes no weights for it; give --weights")


def _fetch(repository: str, file: str, revision: str | None) -> Path | None:
    """None if the repository has no such file."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, file, revision=revision)
    if file != CONFIG and cached is not None and not isinstance(cached, str):
        return None  # The cache remembers that too, so a model that was used once needs no hub.
    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.LocalEntryNotFoundError as error:
        # A mirror's 404 does not say what is missing, and offline the cache is all that there is.
        if file == CONFIG or _is_outage(error) or _status(error) not in (404, None):
            raise
        return None


@contextmanager
def _reaching_the_hub(name: str) -> Iterator[None]:
    """An outage is a fault that a worker retries. A refusal is the user's to mend."""
    with blamed_on(name, "it cannot be downloaded from Hugging Face"):
        try:
            yield
        except Exception as error:
            if _is_outage(error):
                raise JobFailed(f"{name}: Hugging Face cannot be reached now") from error
            if _status(error) in (401, 403, 404):  # The hub does not tell these apart.
                raise BadInput(
                    f"{name}: Hugging Face has no such model or revision, or it is private or "
                    "gated. For those, set HF_TOKEN"
                ) from error
            raise


def _is_outage(error: BaseException) -> bool:
    if status := _status(error):
        return status in (408, 429) or status >= 500
    # By name, since the hub's client has changed its HTTP library before.
    kinds = (kind.__name__ for cause in causes(error) for kind in type(cause).__mro__)
    return "TransportError" in kinds


def _status(error: BaseException) -> int | None:
    responses = (getattr(cause, "response", None) for cause in causes(error))
    return next((each.status_code for each in responses if each is not None), None)
