"""What a sweep prints before it trains."""

import textwrap
from collections.abc import Mapping, Sequence

from ..plan.records import DataSummary
from ..study.planning import JobPlan, work_to_do
from ..tabular.reading.layout import Layout
from ..train.forecast import Forecast, gib
from ..train.machine import usable_cores
from ..wording import printable
from .progress import duration
from .workers import Engine


def describe_work(plans: Sequence[JobPlan], engine: Engine) -> str:
    """Says how many trials are stored and how many are to be trained, and what that will take."""
    work = work_to_do(plans, {})
    total = len({key for plan in plans for key in plan.trials})
    awaited = [trial for _, trials in work for trial in trials.values()]
    trials_text = "1 trial" if total == 1 else f"{total} trials"
    counts = f"{trials_text}: {total - len(awaited)} reused from the store, {len(awaited)} to compute."
    if not work:
        return counts
    seconds = sum(trial.seconds for trial in awaited)
    return f"{counts}\n{estimate([job for job, _ in work], seconds, engine, len(work))}"


def estimate(plans: Sequence[JobPlan], core_seconds: float, engine: Engine, jobs_at_once: int) -> str:
    """Says how long so many seconds of one core will take on this launcher, and how much memory."""
    parts = [part for plan in plans for part in plan.parts]
    workers = engine.workers(jobs_at_once)
    cores = plans[0].job.config.threads or engine.threads(jobs_at_once) or usable_cores()
    threadsafe_trials = sum(len(part.trials) for part in parts if part.expected.threadsafe)
    trials_at_once = max(1, min(cores, threadsafe_trials // workers))
    peak = max(_peak(part.expected, trials_at_once) for part in parts)
    time = duration(core_seconds / (workers * trials_at_once))
    whose = " per worker" if workers > 1 else ""
    return f"Rough estimate on a CPU: {time}, {gib(peak)} of memory{whose}."


def _peak(expected: Forecast, trials_at_once: int) -> float:
    one_trial = expected.peak - expected.resident
    running = trials_at_once * one_trial if expected.threadsafe else one_trial
    return expected.resident + min(expected.room, running)


def describe_large_graph(overrides: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Lists the overrides that each method has got from `for_large_graphs`."""
    lines = ["The graph is large, so these methods get cheaper settings:"]
    lines += dict.fromkeys(f"{method}: {' '.join(added)}" for method, added in overrides)
    lines.append("To keep their usual settings, add for_large_graphs.from_nodes=null.")
    return "\n  ".join(lines)


def describe_columns(layouts: Sequence[Layout]) -> str:
    """Lists every column by name, under what it was read as. Tables that were read alike are told once."""
    wrapper = textwrap.TextWrapper(
        width=120, initial_indent="  ", subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    blocks = []
    for layout in layouts:
        lines = [f"{meaning}: {', '.join(map(printable, names))}" for meaning, names in layout.columns.items()]
        lines += layout.suggestions
        blocks.append("\n".join(["How the columns were read:", *map(wrapper.fill, lines)]))
    return "\n".join(dict.fromkeys(blocks))


def describe_data(summaries: Mapping[tuple[str, str], DataSummary]) -> str:
    """Describes the datasets, which are given by name and fingerprint. Splits that look alike are told once."""
    blocks = []
    for (name, _), data in summaries.items():
        splits = f"{data.folds} splits, the first" if data.folds > 1 else "split"
        target = "a number to predict" if data.is_regression else f"{data.classes} classes"
        lines = [
            f"{name}: {data.nodes:,} nodes, {data.edges:,} edges, {data.features:,} features, {target}",
            f"{data.without_features / data.nodes:.1%} without features, "
            f"{data.without_label / data.nodes:.1%} without a label",
            f"{data.split} {splits}: {data.train:,} train, {data.val:,} val, {data.test:,} test",
        ]
        blocks.append("\n  ".join([*lines, *data.notes]))
    return "\n".join(dict.fromkeys(blocks))
