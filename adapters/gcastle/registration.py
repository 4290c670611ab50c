"""Put our methods on the host's own ``RL`` class, so that earlier imports are reached too."""

import sys

from .host import LOCK

_LEARNER = f"{__package__}.learner"


def register() -> None:
    from . import learner

    with LOCK:
        learner.HostRL.__init__ = learner.initialise
        learner.HostRL.learn = learner.learn


def unregister() -> None:
    learner = sys.modules.get(_LEARNER)  # importing it would load torch
    if learner:
        with LOCK:
            for name, method in learner.STOCK.items():
                if getattr(learner.HostRL, name) in (learner.initialise, learner.learn):
                    setattr(learner.HostRL, name, method)
