"""A job is one composed config. These are the checks that hold across the jobs of a sweep."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..errors import ConfigError
from . import MAX_TRIALS
from .config import Config

SPLIT_SEED = "dataset.split_seed"
# How a dataset's features and weights are read is part of the method. The rest of it is the task.
_PREPROCESSING = ("feature_norm", "ignore", "categorical", "max_categories", "weight_column", "transform")


@dataclass(frozen=True)
class Job:
    overrides: list[str]
    resolved: dict[str, Any]
    names: dict[str, str]  # the chosen option of each config group
    config: Config

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The config by dotted key, with each group's name under the group's key."""
        return flat(self.resolved) | self.names

    def selecting_by(self, select_by: str) -> "Job":
        return replace(
            self, resolved=self.resolved | {"select_by": select_by}, config=replace(self.config, select_by=select_by)
        )

    def per_split_seed(self) -> list["Job"]:
        """A list of split seeds gives the very trials that a sweep over them does."""
        return [
            replace(
                self,
                resolved=self.resolved | {"dataset": self.resolved["dataset"] | {"split_seed": seed}},
                config=replace(self.config, dataset=replace(self.config.dataset, split_seed=(seed,))),
            )
            for seed in self.config.dataset.split_seed
        ]


def flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in values.items():
        found |= flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return found


def within(key: str, sections: Iterable[str]) -> bool:
    """Whether the key is one of these, or lies below one."""
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def defines_task(key: str) -> bool:
    """Such keys are averaged over or compared side by side. Choosing one would pick the easiest task."""
    task = within(key, ("seed", "select_by", "missing_rate", "missing_pattern", "dataset"))
    return task and not within(key.removeprefix("dataset."), _PREPROCESSING)


def one_task(jobs: Iterable[Job]) -> bool:
    """Whether the validation scores of all these can be compared."""
    return (
        len({(c.dataset.loader, c.dataset.split, c.missing_rate, c.select_by) for c in (j.config for j in jobs)}) == 1
    )


def check_sweep(jobs: Sequence[Job]) -> None:
    config = jobs[0].config
    known = {key for job in jobs for key in job.settings}
    for key in config.select_over:
        if defines_task(key):
            raise ConfigError(
                f"select_over has {key}, which defines the task, so validation cannot choose it. Leave it out: "
                "seeds and split seeds are averaged, and the others get rows or columns of their own."
            )
        if not any(within(one, [key]) for one in known):
            raise ConfigError(
                f"select_over has {key}, which is not a key. Write, say, select_over=[depth,norm.scale,train.lr]."
            )
    for key in ("select_over", "ensemble", "predict", "save", "diagnose", "dry_run"):
        if len({getattr(job.config, key) for job in jobs}) > 1:
            raise ConfigError(f"{key} holds for the whole sweep. Give it one value.")
    if config.keeps_model and not one_task(jobs):
        raise ConfigError(
            f"{'predict' if config.predict else 'save'}=true needs one dataset, dataset.split, missing_rate and "
            "select_by. Give each one value."
        )
    configs = (job.config for job in jobs)
    trials = sum(len(c.depth) * len(c.scale) * len(c.seed) * len(c.dataset.split_seed) for c in configs)
    if trials > MAX_TRIALS:
        raise ConfigError(
            f"This sweep has {trials:,} trials; the limit is {MAX_TRIALS:,}. Split it; parts share a store."
        )
