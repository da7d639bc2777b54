"""Whole commands, start-up included: on one thread, by default, and two at once."""

import statistics
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from .speed import timed

SWEEP = ["dataset=cora", "norm=pairnorm_si", "depth=[2,4,8,16]", "seed=[0,1,2]", "store=null", "report.figures=false"]


def _together(commands: Sequence[list[str]]) -> list[pd.DataFrame]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(i)) for i in range(len(commands))]
        start = [sys.executable, "-m", "pairnorm_exp"]
        processes = [
            subprocess.Popen(
                [*start, *one, f"hydra.run.dir='{folder}'"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            for one, folder in zip(commands, folders, strict=True)
        ]
        for process in processes:
            output = process.communicate()[0]
            assert process.returncode == 0, output.decode()
        return [pd.read_csv(folder / "results.csv").filter(regex="^(val|test)_|best_epoch") for folder in folders]


def main(args: Namespace) -> None:
    print(f"pairnorm {' '.join(SWEEP)}; medians (and ranges) of {args.seeds} rounds.\n")
    print("| model | threads=1, s | default, s | gain | gain after the start | two at once, over two in turn |")
    print("|---|--:|--:|--:|--:|--:|")
    for model in args.models or ["gcn", "gat"]:
        command = [*SWEEP, f"model={model}", f"train.epochs={args.epochs or 1500}", "device=cpu", *args.data]
        _together([[*command, "train.epochs=1"]])  # compiles
        start, _ = timed(_together, [[*command, "train.epochs=1"]])
        rounds = []
        for _ in range(args.seeds):
            runs = [timed(_together, one) for one in ([[*command, "threads=1"]], [command], [command, command])]
            assert all(table.equals(runs[0][1][0]) for _, tables in runs for table in tables), "the numbers differ"
            rounds.append([seconds for seconds, _ in runs])
        one, default, _ = map(statistics.median, zip(*rounds, strict=True))
        ratios = [(a / b, (a - start) / (b - start), c / (2 * b)) for a, b, c in rounds]
        cells = [f"{statistics.median(r):.2f} ({min(r):.2f}–{max(r):.2f})" for r in zip(*ratios, strict=True)]
        print(f"| {model} | {one:.1f} | {default:.1f} | {' | '.join(cells)} |", flush=True)
