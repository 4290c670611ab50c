"""The sizes past which a request is refused, because it would take hours or exhaust the memory."""

from .errors import InputError

VARIABLES = 1_000
DOMAINS = 10_000
PERIODS = 1_000  # into which time is cut; past that, the weakest breaks are left out
LAGS = 120
STEPS = 1_000  # after which an effect is asked for
SIMULATED_CELLS = 100_000_000  # rows x variables of `intervene`
LEVELS = 200  # of a discrete variable
# Entries of the per-domain matrices, domains x columns^2: 800 MB.
STATISTICS = 100_000_000
HIDDEN_VARIABLES = 200
KERNEL_VARIABLES = 50
KERNEL_DOMAINS = 1_000
EXACT_VARIABLES = 15
EXACT_KERNEL_VARIABLES = 10
RL_VARIABLES = 20
HILL_CLIMB_VARIABLES = 100


def refuse_above(limit: int, count: int, what: str, advice: str) -> None:
    if count > limit:
        raise InputError(f"The request is too large, at {count:,} {what}: the limit is {limit:,}. {advice}")
