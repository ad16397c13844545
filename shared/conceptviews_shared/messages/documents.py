"""The documents service's messages."""

from typing import Literal

from conceptviews_shared.messages.base import Message


class DocumentsJob(Message):
    kind: Literal["documents-train"] = "documents-train"
