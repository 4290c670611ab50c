"""A progress bar that appears only when a run turns out to be long."""

import sys
from typing import Any

QUIET_SECONDS = 1.0


def progress_bar(
    shown: bool | None, description: str, unit: str, items: Any = None, total: int | None = None
) -> Any:
    """A tqdm bar. With `shown` None, it appears after `QUIET_SECONDS`, in a terminal or notebook only."""
    from tqdm import tqdm

    delay = 0 if shown else QUIET_SECONDS
    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(items, description, total, unit=f" {unit}", disable=not shown, delay=delay, leave=False)
