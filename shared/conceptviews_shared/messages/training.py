"""The training service's messages."""

from typing import Literal

from conceptviews_shared.messages.base import Message


class TrainJob(Message):
    kind: Literal["train"] = "train"


class AblateJob(Message):
    kind: Literal["ablate"] = "ablate"
