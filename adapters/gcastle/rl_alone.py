"""gCastle's RL package without the rest of ``castle.algorithms``, whose import sets torch's default dtype."""

from pathlib import Path

import castle

__path__ = [str(Path(folder, "algorithms", "gradient", "rl")) for folder in castle.__path__]
