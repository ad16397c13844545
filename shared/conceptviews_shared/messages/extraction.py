"""The extraction service's messages."""

from conceptviews_shared.messages.base import Message
from conceptviews_shared.messages.sources import ModelSource


class ModelInput(Message):
    source: ModelSource
    name: str | None = None
