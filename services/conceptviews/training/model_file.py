"""A trained network as one `.keras` file, with its card and perhaps its backbone inside."""

import json
import shutil
import zipfile
from pathlib import Path
from typing import Any

import keras

from conceptviews_shared.model_card import BACKBONE_MEMBER, CARD_MEMBER, ModelCard

# They hold the time and memory addresses, and the same run must give the same bytes.
_UNREPEATABLE = ("date_saved", "shared_object_id")


def write_model(model: keras.Model, card: ModelCard, backbone: Path | None, path: Path) -> None:
    """`path` lies in a scratch folder."""
    plain = path.with_suffix(".plain.keras")
    model.save(plain)
    with zipfile.ZipFile(plain) as saved, zipfile.ZipFile(path, "w") as archive:
        for name in saved.namelist():
            content = saved.read(name)
            if name.endswith(".json"):
                content = json.dumps(json.loads(content, object_hook=_repeatable)).encode()
            archive.writestr(zipfile.ZipInfo(name), content)
        archive.writestr(zipfile.ZipInfo(CARD_MEMBER), card.model_dump_json())
        if backbone:
            member = archive.open(zipfile.ZipInfo(BACKBONE_MEMBER), "w", force_zip64=True)
            with member, backbone.open("rb") as original:
                shutil.copyfileobj(original, member)


def _repeatable(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in _UNREPEATABLE}
