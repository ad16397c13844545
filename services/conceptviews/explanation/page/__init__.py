"""What explanation shows in a report."""

from conceptviews_shared.pages.html import PageFolder

here = PageFolder(__name__)


class Names(dict[str, int]):
    """Numbers each text at its first use, so that the browser's data hold it only once."""

    def __missing__(self, text: str) -> int:
        return self.setdefault(text, len(self))


def short(value: float | None) -> float | None:
    """Round a figure for the browser's data, to keep the report small."""
    return None if value is None else float(f"{value:.4g}")
