"""What a sweep prints before it trains."""

import textwrap
from collections.abc import Mapping, Sequence

from ..plan.records import DataSummary, Layout
from ..tables.advice import shown
from ..train.forecast import gib
from ..train.machine import usable_cores
from .planning import Planned, awaited
from .progress import duration
from .workers import Engine


def describe_work(planned: Sequence[Planned], engine: Engine) -> str:
    work, total = awaited(planned, {}), len({key for one in planned for key in one.trials})
    new = sum(len(trials) for _, trials in work)
    counts = f"{total} trials: {total - new} reused from the store, {new} to compute."
    if not work:
        return counts
    seconds = sum(cost for _, trials in work for _, cost in trials.values())
    return f"{counts}\n{estimate([one for one, _ in work], seconds, engine, len(work))}"


def estimate(planned: Sequence[Planned], core_seconds: float, engine: Engine, at_once: int) -> str:
    parts, workers = [part for one in planned for part in one.parts], engine.workers(at_once)
    cores = planned[0].job.config.threads or engine.threads(at_once) or usable_cores()
    trials = sum(len(part.trials) for part in parts if part.expected.threadsafe)
    beside = max(1, min(cores, trials // workers))
    peak = max(
        one.resident + min(one.room, (beside if one.threadsafe else 1) * (one.peak - one.resident))
        for one in (part.expected for part in parts)
    )
    seconds = core_seconds / (workers * beside)
    return f"Rough estimate on a CPU: {duration(seconds)}, {gib(peak)} of memory{' per worker' * (workers > 1)}."


def describe_columns(layouts: Sequence[Layout]) -> str:
    """Every column by name, under what it was read as."""
    wrap = textwrap.TextWrapper(
        120, initial_indent="  ", subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    ).fill
    blocks = [
        [wrap(f"{meaning}: {', '.join(map(shown, names))}") for meaning, names in layout.columns.items()]
        for layout in layouts
    ]
    return "".join(dict.fromkeys("\n".join(["How the columns were read:", *lines, ""]) for lines in blocks))


def describe_data(summaries: Mapping[tuple[str, str], DataSummary]) -> str:
    """summaries: by the dataset's name and fingerprint. Splits that look alike are told once."""
    blocks = []
    for (name, _), data in summaries.items():
        splits = f"{data.folds} splits, the first" if data.folds > 1 else "split"
        lines = [
            f"{name}: {data.nodes:,} nodes, {data.edges:,} edges, {data.features:,} features, {data.classes} classes",
            f"{data.without_features / data.nodes:.1%} without features, "
            f"{data.without_label / data.nodes:.1%} without a label",
            f"{data.split} {splits}: {data.train:,} train, {data.val:,} val, {data.test:,} test",
        ]
        blocks.append("\n  ".join([*lines, *data.notes]))
    return "\n".join(dict.fromkeys(blocks))
