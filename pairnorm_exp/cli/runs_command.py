"""Defines the `pairnorm-runs` command, which lists past runs and compares two of them."""

import argparse
import os
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ..errors import ConfigError, DataError
from ..wording import nearest_keys, printable
from .process import exit_with
from .release import release
from .words import folders_and_settings, items_of

if TYPE_CHECKING:
    from ..study.past_runs import Filters, PastRun

_HEADER = ("started", "folder", "done", "failed", "left", "best validation", "command")
_SHORT_KEYS = {"scale": "norm.scale", "split": "dataset.split", "fold": "dataset.folds"}  # as results.csv has them


def main() -> NoReturn:
    exit_with(_command)


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pairnorm-runs",
        description="Lists the runs below a folder, the latest last.",
        usage="%(prog)s [DIR ...] [KEY=VALUE ...]\n       %(prog)s --diff A B",
        epilog="For example: pairnorm-runs dataset=cora model=gcn,gat",
    )
    parser.add_argument("words", metavar="DIR, KEY=VALUE", nargs="*", help="where to look, and which trials to ask for")
    parser.add_argument("--diff", nargs=2, metavar=("A", "B"), type=Path, help="show how two run folders differ")
    parser.add_argument("--version", action="version", version=release())
    return parser


def _command() -> int:
    args = _make_parser().parse_intermixed_args()
    if args.diff and args.words:
        raise ConfigError("--diff takes two run folders, and nothing else.")
    if args.diff:
        from ..report.run_diff import differences_between

        print(differences_between(*args.diff))
        return 0

    folders, settings = folders_and_settings(args.words)
    filters = {_SHORT_KEYS.get(key, key): items_of(text) for key, text in settings.items()}
    runs = _read_runs(folders or [Path("outputs")])
    matching = [run for run in runs if any(run.trials_with(filters))]
    if matching:
        print(_listing(matching, filters))
    else:
        _check_keys(filters, runs)
        print("No run has such a trial." if runs else "There are no runs.", file=sys.stderr)
    return 0


def _read_runs(folders: Sequence[Path]) -> list["PastRun"]:
    """Returns the runs in the order in which they started. One that cannot be read gets a warning."""
    from ..study.past_runs import PastRun
    from ..study.store.runfolder import run_folders_below

    runs = []
    for folder in folders:
        if not folder.is_dir():
            raise DataError(f"{folder} is no folder. Name the one that holds your runs, as in: pairnorm-runs DIR")
        for run_folder in run_folders_below(folder):
            try:
                runs.append(PastRun.read(run_folder))
            except DataError as error:
                print(f"Warning: {error}", file=sys.stderr)
    return sorted(runs, key=_start_of)


def _start_of(run: "PastRun") -> datetime:
    """Returns when a run started, in this machine's time zone."""
    try:
        return datetime.fromisoformat(run.manifest.started).astimezone()
    except ValueError:
        return datetime.fromtimestamp(os.path.getmtime(run.folder / "run.json")).astimezone()


def _check_keys(filters: "Filters", runs: Sequence["PastRun"]) -> None:
    known = {key for run in runs for job in run.manifest.jobs for key in job.settings} | {"method"}
    for key in filters:
        if runs and key not in known:
            nearest = nearest_keys(key, known)
            raise ConfigError(f"No run has the key {key}." + (f" Did you mean {nearest[0]}?" if nearest else ""))


def _listing(runs: Sequence["PastRun"], filters: "Filters") -> str:
    rows = [list(_HEADER)]
    for run in runs:
        best = run.best_validation(filters)
        texts = [f"{_start_of(run):%Y-%m-%d %H:%M}", str(run.folder), *map(str, run.counts())]
        texts += [f"{best[1]:.3f} {best[0]}" if best else "", run.manifest.command]
        rows.append(list(map(printable, texts)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    return "\n".join("  ".join([*map(str.ljust, row, widths), row[-1]]) for row in rows)
