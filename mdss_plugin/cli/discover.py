"""``mdss discover`` and ``mdss fit``."""

import warnings
from argparse import Namespace
from functools import partial

from ..answers.suspects import usual_suspects
from ..discovery import discover, fit
from ..errors import DataWarning, listed, refuse_unknown
from ..plots.style import png
from ..results.exports import as_csv
from ..results.result import Result
from ..results.writing import write_whole
from . import questions
from .files import refuse_overwriting
from .loading import READING_FLAGS, load_source
from .settings import graph_in, options_of

RESULT, PICTURE, REPORT = "result.json", "graph.png", "report.html"
USUAL_TABLES = ("edges.csv", "weights.csv", "shifts.csv")
#: The files that only some runs write.
OPTIONAL_FILES = ("lagged.csv", "confounded.csv", "factors.csv", "objections.csv", *questions.FILES)


def run(args: Namespace) -> str:
    """Write the result, its tables and its pictures to ``args.out``. Returns the text to print."""
    result = _result(args)
    result.save(args.out / RESULT)
    files = {name: as_csv(getattr(result, name.removesuffix(".csv"))).encode() for name in _table_files(args)}
    effects = questions.effects_asked(result, args)
    files |= questions.effect_files(effects)
    is_incident = args.reference is not None or (args.time and len(result.jumps))
    suspects = usual_suspects(result, 1) if is_incident else []
    if suspects:
        files |= questions.suspects_files(suspects[0])
    files[PICTURE] = png(result.plot(), dpi=questions.DPI)
    files[REPORT] = result.to_html(effects=effects).encode()
    for name, content in files.items():
        write_whole(args.out / name, content)
    for name in set(OPTIONAL_FILES).difference(files):  # an earlier run's would pass for this one's
        (args.out / name).unlink(missing_ok=True)
    if args.tetrad:
        result.to_tetrad(args.tetrad)
    *others, last = RESULT, *files
    written = f"Wrote {', '.join(others)} and {last} in {args.out}"
    return "\n\n".join(map(str, [result, *suspects, *effects, written]))


def _result(args: Namespace) -> Result:
    """Read the files, and search or fit. What can be refused is refused before that long step."""
    outputs = [args.out / name for name in (RESULT, *USUAL_TABLES, PICTURE, REPORT, *OPTIONAL_FILES)]
    refuse_overwriting(args.files, [*outputs, args.tetrad] if args.tetrad else outputs)
    source = load_source(args)
    refuse_unknown(questions.columns_named(args), source.names, "--effect")
    solve = partial(fit, graph=graph_in(args.graph, args)) if args.command == "fit" else discover
    args.out.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the printed summary has them
        result = solve(source.data, source.labels, **options_of(args, source))
    if args.log is not None:
        result.notes.append(f"{questions.ON_LOGS} {listed(args.log)}. Effects and values are on that scale.")
    result.source["flags"] = {name: getattr(args, name) for name in READING_FLAGS}
    return result


def _table_files(args: Namespace) -> list[str]:
    names = list(USUAL_TABLES)
    if args.lags:
        names.append("lagged.csv")
    if args.hidden:
        names += ["confounded.csv", "factors.csv"]
    if args.command == "fit":
        names.append("objections.csv")
    return names
