"""What a sweep prints before it trains."""

import textwrap
from collections.abc import Sequence

from ..plan.costs import GIB
from ..plan.metrics import CLASSES
from ..study.datasets import Datasets
from ..study.memory import usable_memory
from ..study.planning import PlannedTrial, by_job
from ..train.forecast import gib
from ..train.machine import usable_cores
from .engine import Engine
from .progress import duration


def describe_data(trials: Sequence[PlannedTrial], with_notes: bool = True) -> str:
    """Describes the trials' datasets. Splits that look alike are told once."""
    blocks = []
    for first, *_ in by_job(trials):
        data = first.data
        splits = f"{data.folds} splits, the first" if data.folds > 1 else "split"
        target = f"{data.classes} classes" if data.kind is CLASSES else "a number to predict"
        lines = [
            f"{first.job.names['dataset']}: {data.nodes:,} nodes, {data.edges:,} edges, {data.features:,} features, "
            f"{target}",
            f"{data.without_features / data.nodes:.1%} without features, "
            f"{data.without_label / data.nodes:.1%} without a label",
            f"{data.split} {splits}: {data.train:,} train, {data.val:,} val, {data.test:,} test",
        ]
        blocks.append("\n  ".join([*lines, *data.notes] if with_notes else lines))
    return "\n".join(dict.fromkeys(blocks))


def describe_columns(datasets: Datasets) -> list[str]:
    """Lists every column of users' tables, under what it was read as. Tables that were read alike are told once."""
    wrapper = textwrap.TextWrapper(
        width=120, initial_indent="  ", subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    blocks = ["\n".join(["How the columns were read:", *map(wrapper.fill, lines)]) for lines in datasets.column_lines]
    return list(dict.fromkeys(blocks))


def describe_work(reused: int, missing: int) -> str:
    """Says how many trials are stored, and how many are to be trained."""
    trials = "1 trial" if reused + missing == 1 else f"{reused + missing} trials"
    return f"{trials}: {reused} reused from the store, {missing} to compute."


def describe_memory(trials: Sequence[PlannedTrial], engine: Engine, jobs_at_once: int) -> str:
    """Says how much memory the trials may take on this launcher."""
    at_once = _trials_at_once(trials, engine, jobs_at_once)
    peaks = []
    for first, *_ in by_job(trials):
        expected = first.expected
        running = (at_once if expected.threadsafe else 1) * (expected.peak - expected.resident)
        peaks.append(expected.resident + min(expected.room, running))
    whose = " per worker" if engine.workers(jobs_at_once) > 1 else ""
    return f"They need at most about {gib(max(peaks))} of memory{whose}."


def describe_time(
    trials: Sequence[PlannedTrial], datasets: Datasets, engine: Engine, jobs_at_once: int, times: float = 1
) -> str:
    """Trains a few epochs, and says how long it would take to train these trials so many times."""
    from ..study.timing import measure_seconds

    if not engine.local and max(planned.expected.peak for planned in trials) > usable_memory():
        return f"Their time is not measured, because this machine has only {usable_memory() / GIB:.1f} GiB."
    at_once = engine.workers(jobs_at_once) * _trials_at_once(trials, engine, jobs_at_once)
    seconds = times * measure_seconds(trials, datasets) / at_once
    stops_early = any(planned.trial.method.train.patience for planned in trials)
    ending = ", or less if they stop early." if stops_early else "."
    return f"Judged by a few epochs here, they take about {duration(seconds)}{ending}"


def _trials_at_once(trials: Sequence[PlannedTrial], engine: Engine, jobs_at_once: int) -> int:
    """Returns how many of the trials one worker may train side by side."""
    cores = trials[0].config.threads or engine.threads(jobs_at_once) or usable_cores()
    threadsafe_trials = sum(planned.expected.threadsafe for planned in trials)
    return max(1, min(cores, threadsafe_trials // engine.workers(jobs_at_once)))
