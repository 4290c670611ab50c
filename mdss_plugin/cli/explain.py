"""``mdss explain``: why an outcome differs between two domains of a saved result."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..results.result import load

PURPOSE = "split the difference in an outcome between two domains among the mechanisms"


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("result", type=Path, metavar="FILE", help="a saved result")
    command.add_argument("--outcome", required=True, metavar="COLUMN")
    command.add_argument("--domain", required=True, metavar="DOMAIN")
    command.add_argument("--reference", metavar="DOMAIN")


def run(args: Namespace) -> str:
    return str(load(args.result).attribute(args.outcome, domain=args.domain, reference=args.reference))
