"""The code that the host's functions have while we are registered.

It runs with the host's globals, so each function imports what it calls.
"""

from typing import Any


def ges(*args: Any, **kwargs: Any) -> Any:
    from mdss_adapters.causal_learn import ges

    return ges(*args, **kwargs)


def boss(*args: Any, **kwargs: Any) -> Any:
    from mdss_adapters.causal_learn import boss

    return boss(*args, **kwargs)


def grasp(*args: Any, **kwargs: Any) -> Any:
    from mdss_adapters.causal_learn import grasp

    return grasp(*args, **kwargs)


def bic_exact_search(*args: Any, **kwargs: Any) -> Any:
    from mdss_adapters.causal_learn import bic_exact_search

    return bic_exact_search(*args, **kwargs)
