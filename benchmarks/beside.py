"""Measures `auto` in this checkout and in another, in turns: what it costs to train, or to score one new row."""

import json
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from . import cold_start, relations
from .speed import median_and_range
from .updates import RATINGS

_SCRIPT = Path(__file__).with_name("in_a_checkout.py")
_TASKS: dict[str, dict[str, Any]] = {name: {} for name in cold_start.TASKS} | relations.TASKS | {"ratings": RATINGS}


def _call(checkout: Path, scratch: Path, function: str, **arguments: Any) -> dict[str, float]:
    """Calls a function of the script with that checkout's package, in a new process."""
    scratch.mkdir(exist_ok=True)
    command = [sys.executable, "-P", str(_SCRIPT), function, json.dumps(arguments, default=str)]
    output = subprocess.check_output(command, cwd=scratch, env=os.environ | {"PYTHONPATH": str(checkout)}, text=True)
    return json.loads(output.splitlines()[-1])


def _one_row(checkouts: dict[str, Path], scratch: Path, args: Namespace) -> None:
    folder = (args.data_root / "tables/ratings").absolute()
    for side, checkout in checkouts.items():
        _call(checkout, scratch / side, "fit", folder=folder, keys=RATINGS, threads=args.threads)
    seconds: dict[str, list[float]] = {side: [] for side in checkouts}
    for _ in range(args.seeds):
        for side, checkout in checkouts.items():
            seconds[side].append(_call(checkout, scratch / side, "score_rows", folder=folder)["seconds"])
    for side, rounds in seconds.items():
        print(f"{side}: {min(rounds):.3f} to {max(rounds):.3f} s for one row of ratings")
    ratios = [other / this for this, other in zip(seconds["this"], seconds["other"], strict=True)]
    print(f"times as fast: {median_and_range(ratios)}")


def _training(checkouts: dict[str, Path], scratch: Path, args: Namespace) -> None:
    rows = []
    for task in args.datasets or _TASKS:
        folder = (args.data_root / "tables" / task).absolute()
        for seed in range(args.seeds):
            for side, checkout in checkouts.items():
                arguments = {"folder": folder, "keys": _TASKS[task], "seed": seed, "threads": args.threads}
                measured = _call(checkout, scratch / side, "train", **arguments)
                rows.append({"task": task, "seed": seed, "side": side, **measured})
                print(rows[-1], flush=True)
    table = pd.DataFrame(rows)
    if args.out:
        table.to_csv(args.out, index=False)
    means = table.pivot_table(["seconds", "val", "test"], index="task", columns="side", sort=False)
    print(means.round(3).to_string())
    print(f"share of the CPU time: {means['seconds', 'this'].sum() / means['seconds', 'other'].sum():.2f}")
    for part in ("val", "test"):
        print(f"change of the mean {part} score: {(means[part, 'this'] - means[part, 'other']).mean():+.4f}")


def main(args: Namespace) -> None:
    """Prints the measurements of both checkouts, and how they compare."""
    if not args.beside:
        raise SystemExit("Name the other checkout with --beside DIR. `git worktree add DIR COMMIT` makes one.")
    checkouts = {"this": Path(__file__).parents[1], "other": args.beside.absolute()}
    with tempfile.TemporaryDirectory() as scratch:
        measure = _one_row if args.part == "one-row" else _training
        measure(checkouts, Path(scratch), args)
