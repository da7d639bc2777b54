"""Times us and both baselines in turn, in one process, with the same threads, data and protocol."""

import statistics
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data.prepare import Problem, prepare
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.study.planning import PlannedTrial, by_job, plan_trials
from pairnorm_exp.study.running import run_trials
from pairnorm_exp.train.machine import torch_threads

from . import baseline, tuned

SGC_EPOCHS = 1500
SGC_RATE = 0.4
SGC_DEPTH = 7  # accuracies are compared at this depth, for PairNorm with s = 1
_DATASETS = Datasets()


class _Round(NamedTuple):
    """The seconds that each side took for the same work."""

    ours: float
    tuned: float
    plain: float


def timed(function: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    """Returns the seconds that a call took, and its result."""
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def spread(values: Sequence[float]) -> str:
    """Writes the mean and, for several values, the standard deviation."""
    mean = f"{statistics.mean(values):.3f}"
    return f"{mean}±{statistics.stdev(values):.3f}" if len(values) > 1 else mean


def median_and_range(values: Sequence[float]) -> str:
    """Writes the median, and then the least and the greatest value in brackets."""
    return f"{statistics.median(values):.2f} ({min(values):.2f}–{max(values):.2f})"


def usual_epochs(depth: int) -> int:
    """Returns how many epochs of a network are timed, unless `--epochs` says."""
    return max(100, 1000 // depth)


def _planned(overrides: Sequence[str]) -> list[PlannedTrial]:
    return plan_trials(compose_jobs(overrides), _DATASETS)


def timed_trials(overrides: Sequence[str], threads: int) -> tuple[float, list[float]]:
    """Returns the seconds and the test accuracies. Everything is timed but reading the files and planning."""
    overrides = [*overrides, f"threads={threads}"]
    short_jobs = by_job(_planned([*overrides, "train.epochs=2"]))
    run_trials([planned for job in short_jobs for planned in (job[0], job[-1])], _DATASETS)
    trials = _planned(overrides)
    seconds, records = timed(lambda: run_trials(trials, _DATASETS))
    results = [record.result for record in records.values()]
    assert all(results), overrides
    return seconds, [result.scores["test_acc"] or 0.0 for result in results if result]


def problem_of(overrides: Sequence[str]) -> Problem:
    """Returns the problem of the first trial, on its device."""
    first = _planned(overrides)[0]
    problem = prepare(_DATASETS.get(first.config), first.trial.inputs)
    device = first.config.device
    return replace(problem, graph=problem.graph.to(device), labels=problem.labels.to(device))


def seconds_per_epoch(fit: Callable[[int], Any], epochs: int) -> float:
    """Times a sample of so many epochs, and takes away the time of the set-up."""
    fit(1)
    with_sample, _ = timed(fit, 2 + epochs)
    without_sample, _ = timed(fit, 2)
    return (with_sample - without_sample) / epochs


def sgc_script_seconds(problem: Problem, heads: int, seed: int) -> tuple[float, float]:
    """Returns the seconds that the tuned and the plain script need for so many heads, scaled from a sample."""
    features = baseline.sgc_features(problem, 1.0, SGC_DEPTH)
    all_heads = seconds_per_epoch(partial(tuned.sgc_heads, problem, [features] * heads, seed=seed), 30)
    one_head = seconds_per_epoch(partial(baseline.sgc_head, problem, features, seed=seed), 300)
    return all_heads * SGC_EPOCHS, one_head * SGC_EPOCHS * heads


def _print_row(name: str, rounds: Sequence[_Round], *accuracies: Sequence[float]) -> None:
    cells = [name, *(f"{statistics.median(side):.2f}" for side in zip(*rounds, strict=True))]
    over_tuned = [times.tuned / times.ours for times in rounds]
    over_plain = [times.plain / times.ours for times in rounds]
    for ratios in (over_tuned, over_plain):
        cells.append(f"{statistics.median(ratios):.1f}× ({min(ratios):.1f}–{max(ratios):.1f})")
    print(f"| {' | '.join([*cells, *map(spread, accuracies)])} |", flush=True)


def _sgc(dataset: str, common: list[str], args: Namespace) -> None:
    rounds = []
    our_accuracies = []
    tuned_accuracies = []
    for seed in range(args.seeds):
        overrides = [*common, f"missing_rate={SGC_RATE}", f"seed={seed}"]
        seconds, sweep = timed_trials(["experiment=table1", *overrides], args.threads)
        problem = problem_of(overrides)
        tuned_seconds, plain_seconds = sgc_script_seconds(problem, len(sweep), seed)
        rounds.append(_Round(ours=seconds, tuned=tuned_seconds, plain=plain_seconds))
        _, accuracy = timed_trials([*overrides, f"depth={SGC_DEPTH}"], args.threads)
        our_accuracies += accuracy
        features = baseline.sgc_features(problem, 1.0, SGC_DEPTH)
        tuned_accuracies += tuned.sgc_heads(problem, [features], SGC_EPOCHS, seed)
    _print_row(f"{dataset} SGC, {len(sweep)} trials", rounds, our_accuracies, tuned_accuracies)


def _deep(dataset: str, model: str, depth: int, common: list[str], args: Namespace) -> None:
    epochs = args.epochs or usual_epochs(depth)
    rounds = []
    our_accuracies = []
    tuned_accuracies = []
    for seed in range(args.seeds):
        overrides = [*common, f"model={model}", "norm=pairnorm_si", "adjacency=sym", f"depth={depth}", f"seed={seed}"]
        problem = problem_of(overrides)
        tuned.deep(problem, model, depth, 2, seed, tuned.Settings())  # to warm up
        our_seconds, accuracy = timed_trials([f"train.epochs={epochs}", *overrides], args.threads)
        tuned_seconds, tuned_accuracy = timed(tuned.deep, problem, model, depth, epochs, seed, tuned.Settings())
        # The plain script may hold its features dense or sparse, and the quicker form counts.
        forms = [partial(baseline.deep, problem, model, depth, sparse, seed=seed) for sparse in (False, True)]
        plain_seconds = epochs * min(seconds_per_epoch(form, 4) for form in forms)
        rounds.append(_Round(ours=our_seconds, tuned=tuned_seconds, plain=plain_seconds))
        our_accuracies += accuracy
        tuned_accuracies.append(tuned_accuracy)
    _print_row(f"{dataset} {model.upper()}, depth {depth}, {epochs} epochs", rounds, our_accuracies, tuned_accuracies)


def _start_up() -> None:
    for argument in ("--help", "missing_rate=80"):
        command = partial(subprocess.run, [sys.executable, "-m", "pairnorm_exp", argument], capture_output=True)
        seconds = [timed(command)[0] for _ in range(5)]
        print(f"pairnorm {argument}: {statistics.median(seconds):.2f} s")


def main(args: Namespace) -> None:
    print(
        f"Medians of {args.seeds} rounds. SGC: Table 1's grid at {SGC_RATE:.0%} missing. GCN and GAT: PairNorm-SI.\n"
        "The plain script's times, and both scripts' for SGC, are scaled from a sample of the epochs.\n\n"
        "| work | ours, s | tuned, s | plain, s | over tuned (range) | over plain | our accuracy | tuned |\n"
        "|---|--:|--:|--:|--:|--:|--:|--:|",
        flush=True,
    )
    for dataset in args.datasets or ["cora", "citeseer"]:
        common = [f"dataset={dataset}", f"device={args.device}", *args.data]
        with torch_threads(args.threads):  # the baselines get denormals flushed too
            for model in args.models or ["sgc", "gcn", "gat"]:
                if model == "sgc":
                    _sgc(dataset, common, args)
                else:
                    for depth in args.depths:
                        _deep(dataset, model, depth, common, args)
    _start_up()
