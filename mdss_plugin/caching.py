"""A cache that cannot grow without bound."""

from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Cache(dict[K, V]):
    """A dictionary that starts afresh when it is full. Unlike `functools.lru_cache`, it can be pickled."""

    def __init__(self, capacity: int = 100_000) -> None:
        super().__init__()
        self.capacity = capacity

    def make_room(self) -> None:
        if len(self) >= self.capacity:
            self.clear()

    def fetch(self, key: K, compute: Callable[[], V]) -> V:
        """The value under `key`, which is computed and stored if it is not there."""
        if key in self:
            return self[key]
        value = compute()
        self.make_room()
        self[key] = value
        return value
