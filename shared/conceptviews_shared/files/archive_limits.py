"""How much an archive may hold."""

from conceptviews_shared.settings import Settings

# Real data shrinks far less than this. A small archive may do as it likes.
MAX_RATIO = 200
RATIO_APPLIES_FROM_BYTES = 256 * 2**20


def past_limits(
    settings: Settings, *, entries: int, unpacked_bytes: int, packed_bytes: int
) -> str | None:
    """The limit that an archive with at least this content is past, in words."""
    if entries > settings.max_entries:
        return f"more than {settings.max_entries:,} entries (CONCEPTVIEWS_MAX_ENTRIES)"
    if unpacked_bytes > settings.max_unpacked_bytes:
        return (
            f"unpacks to more than {settings.max_unpacked_bytes:,} bytes "
            "(CONCEPTVIEWS_MAX_UNPACKED_BYTES)"
        )
    if unpacked_bytes > max(RATIO_APPLIES_FROM_BYTES, MAX_RATIO * packed_bytes):
        return (
            f"unpacks to more than {MAX_RATIO} times its size; "
            "if that is meant, store it without compression"
        )
    return None
