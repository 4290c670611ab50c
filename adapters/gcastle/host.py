"""Import gCastle, and undo what its import does to the process."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

HOST = "gcastle"
RL_MODULE = "castle.algorithms.gradient.rl.torch.rl"
# torch's generator, default dtype and thread count belong to the whole process.
LOCK = threading.RLock()


def public_module(name: str = RL_MODULE) -> ModuleType:
    """Import for a gCastle user. torch's default dtype becomes float64, which gCastle's learners need."""
    _require_extra()
    with LOCK, root_logger_kept():
        return import_module(name)


def rl_module() -> ModuleType:
    """The module of gCastle's RL learner, for a user who may never have heard of gCastle."""
    with LOCK:
        return sys.modules.get(RL_MODULE) or _unlisted_import()


@contextmanager
def root_logger_kept() -> Iterator[None]:
    """gCastle configures the root logger on import, and whenever it logs while there is no handler."""
    root, placeholder = logging.getLogger(), logging.NullHandler()
    root.addHandler(placeholder)  # logging.basicConfig does nothing where a handler exists
    try:
        yield
    finally:
        root.removeHandler(placeholder)


@cache
def _unlisted_import() -> ModuleType:
    """Put the dtype back, and forget the import, so that a later one sets the dtype as gCastle expects."""
    _require_extra()
    import torch

    dtype, before = torch.get_default_dtype(), set(sys.modules)
    try:
        return public_module()
    finally:
        torch.set_default_dtype(dtype)
        for name in set(sys.modules) - before:
            if name.partition(".")[0] == "castle":
                del sys.modules[name]
                parent, _, child = name.rpartition(".")
                if parent in before:
                    vars(sys.modules[parent]).pop(child, None)


def _require_extra() -> None:
    if find_spec("castle") is None or find_spec("torch") is None:
        raise ModuleNotFoundError(
            "The RL search needs gcastle and torch, which come with the rl extra: "
            "pip install 'mdss-plugin[rl]', or pip install '.[rl]' in a clone."
        )
