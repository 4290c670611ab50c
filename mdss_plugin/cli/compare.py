"""``mdss compare``."""

from argparse import Namespace

from ..evaluation.comparison import compare
from ..results.writing import write_whole
from .files import refuse_overwriting
from .loading import load_tables
from .settings import graph_in, options_of


def run(args: Namespace) -> str:
    """Compare the methods with the true graph. Returns the table as text, and saves it with ``--out``."""
    source = load_tables(args)
    truth = graph_in(args.truth, args)
    if args.out:
        refuse_overwriting(args.files, [args.out / "comparison.csv"])
        args.out.mkdir(parents=True, exist_ok=True)
    options = options_of(args, source)
    table = compare(source.data, source.labels, truth, methods=args.methods, timeout=args.timeout, **options)
    if args.out:
        write_whole(args.out / "comparison.csv", table.to_csv(index=False).encode())
    return table.to_string(index=False, float_format="{:.2f}".format, na_rep="-")
