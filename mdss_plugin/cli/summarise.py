"""``mdss summarise``."""

from argparse import Namespace

from ..errors import InputError
from ..summaries.summary import summarise
from .files import refuse_overwriting
from .loading import load_tables
from .settings import kinds_of


def run(args: Namespace) -> str:
    """Save the summary of the files to ``args.out``. Returns the text to print."""
    refuse_overwriting(args.files, [args.out])
    source = load_tables(args)
    if source.row_options:
        raise InputError(
            "The summarise command saves only summary statistics of independent, equally weighted rows, so "
            "it cannot use times, sampling weights or clusters. Leave out --time, --sample-weight and "
            "--clusters, or run discover on the rows themselves."
        )
    summary = summarise(source.data, source.labels, kinds=kinds_of(args))
    summary.save(args.out)
    return f"{summary}\nWrote {args.out}"
