"""A job is one composed config. These are the checks that hold across the jobs of a sweep."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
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

    @property
    def grid(self) -> dict[str, list[Any]]:
        """The options of a built-in filling that are lists, for validation to choose from."""
        options = self.config.impute.options if self.config.impute.built_in else {}
        return {name: values for name, values in options.items() if isinstance(values, list) and values}

    def parts(self) -> list["Job"]:
        """One for each split seed and point of the grid. They have the very trials that a sweep over those does."""
        config, parts = self.config, []
        for seed, *values in product(config.dataset.split_seed, *self.grid.values()):
            point = dict(zip(self.grid, values, strict=True))
            changes = {"dataset": {"split_seed": seed}, "impute": point}
            resolved = self.resolved | {group: self.resolved[group] | one for group, one in changes.items()}
            impute = replace(config.impute, arguments=json.dumps(config.impute.options | point, sort_keys=True))
            own = replace(config, dataset=replace(config.dataset, split_seed=(seed,)), impute=impute)
            parts.append(replace(self, resolved=resolved, config=own))
        return parts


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
    lists = ((c.depth, c.scale, c.seed, c.dataset.split_seed, *j.grid.values()) for j in jobs for c in [j.config])
    trials = sum(math.prod(map(len, one)) for one in lists)
    if trials > MAX_TRIALS:
        raise ConfigError(
            f"This sweep has {trials:,} trials; the limit is {MAX_TRIALS:,}. Split it; parts share a store."
        )
