"""Run the ``mdss`` command."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from ..data.knowledge import Knowledge
from ..discovery import discover
from ..errors import DataWarning, HostError, InputError, listed
from ..evaluation.comparison import compare
from ..options import Options
from ..results.exports import edges_csv
from ..results.writing import write_whole
from .arguments import parser
from .files import read_table
from .loading import load_data

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = parser().parse_args(argv)
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            (_discover if args.command == "discover" else _compare)(args)
    except (InputError, HostError, ImportError) as error:
        _say("error", error)
        return 2
    except BrokenPipeError:  # the reader, such as head, has seen enough
        return 0
    except OSError as error:
        _say("error", f"{error.filename} cannot be written: {error.strerror}. Choose another --out.")
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _discover(args: Namespace) -> None:
    from ..results.plots.style import png

    data, labels = load_data(args)
    args.out.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the summary has them
        result = discover(data, labels, **_options(args))
    if args.log is not None:
        result.notes.append(f"The values are logs in column {listed(args.log or result.names)}.")
    result.save(args.out / "result.json")
    write_whole(args.out / "edges.csv", edges_csv(result).encode())
    write_whole(args.out / "graph.png", png(result.plot(), dpi=150))
    _print(f"{result}\n\nWrote result.json, edges.csv and graph.png in {args.out}")


def _compare(args: Namespace) -> None:
    data, labels = load_data(args)
    truth = read_table(
        args.truth, lambda column: column.lower() in ("cause", "effect"), encoding=args.encoding
    )
    if args.out:
        args.out.mkdir(parents=True, exist_ok=True)
    table = compare(data, labels, truth, methods=args.methods, timeout=args.timeout, **_options(args))
    _print(table.to_string(index=False, float_format="{:.2f}".format, na_rep="-"))
    if args.out:
        write_whole(args.out / "comparison.csv", table.to_csv(index=False).encode())


def _options(args: Namespace) -> dict[str, Any]:
    knowledge = Knowledge(required=args.require, forbidden=args.forbid, tiers=args.tier)
    flags = {field.name: getattr(args, field.name) for field in fields(Options) if field.name != "knowledge"}
    return {**flags, "knowledge": knowledge}


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _say(kind: str, message: object) -> None:
    print(f"mdss: {kind}: {' '.join(str(message).split())}", file=sys.stderr)
