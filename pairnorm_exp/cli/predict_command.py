"""Defines the `pairnorm-predict` command. It imports the slow libraries only after its arguments are checked."""

import argparse
import sys
from pathlib import Path
from typing import Any, NoReturn

from ..errors import ConfigError
from .process import exit_with
from .release import release

_KEYWORDS = {"true": True, "false": False, "null": None}


def main() -> NoReturn:
    exit_with(_command)


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pairnorm-predict",
        description="Scores new rows with the model that a run saved. They are joined to the rows that it remembers.",
    )
    parser.add_argument("folder", metavar="DIR", type=Path, help="a run folder made with predict=true or save=true")
    parser.add_argument("--nodes", metavar="FILE", type=Path, action="append", help="the node table; once for each")
    parser.add_argument("--edges", metavar="FILE", type=Path, action="append", help="the edge table; once for each")
    parser.add_argument("--graph", metavar="FILE", type=Path, help="in their place, a GraphML, GML or GEXF file")
    parser.add_argument("-o", "--out", metavar="FILE", type=Path, required=True, help="a .csv or .parquet to write")
    parser.add_argument("--alone", action="store_true", help="score the tables as a graph of their own")
    parser.add_argument(
        "--all-labels", action="store_true", help="predict the model's own rows from all known labels too"
    )
    parser.add_argument("--explain", action="store_true", help="add the three main reasons for each prediction")
    parser.add_argument("--threads", metavar="N", type=int, help="use no more than N threads (default: all cores)")
    parser.add_argument("--trust-code", action="store_true", help="let the model run any code that it names or holds")
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing but errors")
    parser.add_argument(
        "reading", metavar="dataset.KEY=VALUE", nargs="*", help="where these tables differ, such as in their encoding"
    )
    parser.add_argument("--version", action="version", version=release())
    return parser


def _command() -> int:
    parser = _make_parser()
    args = parser.parse_intermixed_args()
    gives_tables = args.nodes and not args.graph
    gives_graph = args.graph and not args.nodes and not args.edges
    if not (gives_tables or gives_graph):
        parser.error("give --nodes with any --edges, or else --graph")
    inputs = [args.graph] if gives_graph else [*args.nodes, *(args.edges or [])]
    out = args.out.expanduser()
    if out.exists() and any(path.exists() and path.samefile(out) for path in map(Path.expanduser, inputs)):
        raise ConfigError(f"--out {args.out} would overwrite an input. Choose another file.")
    if out.suffix.lower() not in (".csv", ".parquet", ".pq"):
        raise ConfigError(f"--out {args.out} does not end in .csv or .parquet, which are what can be written.")

    from ..report.spreadsheet import describe_escaping, write_table
    from ..study.store.disk import remove_temporaries
    from ..tabular.new_graph import check_reading_keys
    from .saved import load_run

    _check_replaceable(out)
    nodes, edges = (paths[0] if paths and len(paths) == 1 else paths for paths in (args.nodes, args.edges))
    reading = _reading_options(args.reading)
    check_reading_keys(reading)
    flags = {"all_labels": args.all_labels, "explain": args.explain, "threads": args.threads, "quiet": args.quiet}
    run = load_run(args.folder, trust_code=args.trust_code)
    table = run.predict(nodes, edges, data=args.graph, alone=args.alone, **flags, **reading)
    remove_temporaries(out.parent)
    write_table(table, out)
    if args.quiet:
        return 0
    if out.suffix.lower() == ".csv":
        altered = describe_escaping(table)
        if altered:
            print(f"In {out}, {altered}. For the exact text, let --out end in .parquet.", file=sys.stderr)
    print(f"Predictions are in {out}", file=sys.stderr)
    return 0


def _check_replaceable(out: Path) -> None:
    """Refuses a file that exists, unless it is empty or holds earlier predictions."""
    from ..study.store.outputs import holds_predictions

    is_empty = out.is_file() and not out.stat().st_size
    if out.is_symlink() or (out.exists() and not (is_empty or holds_predictions(out))):
        raise ConfigError(f"--out {out} would replace what pairnorm did not write. Move that, or choose another file.")


def _reading_options(lines: list[str]) -> dict[str, Any]:
    """Returns words of the form dataset.KEY=VALUE as keyword arguments. true, false and null may be in any case."""
    options: dict[str, Any] = {}
    for line in lines:
        key, _, value = line.removeprefix("dataset.").partition("=")
        options[key] = _KEYWORDS.get(value.lower(), value.strip("'\""))
    return options
