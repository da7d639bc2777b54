"""Us and the baseline in turn, with the same threads, data, epochs and protocol."""

import statistics
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from pairnorm_exp.app.api import compose_jobs
from pairnorm_exp.data.prepare import Problem, prepare
from pairnorm_exp.plan.trial import plan
from pairnorm_exp.runner.datasets import Datasets
from pairnorm_exp.runner.job import fits
from pairnorm_exp.train.machine import computing
from pairnorm_exp.train.scoring import score

from . import baseline
from .isolation import isolated

SGC_EPOCHS, SGC_RATE, SGC_SAMPLE = 1500, 0.4, 7  # the baseline's sampled trial: PairNorm, s = 1, this depth


def _timed(function: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def _ours(overrides: Sequence[str], threads: int) -> tuple[float, list[float]]:
    """Seconds and test accuracies. Masking, propagation and scoring are timed; reading the files is not."""
    seconds, accuracies, datasets = 0.0, [], Datasets()
    with computing(threads):
        for job in compose_jobs(overrides):
            config, dataset = job.config, datasets.get(job.config)
            trials = plan(config, dataset.fingerprint, 1)
            warm_up = [replace(trial, train=replace(trial.train, epochs=2)) for trial in trials[:1]]
            list(fits(config, dataset, warm_up, threads))
            start = time.perf_counter()
            for _, outcome in fits(config, dataset, trials, threads):
                assert not isinstance(outcome, Exception), outcome
                accuracies.append(score(*outcome, False).scores["test_acc"] or 0.0)
            seconds += time.perf_counter() - start
    return seconds, accuracies


def _problem(overrides: Sequence[str], threads: int) -> Problem:
    torch.set_flush_denormal(True)  # the baseline gets this too
    torch.set_num_threads(threads)
    config = compose_jobs(overrides)[0].config
    problem = prepare(Datasets().get(config), plan(config, "", 1)[0].inputs)
    return replace(problem, graph=problem.graph.to(config.device), labels=problem.labels.to(config.device))


def _baseline_head(overrides: Sequence[str], threads: int, seed: int) -> tuple[float, float]:
    problem = _problem(overrides, threads)
    features = baseline.sgc_features(problem, 1.0, SGC_SAMPLE)
    baseline.sgc_head(problem, features, 2, seed)
    return _timed(baseline.sgc_head, problem, features, SGC_EPOCHS, seed)


def _baseline_deep(
    overrides: Sequence[str], threads: int, model: str, depth: int, epochs: int, seed: int
) -> tuple[float, float]:
    problem = _problem(overrides, threads)
    baseline.deep(problem, model, 2, True, 1, seed)
    sparse = min((False, True), key=lambda form: _timed(baseline.deep, problem, model, depth, form, 2, seed)[0])
    return _timed(baseline.deep, problem, model, depth, sparse, epochs, seed)


def spread(values: Sequence[float]) -> str:
    return f"{statistics.mean(values):.3f}" + (f"±{statistics.stdev(values):.3f}" if len(values) > 1 else "")


def _row(
    name: str,
    seconds: tuple[float, float],
    ratios: Sequence[float],
    peaks: tuple[float, float],
    *accuracies: Sequence[float],
) -> None:
    ratio = f"{seconds[1] / seconds[0]:.1f}× ({min(ratios):.1f}–{max(ratios):.1f})"
    cells = [name, *(f"{s:.2f}" for s in seconds), ratio, f"{peaks[0]:.2f} / {peaks[1]:.2f}", *map(spread, accuracies)]
    print(f"| {' | '.join(cells)} |", flush=True)


def _sgc(dataset: str, common: list[str], args: Namespace) -> str:
    common = [*common, f"missing_rate={SGC_RATE}"]
    theirs = []
    for seed in range(args.seeds):
        theirs.append(isolated(_baseline_head, [*common, f"seed={seed}"], args.threads, seed))
        if seed == 0:
            (seconds, sweep), peak = isolated(_ours, ["experiment=table1", *common], args.threads)
    (_, accuracies), _ = isolated(
        _ours, [*common, f"depth={SGC_SAMPLE}", f"seed={list(range(args.seeds))}"], args.threads
    )
    totals = [one[0][0] * len(sweep) for one in theirs]
    times, peaks = (seconds, statistics.median(totals)), (peak, max(one[1] for one in theirs))
    _row(
        f"{dataset} SGC, {len(sweep)} trials",
        times,
        [t / seconds for t in totals],
        peaks,
        accuracies,
        [one[0][1] for one in theirs],
    )

    graph = _problem(common, args.threads).graph
    work = 2 * graph.x.shape[1] * graph.num_classes * (2 * len(graph.train) + len(graph.val)) * SGC_EPOCHS * len(sweep)
    square = torch.randn(2048, 2048)
    limit = 2 * 2048**3 / min(_timed(torch.mm, square, square)[0] for _ in range(10))
    return (
        f"{dataset}: the SGC sweep's {work / 1e12:.1f} TFLOP of dense products would take {work / limit:.1f} s at this "
        f"CPU's best matrix-product rate, {limit / 1e9:.0f} GFLOP/s; "
        f"it ran at {work / seconds / limit:.0%} of that rate."
    )


def _deep(dataset: str, model: str, depth: int, common: list[str], args: Namespace) -> None:
    ours, theirs, epochs = [], [], args.epochs or max(20, 200 // depth)
    for seed in range(args.seeds):
        overrides = [*common, f"model={model}", "norm=pairnorm_si", "adjacency=sym", f"depth={depth}", f"seed={seed}"]
        ours.append(isolated(_ours, [*overrides, f"train.epochs={epochs}"], args.threads))
        theirs.append(isolated(_baseline_deep, overrides, args.threads, model, depth, epochs, seed))
    a, b = ([one[0][0] for one in side] for side in (ours, theirs))
    peaks = max(one[1] for one in ours), max(one[1] for one in theirs)
    name, ratios = (
        f"{dataset} {model.upper()}, depth {depth}, {epochs} epochs",
        [y / x for x, y in zip(a, b, strict=True)],
    )
    _row(name, (sum(a), sum(b)), ratios, peaks, [one[0][1][0] for one in ours], [one[0][1] for one in theirs])


def _start_up() -> None:
    for argument in ("--help", "missing_rate=80"):
        command = [sys.executable, "-m", "pairnorm_exp", argument]
        seconds = [_timed(lambda c: subprocess.run(c, capture_output=True), command)[0] for _ in range(5)]
        print(f"pairnorm {argument}: {statistics.median(seconds):.2f} s")


def main(args: Namespace) -> None:
    print(
        f"SGC: Table 1's grid at {SGC_RATE:.0%} missing. The baseline is timed on a sample of {args.seeds} heads "
        f"and scaled up, its propagation not counted.\n"
        f"GCN and GAT: {args.seeds} trials with PairNorm-SI.\n\n"
        "| work | ours, s | baseline, s | ratio (range) | peak GiB, ours / baseline | our accuracy | baseline's |\n"
        "|---|--:|--:|--:|--:|--:|--:|",
        flush=True,
    )
    limits = []
    for dataset in args.datasets or ["cora", "citeseer"]:
        common = [
            f"dataset={dataset}",
            f"device={args.device}",
            *([f"data_root='{args.data_root}'"] if args.data_root else []),
        ]
        for model in args.models or ["sgc", "gcn", "gat"]:
            if model == "sgc":
                limits.append(_sgc(dataset, common, args))
                continue
            for depth in args.depths:
                _deep(dataset, model, depth, common, args)
    print("", *limits, sep="\n")
    _start_up()
