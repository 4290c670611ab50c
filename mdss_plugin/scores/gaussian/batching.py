"""Split many regressions into batches. A batch costs as much as dozens of its members, so they are few."""

from collections.abc import Iterator

import numpy as np

ENTRIES_PER_BATCH = 150_000  # keeps the working arrays in the processor's cache
PADDING_PER_BATCH = 20_000  # entries that take as long as a batch's fixed cost


def slices(count: int, entries_each: int) -> list[slice]:
    size = max(ENTRIES_PER_BATCH // max(entries_each, 1), 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def of_like_width(widths: np.ndarray, depth: int) -> Iterator[np.ndarray]:
    """The positions in each batch. A member has ``depth * width^2`` entries, and is padded to the widest."""
    order = np.argsort(-widths, kind="stable")
    entries = depth * widths[order] ** 2
    while len(order):
        most = slices(len(order), entries[0])[0]
        count = np.searchsorted(np.cumsum(entries[0] - entries[most]), PADDING_PER_BATCH, "right")
        yield order[:count]
        order, entries = order[count:], entries[count:]
