"""Run the ``mdss`` command."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from ..answers.suspects import usual_suspects
from ..data import tetrad
from ..data.columns import as_numbers
from ..data.knowledge import Knowledge, by_name
from ..discovery import discover, fit
from ..errors import DataWarning, HostError, InputError, listed, refuse_unknown
from ..evaluation.comparison import compare
from ..options import Options
from ..results.exports import as_csv
from ..results.writing import write_whole
from ..summaries.summary import summarise
from . import effects, explain
from .arguments import FLAGGED_KINDS, parse
from .cells import as_meant
from .delimited import Dialect
from .files import read_table
from .loading import READING_FLAGS, load_data, load_source

INTERRUPTED = 130
OPTIONAL_FILES = (
    "lagged.csv",
    "objections.csv",
    *effects.FILES,
    "suspects.csv",
    "suspects.png",
    "confounded.csv",
    "factors.csv",
)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = parse(argv)
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            {"compare": _compare, "explain": _explain, "summarise": _summarise}.get(args.command, _solve)(
                args
            )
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


def _solve(args: Namespace) -> None:
    from ..plots.style import png

    data, labels, names, keys = load_source(args)
    refuse_unknown(effects.columns_named(args), names, "--effect")
    run = partial(fit, graph=_graph(args.graph, args)) if args.command == "fit" else discover
    args.out.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the summary has them
        result = run(data, labels, **_options(args, names, keys))
    if args.log is not None:
        result.notes.append(f"{explain.ON_LOGS} {listed(args.log)}. Effects and values are on that scale.")
    result.source["flags"] = {name: getattr(args, name) for name in READING_FLAGS}
    result.save(args.out / "result.json")
    tables = [
        "edges",
        "weights",
        "shifts",
        *["lagged"] * bool(args.lags),
        *["confounded", "factors"] * bool(args.hidden),
        *["objections"] * (args.command == "fit"),
    ]
    files = {f"{name}.csv": as_csv(getattr(result, name)).encode() for name in tables}
    answers = effects.answers(result, args)
    files |= effects.files(answers)
    in_incident = args.reference is not None or (args.time and len(result.jumps))
    suspects = usual_suspects(result, 1) if in_incident else []
    files |= explain.suspects_files(suspects[0]) if suspects else {}
    files["graph.png"] = png(result.plot(), dpi=150)
    files["report.html"] = result.to_html(effects=answers).encode()
    for name, content in files.items():
        write_whole(args.out / name, content)
    for name in set(OPTIONAL_FILES).difference(files):  # an earlier run's would pass for this one's
        (args.out / name).unlink(missing_ok=True)
    if args.tetrad:
        result.to_tetrad(args.tetrad)
    *first, last = "result.json", *files
    _print(
        "\n\n".join(
            map(str, [result, *suspects, *answers, f"Wrote {', '.join(first)} and {last} in {args.out}"])
        )
    )


def _summarise(args: Namespace) -> None:
    data, labels, keys = load_data(args)
    if keys:
        raise InputError("A summary has no times, weights or clusters. Leave those flags out.")
    summary = summarise(data, labels, kinds=_kinds(args))
    summary.save(args.out)
    _print(f"{summary}\nWrote {args.out}")


def _explain(args: Namespace) -> None:
    _print(explain.run(args, parse(["discover", ".", "--out", "."])))


def _compare(args: Namespace) -> None:
    data, labels, keys = load_data(args)
    truth = _graph(args.truth, args)
    if args.out:
        args.out.mkdir(parents=True, exist_ok=True)
    table = compare(
        data, labels, truth, methods=args.methods, timeout=args.timeout, **_options(args, list(data), keys)
    )
    _print(table.to_string(index=False, float_format="{:.2f}".format, na_rep="-"))
    if args.out:
        write_whole(args.out / "comparison.csv", table.to_csv(index=False).encode())


def _graph(path: Path, args: Namespace) -> Any:
    if tetrad.is_graph(path):
        return path
    try:
        table = read_table(path, Dialect(args.encoding), ["cause", "effect"])
    except InputError as error:
        raise InputError(
            f"{error} This is the graph, which --skip-rows and --sep do not touch: start it with its header."
        ) from error
    if "cause" in table.columns.str.lower() and "effect" in table.columns.str.lower():
        return table
    return table.apply(
        lambda cells: as_numbers(as_meant(cells.astype("string")).replace({"True": "1", "False": "0"}))
    )


def _options(args: Namespace, names: list[str], keys: dict[str, Any]) -> dict[str, Any]:
    on_file = by_name(args.knowledge, names, args.keys)
    knowledge = Knowledge(
        required=[*on_file.required, *args.require],
        forbidden=[*on_file.forbidden, *args.forbid],
        tiers=args.tier,
        roots=args.root,
        targets={
            label: [name for domain, name in args.target if domain == label] for label, _ in args.target
        },
    )
    given = {**vars(args), "knowledge": knowledge, "kinds": _kinds(args), **keys}
    return {field.name: given[field.name] for field in fields(Options) if field.name in given}


def _kinds(args: Namespace) -> dict[str, str] | None:
    kinds: dict[str, str] = {}
    for kind in FLAGGED_KINDS:
        for name in getattr(args, kind):
            if kinds.setdefault(name, kind) != kind:
                raise InputError(f"Column {name!r} is given to both --{kinds[name]} and --{kind}.")
    return kinds or None


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _say(kind: str, message: object) -> None:
    print(f"mdss: {kind}: {' '.join(str(message).split())}", file=sys.stderr)
