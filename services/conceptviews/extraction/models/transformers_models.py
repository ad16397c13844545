"""The models of Transformers, from a folder. Their own code is never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from conceptviews.extraction.models.network import Network, Request
from conceptviews.extraction.models.torch_feeding import loaded_network
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import some_of

_SAFELY = {"trust_remote_code": False, "local_files_only": True}


def load_classifier(folder: Path, objects: str, request: Request) -> Network:
    kind = transformers.AutoModelForImageClassification
    if objects == "texts":
        kind = transformers.AutoModelForSequenceClassification
    transform = saved_reader(folder, objects, request)
    model = pretrained(kind, folder, request, torch.float32)
    return loaded_network(model, request, transform)


@contextmanager
def _quietly() -> Iterator[None]:
    """Transformers draws a bar for each load, and warns even of its own default configs."""
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


@_quietly()
def saved_reader(folder: Path, objects: str, request: Request) -> Any:
    """The folder's tokenizer for "texts", or its processor for "images"."""
    if objects == "texts":
        reader, needed = transformers.AutoTokenizer, "tokenizer"
        saved = [*folder.glob("*token*"), *folder.glob("vocab*")]
    else:
        reader, needed = transformers.AutoImageProcessor, "image processor"
        saved = list(folder.glob("*processor_config.json"))
    if not saved:  # Transformers would make up a tokenizer that knows no words.
        raise BadInput(f"{request.name}: its {needed} is missing; save that to the same folder")
    return reader.from_pretrained(folder, **_SAFELY)


@_quietly()
def pretrained(kind: Any, folder: Path, request: Request, dtype: torch.dtype) -> torch.nn.Module:
    model, report = kind.from_pretrained(folder, dtype=dtype, output_loading_info=True, **_SAFELY)
    if missing := sorted(report["missing_keys"]):  # Transformers would draw them at random.
        raise BadInput(f"{request.name}: its weights lack {some_of(missing)}")
    return model
