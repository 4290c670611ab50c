"""Run calls in another process, which can be stopped when its time is up."""

import math
import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor, process_executor


class Worker:
    """One process, kept between calls and replaced after a call that hangs or crashes it."""

    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def call(self, timeout: float | None, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return ``function(*arguments)`` from the process, or kill it and raise after `timeout` seconds."""
        self._executor = self._executor or ProcessPoolExecutor(max_workers=1, initializer=_initialise)
        try:
            return self._executor.submit(function, *arguments).result(timeout)
        except futures.TimeoutError:
            self._stop()
            raise TimeoutError from None
        except futures.BrokenExecutor:
            self._stop()
            raise

    def _stop(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None


def _initialise() -> None:
    from tqdm import tqdm

    # The hosts draw progress bars, whose default lock is a semaphore that a killed process would leak.
    tqdm.set_lock(threading.RLock())
    # loky would take the import of torch for a leak, and restart the process with a warning.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
