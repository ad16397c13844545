"""An image-text model, such as SigLIP or CLIP, and the vectors that it gives."""

from typing import Literal

from pydantic import Field, field_validator

from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import ModelSource
from conceptviews_shared.published import Published
from conceptviews_shared.records import Record

# Undated, so that it is looked up once and not for every job.
SIGLIP = {"model": "hf:google/siglip-base-patch16-224", "as_of": None}


class ImageTextInput(Record):
    """All that decides its vectors."""

    model: ModelSource | None = None
    """`hf:OWNER/NAME`, or a folder of Transformers. Unless given, SigLIP."""
    device: str | None = Field(default=None, pattern=r"^(auto|cpu|mps|cuda(:\d{1,2})?)$")
    precision: Literal["float32", "bfloat16"] | None = None
    """Unless given, float32. bfloat16 is faster on hardware that has it."""

    @field_validator("model")
    @classmethod
    def _from_the_hub(cls, model: object) -> object:
        if isinstance(model, Published) and not model.model.startswith("hf:"):
            raise ValueError("give hf:OWNER/NAME, or a folder of Transformers")
        return model

    @property
    def source(self) -> ModelSource:
        return self.model or Published.model_validate(SIGLIP)


class Vectors(Record):
    """Stored `.npy` files, each of a run of unit vectors. An unreadable image's is NaN."""

    model: str
    images: list[Artifact]
    phrases: list[Artifact]
