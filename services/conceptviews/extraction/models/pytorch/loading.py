"""Loading the models of timm, torchvision and Transformers, `.pt2` files and users' functions."""

import pkgutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.error import URLError

import numpy as np
import torch

from conceptviews.extraction.models.hub import timm_config
from conceptviews.extraction.models.hugging_face import (
    ADAPTER,
    ADAPTER_FOLDER,
    named_classes,
    quietly,
    saved_processor,
    saved_tokenizer,
)
from conceptviews.extraction.models.network import LoadOptions, Network, blamed_on
from conceptviews.extraction.models.pytorch.checkpoints import load_checkpoint
from conceptviews.extraction.models.pytorch.feeding import loaded_network
from conceptviews.extraction.models.pytorch.running import (
    adopt,
    chosen_device,
    torch_network,
    unwrapped,
)
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.records import some_of

# As torchvision builds these two for its own weights, which a checkpoint most likely started from.
_INCEPTIONS = ("googlenet", "inception_v3")
_AS_PRETRAINED = {"transform_input": True, "aux_logits": False, "init_weights": False}
# The moving averages of a checkpoint, which timm's own `checkpoint_path` loads if they are there.
_TIMM_PREFERS = ("state_dict_ema.", "model_ema.")
_SAFELY = {"trust_remote_code": False, "local_files_only": True}


def load_timm(architecture: str, options: LoadOptions) -> Network:
    """An architecture of timm with the user's checkpoint."""
    import timm

    fixed = timm_config(architecture).fixed_input_size and options.size
    model = timm.create_model(architecture, **{"img_size": options.size} if fixed else {})
    return loaded_network(load_checkpoint(model, options, _TIMM_PREFERS), options)


def load_torchvision(architecture: str, options: LoadOptions) -> Network:
    import torchvision

    if architecture not in (known := torchvision.models.list_models(torchvision.models)):
        raise BadInput(f"{options.name}: no such classifier. torchvision has {', '.join(known)}")
    published = torchvision.models.get_model_weights(architecture).DEFAULT
    if options.weights:
        built = _AS_PRETRAINED if architecture in _INCEPTIONS else {}
        model = load_checkpoint(torchvision.models.get_model(architecture, **built), options)
    else:
        try:
            model = torchvision.models.get_model(architecture, weights=published, progress=False)
        except URLError as error:
            if getattr(error, "code", None) in (401, 403, 404):
                raise
            raise JobFailed(f"{options.name}: its weights are out of reach now") from error
    transform = published.transforms()
    fed = Preprocessing(
        size=transform.crop_size,
        crop=min(1, transform.crop_size[0] / transform.resize_size[0]),
        interpolation=transform.interpolation.value,
        channels="rgb",
        pixel_range=(0, 1),
        mean=transform.mean,
        std=transform.std,
    )
    network = loaded_network(model, options, transform, fed)
    names = published.meta["categories"]
    if network.tap.head is None and options.weights:
        return network
    imagenet = not options.weights or len(network.head.weights) == len(names)
    return replace(network, classes=named_classes({"label_names": names})) if imagenet else network


def load_folder(folder: Path, library: str, options: LoadOptions) -> Network:
    """`library` is what `library_of` says of the folder."""
    if library == "timm":
        import timm

        return loaded_network(timm.create_model(f"local-dir:{folder}", pretrained=True), options)
    import transformers

    if library == "texts":
        kind = transformers.AutoModelForSequenceClassification
        transform = saved_tokenizer(folder, options.name)
    else:
        kind = transformers.AutoModelForImageClassification
        transform = saved_processor(folder, options.name)
    return loaded_network(pretrained(kind, folder, options, torch.float32), options, transform)


@quietly()
def pretrained(
    kind: Any, folder: Path, options: LoadOptions, dtype: torch.dtype
) -> torch.nn.Module:
    model, report = kind.from_pretrained(folder, dtype=dtype, output_loading_info=True, **_SAFELY)
    missing = sorted(report["missing_keys"])
    if not missing and (folder / ADAPTER_FOLDER / ADAPTER).is_file():
        loaded = model.load_adapter(str(folder / ADAPTER_FOLDER))
        missing = sorted(getattr(loaded, "missing_keys", ()))
    if missing:  # Transformers would draw them at random.
        raise BadInput(f"{options.name}: its weights lack {some_of(missing)}")
    return model


def made_by_function(options: LoadOptions) -> tuple[Any, Any]:
    """The function takes no arguments, and returns a module, or a module and its transform."""
    options.refuse_untrusted("it names a function, as no file is called that")
    if "" not in sys.path:
        sys.path.append("")  # The working folder, which a script would have on its path.
    with blamed_on(options.name, "the model cannot be loaded"):
        made = pkgutil.resolve_name(options.name)()
    model, transform = made if isinstance(made, tuple) else (made, None)
    if not hasattr(model, "named_modules"):
        raise BadInput(
            f"{options.name}: it returns a {type(model).__name__}, not a torch.nn.Module"
        )
    model = load_checkpoint(unwrapped(model), options) if options.weights else model
    return adopt(model, options), transform


def load_export(file: Path, options: LoadOptions) -> Network:
    from torch.export.passes import move_to_device_pass

    with file.open("rb") as opened:
        program = move_to_device_pass(torch.export.load(opened), chosen_device(options))
    nodes = {node.name: node for node in program.graph.nodes}
    options.require_one_input(len(inputs := program.graph_signature.user_inputs))
    if any(map(_trains, nodes.values())):
        raise BadInput(f"{options.name}: it was exported in training mode; export model.eval()")
    value = nodes[inputs[0]].meta["val"]
    batch_size, *shape = (size if isinstance(size, int) else None for size in value.shape)
    example = program.example_inputs[0][0].cpu()
    return torch_network(
        # Only the unflattened program has the layers that `at` names.
        adopt(torch.export.unflatten(program) if options.at else program.module(), options),
        options,
        np.asarray(example.float() if example.is_floating_point() else example),
        input_shape=tuple(shape),
        batch_size=batch_size,
        preprocessing=Preprocessing(pixel_range=(0, 1)),
    )


def _trains(node: Any) -> bool:
    """Dropout and batch normalisation keep the mode that they were exported in."""
    arguments = getattr(getattr(node.target, "_schema", None), "arguments", ())
    given = dict(zip((each.name for each in arguments), node.args, strict=False))
    return bool(given.get("train") or given.get("training"))
