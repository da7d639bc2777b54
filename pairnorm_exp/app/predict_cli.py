"""The `pairnorm-predict` command."""

import argparse
import sys
from pathlib import Path
from typing import Any, NoReturn

from ..errors import ConfigError
from .process import exit_with

_WORDS = {"true": True, "false": False, "null": None}


def main() -> NoReturn:
    exit_with(_command)


def _command() -> int:
    parser = argparse.ArgumentParser(
        prog="pairnorm-predict",
        description="Scores a graph with the model that a run saved. Give the whole graph: old nodes and new.",
    )
    parser.add_argument("folder", metavar="DIR", type=Path, help="a run folder made with predict=true or save=true")
    parser.add_argument("--nodes", metavar="FILE", type=Path, action="append", help="the node table; once for each")
    parser.add_argument("--edges", metavar="FILE", type=Path, help="the edge table")
    parser.add_argument("--graph", metavar="FILE", type=Path, help="in their place, a GraphML, GML or GEXF file")
    parser.add_argument("-o", "--out", metavar="FILE", type=Path, required=True, help="a .csv or .parquet to write")
    parser.add_argument(
        "--all-labels", action="store_true", help="also read the labels of the model's validation and test nodes"
    )
    parser.add_argument(
        "reading", metavar="dataset.KEY=VALUE", nargs="*", help="where these tables differ, such as in their encoding"
    )
    args = parser.parse_intermixed_args()
    if bool(args.nodes) != bool(args.edges) or bool(args.nodes) == bool(args.graph):
        parser.error("give --nodes and --edges, or else --graph")
    out, inputs = args.out.expanduser(), [args.graph] if args.graph else [*args.nodes, args.edges]
    if out.resolve() in (path.expanduser().resolve() for path in inputs):
        raise ConfigError(f"--out {args.out} would overwrite an input. Choose another file.")
    if out.suffix.lower() not in (".csv", ".parquet", ".pq"):
        raise ConfigError(f"--out {args.out} does not end in .csv or .parquet, which are what can be written.")
    pairs = [line.removeprefix("dataset.").partition("=") for line in args.reading]
    from ..report.spreadsheet import alteration, write_table
    from .saved import load_run

    reading: dict[str, Any] = {key: _WORDS.get(value, value.strip("'\"")) for key, _, value in pairs}
    nodes = args.nodes[0] if len(args.nodes or ()) == 1 else args.nodes
    table = load_run(args.folder).predict(nodes, args.edges, data=args.graph, all_labels=args.all_labels, **reading)
    write_table(table, out)
    if out.suffix.lower() == ".csv" and (altered := alteration(table)):
        print(f"In {out}, {altered}. For the exact text, let --out end in .parquet.", file=sys.stderr)
    print(f"Predictions are in {out}", file=sys.stderr)
    return 0
