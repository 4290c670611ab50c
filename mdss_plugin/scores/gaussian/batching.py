"""Split many regressions into batches. A batch's fixed cost is that of dozens of members, so few are best."""

from collections.abc import Iterator

import numpy as np

ENTRIES_PER_BATCH = 150_000  # keeps the working arrays in the processor's cache
PADDING_PER_BATCH = 20_000  # entries that take as long as a batch's fixed cost


def slices(count: int, entries_each: int) -> list[slice]:
    """Slice `count` items of `entries_each` numbers into runs within `ENTRIES_PER_BATCH`, or of one item."""
    size = _items_that_fit_or_one(entries_each)
    return [slice(start, start + size) for start in range(0, count, size)]


def of_like_width(widths: np.ndarray, depth: int) -> Iterator[np.ndarray]:
    """Group regressions of like size into batches, widest first, and yield each batch's indices.

    Regression i has ``widths[i]`` columns and stores ``depth * width^2`` numbers: `depth` square matrices. It
    is padded to the widest of its batch. A batch ends before it exceeds `ENTRIES_PER_BATCH` numbers in all,
    or `PADDING_PER_BATCH` in padding, but always has at least one member.
    """
    order = np.argsort(-widths, kind="stable")
    entries = depth * widths[order] ** 2
    while len(order):
        widest = entries[0]
        padding = np.cumsum(widest - entries[: _items_that_fit_or_one(widest)])
        # The first has no padding, so `count` is at least 1.
        count = np.searchsorted(padding, PADDING_PER_BATCH, "right")
        yield order[:count]
        order = order[count:]
        entries = entries[count:]


def left_padded(rows: list[list[int]], padding: int) -> np.ndarray:
    """Lists of unequal length as an array (rows, longest), with `padding` in front of the shorter ones."""
    width = max(map(len, rows))
    return np.array([[padding] * (width - len(row)) + row for row in rows], int)


def _items_that_fit_or_one(entries_each: int) -> int:
    """How many items of `entries_each` numbers fit in `ENTRIES_PER_BATCH`, or 1 if none does."""
    return max(ENTRIES_PER_BATCH // max(entries_each, 1), 1)
