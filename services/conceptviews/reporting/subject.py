"""The model that a section is about."""

from dataclasses import dataclass

from conceptviews_shared.views.view import View


@dataclass(frozen=True)
class Subject:
    view: View
    position: int
    among: int
    """How many models the report holds. They share its size."""

    def anchor(self, topic: str) -> str:
        """An element id that no other model's section has."""
        return f"m{self.position}-{topic}"
