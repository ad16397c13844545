"""`torchvision:ARCHITECTURE`, fed as its default ImageNet weights are."""

from dataclasses import replace
from urllib.error import URLError

import torchvision

from conceptviews.extraction.models.checkpoints import load_checkpoint
from conceptviews.extraction.models.hub_configs import named_classes
from conceptviews.extraction.models.network import Network, Request
from conceptviews.extraction.models.torch_feeding import loaded_network
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.preprocessing import Preprocessing

# As torchvision builds these two for its own weights, which a checkpoint most likely started from.
_INCEPTIONS = ("googlenet", "inception_v3")
_AS_PRETRAINED = {"transform_input": True, "aux_logits": False, "init_weights": False}


def download(architecture: str, request: Request) -> Network:
    if architecture not in (known := torchvision.models.list_models(torchvision.models)):
        raise BadInput(f"{request.name}: no such classifier. torchvision has {', '.join(known)}")
    published = torchvision.models.get_model_weights(architecture).DEFAULT
    if request.weights:
        options = _AS_PRETRAINED if architecture in _INCEPTIONS else {}
        model = load_checkpoint(torchvision.models.get_model(architecture, **options), request)
    else:
        try:
            model = torchvision.models.get_model(architecture, weights=published, progress=False)
        except URLError as error:
            if getattr(error, "code", None) in (401, 403, 404):
                raise
            raise JobFailed(f"{request.name}: its weights are out of reach now") from error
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
    network = loaded_network(model, request, transform, fed)
    names = published.meta["categories"]
    if network.tap.head is None and request.weights:
        return network
    imagenet = not request.weights or len(network.head.weights) == len(names)
    return replace(network, classes=named_classes({"label_names": names})) if imagenet else network
