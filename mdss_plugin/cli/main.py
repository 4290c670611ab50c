"""Run the ``mdss`` command: parse the flags, load the subcommand's module, and report errors in one line."""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from ..errors import DataWarning, HostError, InputError
from .arguments import parse

# The exit statuses.
CANNOT_WRITE = 1
BAD_INPUT = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = parse(argv)
        module = "discover" if args.command == "fit" else args.command
        run = import_module(f".{module}", __package__).run
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            _print(run(args))
    except (InputError, HostError, ImportError) as error:
        _say("error", error)
        return BAD_INPUT
    except BrokenPipeError:  # the reader, such as head, has seen enough
        return 0
    except OSError as error:
        _say("error", f"{error.filename} cannot be written: {error.strerror}. Choose another --out.")
        return CANNOT_WRITE
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _print(text: str) -> None:
    """Print `text`, with escapes for the characters that the terminal lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _say(kind: str, message: object) -> None:
    one_line = " ".join(str(message).split())
    print(f"mdss: {kind}: {one_line}", file=sys.stderr)
