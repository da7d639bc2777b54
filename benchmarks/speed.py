"""Us and both baselines in turn, in one process, with the same threads, data and protocol."""

import statistics
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pairnorm_exp.app.api import compose_jobs
from pairnorm_exp.data.prepare import Problem, prepare
from pairnorm_exp.plan.trial import plan
from pairnorm_exp.runner.datasets import Datasets
from pairnorm_exp.runner.training import Order, train
from pairnorm_exp.train.machine import computing

from . import baseline, tuned

SGC_EPOCHS, SGC_RATE, SGC_DEPTH = 1500, 0.4, 7  # accuracies are compared for PairNorm with s = 1 at this depth
_DATASETS = Datasets()


def timed(function: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def spread(values: Sequence[float]) -> str:
    return f"{statistics.mean(values):.3f}" + (f"±{statistics.stdev(values):.3f}" if len(values) > 1 else "")


def _orders(overrides: Sequence[str]) -> list[Order]:
    pairs = [(job.config, _DATASETS.get(job.config)) for job in compose_jobs(overrides)]
    return [Order(config, dataset, plan(config, dataset.fingerprint, 1)) for config, dataset in pairs]


def _ours(overrides: Sequence[str], threads: int) -> tuple[float, list[float]]:
    """Seconds and test accuracies. Masking, propagation and scoring are timed; reading the files is not."""
    warm_up, orders = _orders([*overrides, "train.epochs=2"]), _orders(overrides)
    list(train([replace(order, trials=order.trials[:1] + order.trials[1:][-1:]) for order in warm_up], threads))
    seconds, done = timed(lambda: list(train(orders, threads)))
    assert all(one.record.result for one in done), overrides
    return seconds, [result.scores["test_acc"] for one in done if (result := one.record.result)]


def _problem(overrides: Sequence[str]) -> Problem:
    order = _orders(overrides)[0]
    problem, device = prepare(order.dataset, order.trials[0].inputs), order.config.device
    return replace(problem, graph=problem.graph.to(device), labels=problem.labels.to(device))


def _per_epoch(fit: Callable[[int], Any], epochs: int) -> float:
    """Seconds, from a sample, without the set-up."""
    fit(1)
    return (timed(fit, 2 + epochs)[0] - timed(fit, 2)[0]) / epochs


def _row(name: str, rounds: Sequence[tuple[float, ...]], *accuracies: Sequence[float]) -> None:
    """rounds: the seconds of ours, the tuned script and the plain one."""
    cells = [name, *(f"{statistics.median(side):.2f}" for side in zip(*rounds, strict=True))]
    for side in (1, 2):
        ratios = [one[side] / one[0] for one in rounds]
        cells.append(f"{statistics.median(ratios):.1f}× ({min(ratios):.1f}–{max(ratios):.1f})")
    print(f"| {' | '.join([*cells, *map(spread, accuracies)])} |", flush=True)


def _sgc(dataset: str, common: list[str], args: Namespace) -> None:
    rounds, ours, theirs = [], [], []
    for seed in range(args.seeds):
        overrides = [*common, f"missing_rate={SGC_RATE}", f"seed={seed}"]
        seconds, sweep = _ours(["experiment=table1", *overrides], args.threads)
        problem = _problem(overrides)
        features = baseline.sgc_features(problem, 1.0, SGC_DEPTH)
        batched = _per_epoch(partial(tuned.sgc_heads, problem, [features] * len(sweep), seed=seed), 30)
        single = _per_epoch(partial(baseline.sgc_head, problem, features, seed=seed), 300)
        rounds.append((seconds, batched * SGC_EPOCHS, single * SGC_EPOCHS * len(sweep)))
        ours += _ours([*overrides, f"depth={SGC_DEPTH}"], args.threads)[1]
        theirs += tuned.sgc_heads(problem, [features], SGC_EPOCHS, seed)
    _row(f"{dataset} SGC, {len(sweep)} trials", rounds, ours, theirs)


def _deep(dataset: str, model: str, depth: int, common: list[str], args: Namespace) -> None:
    rounds, ours, theirs, epochs = [], list[float](), list[float](), args.epochs or max(100, 1000 // depth)
    for seed in range(args.seeds):
        overrides = [*common, f"model={model}", "norm=pairnorm_si", "adjacency=sym", f"depth={depth}", f"seed={seed}"]
        problem = _problem(overrides)
        tuned.deep(problem, model, depth, 2, seed)
        a, accuracy = _ours([f"train.epochs={epochs}", *overrides], args.threads)
        b, other = timed(tuned.deep, problem, model, depth, epochs, seed)
        forms = [partial(baseline.deep, problem, model, depth, sparse, seed=seed) for sparse in (False, True)]
        rounds.append((a, b, epochs * min(_per_epoch(form, 4) for form in forms)))
        ours, theirs = ours + accuracy, [*theirs, other]
    _row(f"{dataset} {model.upper()}, depth {depth}, {epochs} epochs", rounds, ours, theirs)


def _start_up() -> None:
    for argument in ("--help", "missing_rate=80"):
        command = [sys.executable, "-m", "pairnorm_exp", argument]
        seconds = [timed(lambda c: subprocess.run(c, capture_output=True), command)[0] for _ in range(5)]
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
        with computing(args.threads):  # the baselines get denormals flushed too
            for model in args.models or ["sgc", "gcn", "gat"]:
                if model == "sgc":
                    _sgc(dataset, common, args)
                for depth in args.depths if model != "sgc" else ():
                    _deep(dataset, model, depth, common, args)
    _start_up()
