"""Task, Method and Repeat: the three things that a trial is, and which config keys belong to each.

Scores are compared, chosen and combined only within one task. Validation may choose among methods. Repeats are
averaged, and never chosen.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import Enum
from functools import cache
from typing import Any

from . import within
from .component import Component
from .config import Training

SPLIT_SEED = "dataset.split_seed"

_REPEAT_KEYS = ("seed", SPLIT_SEED, "dataset.folds")
_TASK_KEYS = ("dataset", "missing_pattern", "missing_rate", "select_by")
# These keys of the dataset say how its columns become a model's inputs, which is part of the method.
_READING_KEYS = (
    "dataset.feature_norm",
    "dataset.ignore",
    "dataset.categorical",
    "dataset.numeric",
    "dataset.dates",
    "dataset.date_format",
    "dataset.max_categories",
    "dataset.weight_column",
    "dataset.link_by",
    "dataset.directed",
    "dataset.type_column",
    "dataset.text",
    "dataset.transform",
)
# These say where a dataset is fetched from and which scores are shown, so tasks that differ in them can be compared.
_DESCRIPTIVE_KEYS = ("dataset.url", "dataset.metrics")


class Role(Enum):
    """The part of a trial that a config key belongs to."""

    TASK = "task"
    METHOD = "method"
    REPEAT = "repeat"


@cache
def role_of(key: str) -> Role:
    """Returns the role of a dotted key. Every key that is of neither the task nor the repeat counts as the method's."""
    if within(key, _REPEAT_KEYS):
        return Role.REPEAT
    if within(key, _TASK_KEYS) and not within(key, _READING_KEYS):
        return Role.TASK
    return Role.METHOD


def may_be_chosen(key: str) -> bool:
    """Says whether validation may choose the key's value. With any other key, it would pick the easiest case."""
    return role_of(key) is Role.METHOD


def task_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns those of the settings that tell one task from another."""
    return {
        key: _hashable(value)
        for key, value in settings.items()
        if role_of(key) is Role.TASK and not within(key, _DESCRIPTIVE_KEYS)
    }


@dataclass(frozen=True)
class Task:
    """What is to be predicted: the nodes and their labels, their split, what is hidden, and the score to select by."""

    dataset: tuple[tuple[str, Any], ...]  # the dataset's name and its keys, sorted
    missing_pattern: Component
    missing_rate: float
    select_by: str  # in a trial, as `Metric.select_by` gives it
    metrics: tuple[Component, ...] = ()  # the user's own, which a trial is scored with too

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Task":
        """Reads the task from settings by dotted key. They are all of a job's, or those that a table's cell fixes."""
        own = task_settings(settings)
        pattern = {key: value for key, value in own.items() if within(key, ["missing_pattern"])}
        pattern_name = str(pattern.pop("missing_pattern", ""))
        return cls(
            dataset=tuple(sorted((key, value) for key, value in own.items() if within(key, ["dataset"]))),
            missing_pattern=Component(
                target=pattern.pop("missing_pattern._target_", pattern_name),
                arguments=json.dumps(pattern, sort_keys=True, default=str),
                name=pattern_name,
            ),
            missing_rate=own["missing_rate"],
            select_by=own["select_by"],
        )


@dataclass(frozen=True)
class Method:
    """How a task is solved: the model, and all the settings of its inputs and its training."""

    model: Component
    norm: Component
    scale: float | None  # the norm's; None if it takes none
    depth: int
    impute: Component
    feature_norm: str
    adjacency: str
    train: Training

    @property
    def structure(self) -> str:
        """All that shapes its work at one depth. Of a fraction, such as a rate, only whether it is 0 counts."""
        options = [(part.target, part.options) for part in (self.model, self.norm, self.impute)]
        text = json.dumps([options, self.feature_norm, asdict(self.train)])
        return repr(json.loads(text, parse_float=lambda number: float(number) != 0))


@dataclass(frozen=True)
class Repeat:
    """The random choices of a trial."""

    seed: int  # decides the missing mask, the initial weights and dropout
    split_seed: int
    fold: int  # which of a dataset's given splits
    mask_stream: int = 0  # 1 if the seed's own stream of random numbers has already shuffled the nodes for the split


def _hashable(value: Any) -> Any:
    if isinstance(value, list):
        return json.dumps(value, sort_keys=True)
    if isinstance(value, float) and math.isnan(value):  # a table's mark for a setting that a job does not have
        return None
    return value
