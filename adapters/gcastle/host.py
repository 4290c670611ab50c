"""Import gCastle, and undo what its import does to the process."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

HOST = "gcastle"
RL_MODULE = "castle.algorithms.gradient.rl.torch.rl"
# torch's generator, default dtype and thread count belong to the whole process.
LOCK = threading.RLock()


def public_module(name: str = RL_MODULE) -> ModuleType:
    """Import quietly. ``castle.algorithms`` sets torch's default dtype to float64, for its learners."""
    _require_extra()
    with LOCK, root_logger_kept():
        return import_module(name)


def rl_module() -> ModuleType:
    """The module of gCastle's RL learner, for a user who may never have heard of gCastle."""
    with LOCK:
        return sys.modules.get(RL_MODULE) or public_module(f"{__package__}.rl_alone.torch.rl")


@contextmanager
def root_logger_kept() -> Iterator[None]:
    """gCastle configures the root logger on import, and whenever it logs while there is no handler."""
    root, placeholder = logging.getLogger(), logging.NullHandler()
    root.addHandler(placeholder)  # logging.basicConfig does nothing where a handler exists
    try:
        yield
    finally:
        root.removeHandler(placeholder)


def _require_extra() -> None:
    if find_spec("castle") is None or find_spec("torch") is None:
        raise ModuleNotFoundError(
            "The RL search needs gcastle and torch, which come with the rl extra: "
            "pip install 'mdss-plugin[rl]', or pip install '.[rl]' in a clone."
        )
