"""The checks that hold across the jobs of a sweep."""

from collections.abc import Iterable, Sequence

from ..errors import ConfigError
from . import MAX_TRIALS, within
from .job import Job
from .task import may_be_chosen

_SAME_IN_EVERY_JOB = ("select_over", "ensemble", "predict", "save", "diagnose", "dry_run")


def check_sweep(jobs: Sequence[Job]) -> None:
    """Refuses jobs that are each valid, but make no sense together."""
    _check_select_over(jobs)
    for key in _SAME_IN_EVERY_JOB:
        if len({getattr(job.config, key) for job in jobs}) > 1:
            raise ConfigError(f"{key} holds for the whole sweep. Give it one value.")
    config = jobs[0].config
    if config.keeps_model and not one_task(jobs):
        raise ConfigError(
            f"{'predict' if config.predict else 'save'}=true needs one dataset, dataset.split, missing_rate and "
            "select_by. Give each one value."
        )
    trials = sum(job.size for job in jobs)
    if trials > MAX_TRIALS:
        raise ConfigError(
            f"This sweep has {trials:,} trials; the limit is {MAX_TRIALS:,}. Split it; parts share a store."
        )


def one_task(jobs: Iterable[Job]) -> bool:
    """Says whether the validation scores of all these jobs can be compared."""
    return (
        len({(c.dataset.loader, c.dataset.split, c.missing_rate, c.select_by) for c in (j.config for j in jobs)}) == 1
    )


def _check_select_over(jobs: Sequence[Job]) -> None:
    known_keys = {key for job in jobs for key in job.settings}
    for key in jobs[0].config.select_over:
        if not may_be_chosen(key):
            raise ConfigError(
                f"select_over has {key}, which defines the task, so validation cannot choose it. Leave it out: "
                "seeds and split seeds are averaged, and the others get rows or columns of their own."
            )
        if not any(within(known, [key]) for known in known_keys):
            raise ConfigError(
                f"select_over has {key}, which is not a key. Write, say, select_over=[depth,norm.scale,train.lr]."
            )
