"""The typed config, tasks, methods and trials, and what a `_target_` names. Nothing here imports torch."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # wheel, or checkout

GROUPS = ("dataset", "model", "norm", "impute", "missing_pattern")
TRAINING_PLUG_INS = ("loss", "penalty", "optimizer", "schedule")  # the sections of `train` that may name a `_target_`

# These are the settings that the first release lacked, each with the value that does what that release did. At that
# value a setting is in no trial's key, and a run folder that lacks the setting is read as having that value.
ADDED: dict[str, object] = {
    "model.initial_residual": 0.0,
    "model.linear_residual": False,
    "model.input_dropout": None,
    "model.conv._target_": None,
    "model.norm_on": "features",
    "train.label_smoothing": 0.0,
    "train.class_weight": None,
    "train.clip_norm": None,
    "train.batch_nodes": None,
    "train.sample_nodes": None,
    "train.loss._target_": None,
    "train.penalty._target_": None,
    "train.optimizer._target_": None,
    "train.schedule._target_": None,
    "dataset.largest_component": False,
    "dataset.labels_per_class": None,
    "dataset.inductive": False,
    "dataset.homophily": None,
    "dataset.numeric": [],
    "dataset.dates": [],
    "dataset.date_format": None,
    "dataset.link_by": [],
    "dataset.directed": False,
    "dataset.type_column": None,
    "dataset.bipartite": False,
    "dataset.text": [],
    "dataset.time_column": None,
    "dataset.task": "classification",
    "dataset.edge_time_column": None,
    "dataset.time_zone": None,
}

PLUG_IN_PATH = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)+")  # module.name

MAX_JOBS = 5_000
MAX_TRIALS = 1_000_000


def key_of(override: str) -> str:
    """Returns the key that an override such as `+model.heads=4` sets."""
    return override.partition("=")[0].lstrip("+~")


def within(key: str, sections: Iterable[str]) -> bool:
    """Says whether the dotted key is one of these sections, or lies below one."""
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns a nested config by dotted key."""
    by_key: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            by_key |= flat(value, f"{prefix}{key}.")
        else:
            by_key[f"{prefix}{key}"] = value
    return by_key
