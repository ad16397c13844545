"""The scaling service's messages."""

from conceptviews_shared.messages.base import Message


class ScalingOptions(Message):
    pass
