"""The search of `narrow.py` for any number of attributes, and with a minimum support.

A row has one more word, the number of objects that it stands for. A child's intent is built a word
at a time, from the earliest attributes on, so most failures are known after one word.
"""

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.narrow import INTENT, OPEN, UNTRIED
from conceptviews_shared.fca.kernels.words import highest_bit, kernel


@kernel
def search_wide(
    table: Bitsets,
    stack: Bitsets,
    ends: Bitsets,
    frames: Bitsets,
    depth: int,
    quota: int,
    found: Bitsets,
    keep: bool,
    picked: Bitsets,
    min_support: int,
) -> tuple[int, int, int]:
    """As `search_narrow`. It also stops where `stack` or `frames` might overflow."""
    words = frames.shape[2]
    top = 0
    for level in range(depth + 1):
        for at in range(len(table)):
            lacking = 0
            for word in range(words):
                lacking |= frames[level, INTENT, word] & ~table[at, word]
            if lacking == 0:
                for word in range(words + 1):
                    stack[top, word] = table[at, word]
                top += 1
        ends[level + 1] = top
    count, read = 0, 0
    while depth >= 0 and read < quota and count * keep < len(found):
        home = words - 1
        while home >= 0 and frames[depth, UNTRIED, home] == 0:
            home -= 1
        if home < 0:
            depth -= 1
            continue
        start, stop = ends[depth], ends[depth + 1]
        if 2 * stop - start > len(stack) or depth + 1 == len(frames):
            break
        new = highest_bit(frames[depth, UNTRIED, home])
        frames[depth, UNTRIED, home] ^= 1 << new
        rows, support = 0, 0
        for source in range(np.uint64(start), np.uint64(stop)):
            has = stack[source, home] >> new & 1
            picked[np.uint64(rows)] = source
            rows += has
            support += stack[source, words] & -has
        read += 2 * (stop - start) + words
        ruled_out, failed, follows = support < min_support, False, 0
        for word in range(0 if ruled_out else words):
            meet, join = -1, 0
            for at in range(rows):
                row = stack[np.uint64(picked[at]), word]
                meet &= row
                join |= row
            read += rows + 4
            later = 0 if word < home else -1 << new if word == home else -1
            gained = meet & ~frames[depth, INTENT, word]
            if gained & ~later:
                ruled_out, failed = gained & ~frames[depth, OPEN, word] != 0, True
                break
            still_open = frames[depth, OPEN, word] & join & ~meet & later
            frames[depth + 1, INTENT, word] = meet
            frames[depth + 1, OPEN, word] = still_open
            frames[depth + 1, UNTRIED, word] = still_open
            follows |= still_open
        if ruled_out:
            frames[depth, OPEN, home] &= ~(1 << new)
        if ruled_out or failed:
            continue
        for word in range(words * keep):
            found[count, word] = frames[depth + 1, INTENT, word]
        count += 1
        if follows == 0:
            continue
        last = stop - 1
        for at in range(rows):
            taken = np.uint64(picked[at])
            differs = (stack[taken, home] ^ stack[last, home]) >> new | (at == 0)
            for word in range(home + 1, words):
                differs |= stack[taken, word] ^ stack[last, word]
            kept = -np.int64(differs == 0)
            last += 1 + kept
            for word in range(words):
                stack[last, word] = stack[taken, word] & (stack[last, word] | ~kept)
            stack[last, words] = stack[taken, words] + (stack[last, words] & kept)
        read += 2 * rows * words
        depth += 1
        ends[depth + 1] = last + 1
    return depth, count, read
