"""The examples in the OpenAPI document."""

from typing import Any

from fastapi.openapi.models import Example

DIGEST = "5c1f" * 16
JOB_ID = "065d3a8f41c2b7e90d41aa3c"
ARTIFACT = {"digest": DIGEST, "size": 2_481_152}


def _upload(name: str, **fields: bool) -> dict[str, Any]:
    return {"name": name, "artifact": ARTIFACT, **fields}


JOBS = {
    "views": Example(
        summary="Compare two view files, with background knowledge",
        value={
            "kind": "analyze",
            "views": [_upload("tanh.npz"), _upload("relu.npz")],
            "knowledge": [_upload("colours.csv")],
        },
    ),
    "model": Example(
        summary="Analyse an uploaded model on a folder of images, uploaded as a zip file",
        value={
            "kind": "analyze",
            "models": [{"source": _upload("net.keras")}],
            "data": _upload("images", folder=True),
        },
    ),
    "published": Example(
        summary="Analyse a published model on images in the bucket",
        value={
            "kind": "analyze",
            "models": [{"source": {"model": "hf:timm/resnet18.a1_in1k"}}],
            "data": {"prefix": "imagenet/val"},
        },
    ),
}

_STEP = {
    "key": "9be2" * 16,
    "service": "extraction",
    "label": "net: extracting",
    "state": "running",
    "progress": {"done": 640, "total": 1000},
    "cached": False,
    "attempts": 1,
    "seconds": None,
}
STATUS: dict[str, Any] = {
    "id": JOB_ID,
    "kind": "analyze",
    "title": "net.keras, images",
    "created": "2026-11-02T09:30:00Z",
    "state": "running",
    "error": None,
    "bad_input": False,
    "steps": [_STEP],
    "files": {},
}
JOB_LIST = {"jobs": [STATUS], "next": None}


def answer(status: int, example: object) -> dict[int | str, dict[str, Any]]:
    return {status: {"content": {"application/json": {"example": example}}}}
