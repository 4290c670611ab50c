"""gCastle's ``RL`` with two more score types. Its own go to the host untouched."""

import inspect
from typing import Any

import numpy as np

from mdss_plugin.hosting import Options, solve, warn

from ..entrance import prepare_for_host
from ..rebinding import attribute
from .host import HOST, public_module, root_logger_kept
from .searcher import PolicyGradient, with_defaults

BOTH_STAGES = "MDS"
STAGE_ONE = "augmented"
SCORE_TYPES = (BOTH_STAGES, STAGE_ONE)

_module = public_module()
HostRL = attribute(HOST, _module, "RL")
STOCK = {"__init__": HostRL.__init__, "learn": HostRL.learn}
_SIGNATURE = inspect.signature(STOCK["__init__"])
_SETTINGS = [name for name in list(_SIGNATURE.parameters)[1:] if name != "score_type"]


def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
    """The host's ``RL.__init__``, which with our score types takes our defaults."""
    given = dict(_SIGNATURE.bind(self, *args, **kwargs).arguments)
    del given["self"]
    if given.get("score_type") not in SCORE_TYPES:
        STOCK["__init__"](self, *args, **kwargs)
        return
    score_type = given.pop("score_type")
    with root_logger_kept():
        STOCK["__init__"](self, **with_defaults(given))
    self.score_type = score_type
    self.mdss_result = None
    # Remembered so that `learn` can tell a default from an attribute that the user set, then or later.
    self._mdss_defaults = {name: getattr(self, name) for name in _SETTINGS if name not in given}


initialise.__signature__ = _SIGNATURE  # type: ignore[attr-defined]


def learn(self: Any, data: Any, columns: Any = None, dag: Any = None, **kwargs: Any) -> None:
    """Learn `causal_matrix`. Our score types take ``domains=`` and any option of `discover`.

    The whole `Result` is then in `mdss_result`. `dag`, which the host only logs against, is not used.
    """
    if self.score_type not in SCORE_TYPES:
        if "domains" in kwargs:
            warn(f"score_type {self.score_type!r} ignores domains, and pools the rows. Use {BOTH_STAGES!r}.")
        STOCK["learn"](self, data, columns, dag, **kwargs)
        return
    domains = kwargs.pop("domains", None)
    defaults = getattr(self, "_mdss_defaults", {})
    settings = {name: getattr(self, name) for name in _SETTINGS}
    settings = {
        name: value for name, value in settings.items() if name not in defaults or value != defaults[name]
    }
    options = Options.for_host("rl", self.score_type == STAGE_ONE, {"seed": self.seed, **kwargs})
    checked, options = prepare_for_host(data, domains, options, kwargs, columns)
    result = solve(checked, options, PolicyGradient(**settings)).result
    labels = _labels(getattr(data, "columns", None) if columns is None else columns, result.names)
    self.mdss_result = result
    self.causal_matrix = _module.Tensor(np.array(result.dag), index=labels, columns=labels)


def _labels(columns: Any, names: list[str]) -> list[Any]:
    """The user's own column labels, which need not be text."""
    own = {} if columns is None else {str(label): label for label in columns}
    return [own.get(name, name) for name in names]


class RL(HostRL):  # type: ignore[misc,valid-type]
    """gCastle's RL learner, where `score_type` may also be "MDS" or "augmented" (stage 1 alone)."""

    __init__ = initialise
    learn = learn
