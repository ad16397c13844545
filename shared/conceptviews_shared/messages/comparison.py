"""The comparison service's messages."""

from conceptviews_shared.messages.base import Message


class ComparisonOptions(Message):
    pass
