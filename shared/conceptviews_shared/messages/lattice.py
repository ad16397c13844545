"""The lattice service's messages."""

from typing import Literal

from conceptviews_shared.messages.base import Message


class LatticeOptions(Message):
    pass


class LatticeJob(Message):
    kind: Literal["lattice"] = "lattice"
