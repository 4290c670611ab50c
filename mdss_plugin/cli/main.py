"""Run the ``mdss`` command."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from ..data import tetrad
from ..data.knowledge import Knowledge, by_name
from ..discovery import discover
from ..errors import DataWarning, HostError, InputError, listed
from ..evaluation.comparison import compare
from ..options import Options
from ..results.exports import as_csv
from ..results.writing import write_whole
from .arguments import FLAGGED_KINDS, parse
from .dialect import Dialect
from .files import read_table
from .loading import load_data

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = parse(argv)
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

    data, labels, times = load_data(args)
    args.out.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the summary has them
        result = discover(data, labels, **_options(args, list(data), times))
    if args.log is not None:
        result.notes.append(f"The values are logs in column {listed(args.log)}.")
    result.save(args.out / "result.json")
    tables = ["edges", "weights", "shifts", *["lagged"] * bool(args.lags)]
    files = {f"{name}.csv": as_csv(getattr(result, name)).encode() for name in tables}
    files["graph.png"] = png(result.plot(), dpi=150)
    files["report.html"] = result.to_html().encode()
    for name, content in files.items():
        write_whole(args.out / name, content)
    if args.tetrad:
        result.to_tetrad(args.tetrad)
    *first, last = "result.json", *files
    _print(f"{result}\n\nWrote {', '.join(first)} and {last} in {args.out}")


def _compare(args: Namespace) -> None:
    data, labels, times = load_data(args)
    truth = args.truth
    if not tetrad.is_graph(truth):
        truth = read_table(
            truth, lambda column: column.lower() in ("cause", "effect"), Dialect(args.encoding)
        )
    if args.out:
        args.out.mkdir(parents=True, exist_ok=True)
    table = compare(
        data, labels, truth, methods=args.methods, timeout=args.timeout, **_options(args, list(data), times)
    )
    _print(table.to_string(index=False, float_format="{:.2f}".format, na_rep="-"))
    if args.out:
        write_whole(args.out / "comparison.csv", table.to_csv(index=False).encode())


def _options(args: Namespace, names: list[str], times: Any) -> dict[str, Any]:
    on_file = by_name(args.knowledge, names)
    knowledge = Knowledge(
        required=[*on_file.required, *args.require],
        forbidden=[*on_file.forbidden, *args.forbid],
        tiers=args.tier,
        roots=args.root,
        targets={
            label: [name for domain, name in args.target if domain == label] for label, _ in args.target
        },
    )
    kinds: dict[str, str] = {}
    for kind in FLAGGED_KINDS:
        for name in getattr(args, kind):
            if kinds.setdefault(name, kind) != kind:
                raise InputError(f"Column {name!r} is given to both --{kinds[name]} and --{kind}.")
    given = {**vars(args), "knowledge": knowledge, "kinds": kinds or None, "time": times}
    return {field.name: given[field.name] for field in fields(Options)}


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _say(kind: str, message: object) -> None:
    print(f"mdss: {kind}: {' '.join(str(message).split())}", file=sys.stderr)
