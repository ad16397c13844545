"""The explanation service's messages."""

from conceptviews_shared.messages.base import Message


class ExplanationOptions(Message):
    pass
