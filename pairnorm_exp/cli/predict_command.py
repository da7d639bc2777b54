"""Defines the `pairnorm-predict` command. It imports the slow libraries only after its arguments are checked."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ..errors import ConfigError
from .process import exit_with
from .release import release

if TYPE_CHECKING:
    import pandas as pd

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
    parser.add_argument("-o", "--out", metavar="FILE", type=Path, help="a .csv or .parquet to write")
    parser.add_argument("--update", action="store_true", help="add the rows, edges and labels to the remembered ones")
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
    if not (args.out or args.update):
        parser.error("give --out, or --update, or both")
    if args.update and args.alone:
        parser.error("--update joins the tables to the remembered rows, and --alone keeps them apart; give one of them")
    out = args.out.expanduser() if args.out else None
    if out:
        _check_can_be_written(out, inputs=[args.graph] if gives_graph else [*args.nodes, *(args.edges or [])])

    from ..tabular.new_graph import check_reading_keys
    from .saved import load_run

    nodes, edges = (paths[0] if paths and len(paths) == 1 else paths for paths in (args.nodes, args.edges))
    reading = _reading_options(args.reading)
    check_reading_keys(reading)
    run = load_run(args.folder, trust_code=args.trust_code)
    if out:
        flags = {"alone": args.alone, "all_labels": args.all_labels, "explain": args.explain, "threads": args.threads}
        _write(run.predict(nodes, edges, data=args.graph, quiet=args.quiet, **flags, **reading), out, args.quiet)
    if args.update:
        run.update(nodes, edges, data=args.graph, quiet=args.quiet, **reading)
    return 0


def _write(table: "pd.DataFrame", out: Path, quiet: bool) -> None:
    from ..report.spreadsheet import describe_escaping, write_table
    from ..study.store.disk import remove_temporaries

    remove_temporaries(out.parent)
    write_table(table, out)
    if quiet:
        return
    if out.suffix.lower() == ".csv":
        altered = describe_escaping(table)
        if altered:
            print(f"In {out}, {altered}. For the exact text, let --out end in .parquet.", file=sys.stderr)
    print(f"Predictions are in {out}", file=sys.stderr)


def _check_can_be_written(out: Path, inputs: list[Path]) -> None:
    """Refuses an input, another kind of file, and one that exists, unless it is empty or holds earlier predictions."""
    if out.exists() and any(path.exists() and path.samefile(out) for path in map(Path.expanduser, inputs)):
        raise ConfigError(f"--out {out} would overwrite an input. Choose another file.")
    if out.suffix.lower() not in (".csv", ".parquet", ".pq"):
        raise ConfigError(f"--out {out} does not end in .csv or .parquet, which are what can be written.")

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
