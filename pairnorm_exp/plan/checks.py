"""The checks that hold across the jobs of a sweep."""

from collections.abc import Collection, Sequence

from ..errors import ConfigError
from . import MAX_TRIALS, TRAINING_PLUG_INS, within
from .job import Job
from .task import may_be_chosen, task_settings

_KEEPING_THE_MODEL = ("predict", "save", "refit", "explain")
_SAME_IN_EVERY_JOB = ("select_over", "ensemble", *_KEEPING_THE_MODEL, "diagnose", "dry_run", "logger", "store")


def check_sweep(jobs: Sequence[Job]) -> None:
    """Refuses jobs that are each valid, but make no sense together."""
    check_select_over(jobs[0].config.select_over, {key for job in jobs for key in job.settings})
    _check_arguments_have_a_target(jobs)
    for key in _SAME_IN_EVERY_JOB:
        if len({getattr(job.config, key) for job in jobs}) > 1:
            raise ConfigError(f"{key} holds for the whole sweep. Give it one value.")
    if jobs[0].config.keeps_model:
        _check_one_task(jobs)
    trials = sum(job.size for job in jobs)
    if trials > MAX_TRIALS:
        raise ConfigError(
            f"This sweep has {trials:,} trials; the limit is {MAX_TRIALS:,}. Split it; parts share a store."
        )


def _check_one_task(jobs: Sequence[Job]) -> None:
    """Refuses to choose one model among several tasks, since it would be that of the easiest task."""
    first = jobs[0]
    other = next((job for job in jobs if job.task != first.task), None)
    if other is None:
        return
    ours = task_settings(first.settings)
    theirs = task_settings(other.settings)
    differing = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
    key = min(differing, key=lambda key: key.count("."))  # a group's name stands for the keys below it
    flag = next(name for name in _KEEPING_THE_MODEL if getattr(first.config, name))
    raise ConfigError(
        f"{flag}=true needs one task, but this sweep has several values of "
        f"{key}. Their validation scores cannot be compared. Give {key} one value, and run a command for each."
    )


def _check_arguments_have_a_target(jobs: Sequence[Job]) -> None:
    """Refuses arguments for a plug-in that no job names, since they would be ignored."""
    for section in ["logger", *(f"train.{name}" for name in TRAINING_PLUG_INS)]:
        target = f"{section}._target_"
        arguments = [key for key in jobs[0].settings if key.startswith(f"{section}.") and key != target]
        if arguments and not any(job.settings.get(target) for job in jobs):
            raise ConfigError(f"{arguments[0]} is for a plug-in, and none is named. Add {target}=module.name.")


def check_select_over(select_over: Sequence[str], known_keys: Collection[str]) -> None:
    """Refuses a key that validation may not choose, or that no job has."""
    for key in select_over:
        if not may_be_chosen(key):
            raise ConfigError(
                f"select_over has {key}, which defines the task, so validation cannot choose it. Leave it out: "
                "seeds and split seeds are averaged, and the others get rows or columns of their own."
            )
        if not any(within(known, [key]) for known in known_keys):
            raise ConfigError(
                f"select_over has {key}, which is not a key. Write, say, select_over=[depth,norm.scale,train.lr]."
            )
