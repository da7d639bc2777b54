"""Times whole commands, start-up included: on one thread, by default, and two at once."""

import statistics
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from .speed import median_and_range, timed

SWEEP = ["dataset=cora", "norm=pairnorm_si", "depth=[2,4,8,16]", "seed=[0,1,2]", "store=null", "report.figures=false"]


class _Round(NamedTuple):
    """Holds the seconds of each way to run the command."""

    one_thread: float
    default: float
    two_at_once: float


def _run_together(commands: Sequence[list[str]]) -> list[pd.DataFrame]:
    """Runs the commands at the same time, and returns each one's scores and best epochs."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(i)) for i in range(len(commands))]
        processes = []
        for overrides, folder in zip(commands, folders, strict=True):
            arguments = [sys.executable, "-m", "pairnorm_exp", *overrides, f"hydra.run.dir='{folder}'"]
            processes.append(subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
        for process in processes:
            output, _ = process.communicate()
            assert process.returncode == 0, output.decode()
        return [pd.read_csv(folder / "results.csv").filter(regex="^(val|test)_|best_epoch") for folder in folders]


def _time_round(command: list[str]) -> _Round:
    one_thread, [expected] = timed(_run_together, [[*command, "threads=1"]])
    default, default_tables = timed(_run_together, [command])
    two_at_once, paired_tables = timed(_run_together, [command, command])
    assert all(table.equals(expected) for table in default_tables + paired_tables), "the numbers differ"
    return _Round(one_thread, default, two_at_once)


def main(args: Namespace) -> None:
    """Prints a row for each model."""
    print(f"pairnorm {' '.join(SWEEP)}; medians (and ranges) of {args.seeds} rounds.\n")
    print("| model | threads=1, s | default, s | gain | gain after the start | two at once, over two in turn |")
    print("|---|--:|--:|--:|--:|--:|")
    for model in args.models or ["gcn", "gat"]:
        command = [*SWEEP, f"model={model}", f"train.epochs={args.epochs or 1500}", "device=cpu", *args.data]
        one_epoch = [*command, "train.epochs=1"]
        _run_together([one_epoch])  # compiles
        start_up, _ = timed(_run_together, [one_epoch])
        rounds = [_time_round(command) for _ in range(args.seeds)]
        cells = [
            model,
            f"{statistics.median(seconds.one_thread for seconds in rounds):.1f}",
            f"{statistics.median(seconds.default for seconds in rounds):.1f}",
            median_and_range([seconds.one_thread / seconds.default for seconds in rounds]),
            median_and_range([(seconds.one_thread - start_up) / (seconds.default - start_up) for seconds in rounds]),
            median_and_range([seconds.two_at_once / (2 * seconds.default) for seconds in rounds]),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
