"""Write a file whole or not at all."""

import os
import shutil
from os import PathLike
from pathlib import Path
from uuid import uuid4


def write_whole(path: str | PathLike[str], content: bytes) -> None:
    """Write beside the target, then swap, so that a failure leaves the old file as it was."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
