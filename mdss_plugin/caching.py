"""A cache that cannot grow without bound."""

from collections.abc import Callable, Iterable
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

    def fetch_many(self, keys: list[K], compute: Callable[[list[K]], Iterable[V]]) -> list[V]:
        """The values under `keys`. Any that are not there are computed in one call, and stored."""
        self.make_room()  # first, so that nothing is dropped between the test below and its use
        new = [key for key in dict.fromkeys(keys) if key not in self]
        if new:
            self.update(zip(new, compute(new), strict=True))
        return [self[key] for key in keys]
