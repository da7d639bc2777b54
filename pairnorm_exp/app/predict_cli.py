"""The `pairnorm-predict` command."""

import argparse
import sys
from pathlib import Path
from typing import NoReturn

from ..errors import ConfigError
from .process import exit_with


def main() -> NoReturn:
    exit_with(_command)


def _command() -> int:
    parser = argparse.ArgumentParser(
        prog="pairnorm-predict",
        description="Scores a graph with the model that a run saved. Give the whole graph: old nodes and new.",
    )
    parser.add_argument("folder", metavar="DIR", type=Path, help="a run folder made with predict=true or save=true")
    parser.add_argument("--nodes", metavar="FILE", type=Path, required=True, help="the node table")
    parser.add_argument("--edges", metavar="FILE", type=Path, required=True, help="the edge table")
    parser.add_argument("-o", "--out", metavar="FILE", type=Path, required=True, help="a .csv or .parquet to write")
    parser.add_argument(
        "--all-labels", action="store_true", help="also read the labels of the model's validation and test nodes"
    )
    parser.add_argument(
        "reading", metavar="dataset.KEY=VALUE", nargs="*", help="where these tables differ, such as in their encoding"
    )
    args = parser.parse_intermixed_args()
    out = args.out.expanduser()
    if out.resolve() in (args.nodes.expanduser().resolve(), args.edges.expanduser().resolve()):
        raise ConfigError(f"--out {args.out} would overwrite an input. Choose another file.")
    if out.suffix.lower() not in (".csv", ".parquet", ".pq"):
        raise ConfigError(f"--out {args.out} does not end in .csv or .parquet, which are what can be written.")
    pairs = [line.removeprefix("dataset.").partition("=") for line in args.reading]
    from ..report.spreadsheet import write_table
    from .saved import load_run

    reading = {key: value.strip("'\"") for key, _, value in pairs}
    table = load_run(args.folder).predict(args.nodes, args.edges, all_labels=args.all_labels, **reading)
    write_table(table, out)
    print(f"Predictions are in {out}", file=sys.stderr)
    return 0
