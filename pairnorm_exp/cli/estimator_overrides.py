"""Turns an estimator's parameters into the config's keys, and those keys in a message into parameters."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ConfigError, DataError
from ..plan import key_of
from ..tabular.reading.given import GivenTables
from .arguments import from_mapping
from .estimator_inputs import column_named

# These parameters are the keys of `dataset=files` with the same names.
LISTS_OF_TEXTS = ("link_by", "text", "categorical", "numeric", "dates", "ignore", "missing_values")
SINGLE_VALUES = (
    "directed",
    "type_column",
    "bipartite",
    "time_column",
    "edge_time_column",
    "source_column",
    "target_column",
    "weight_column",
    "split_column",
    "date_format",
    "day_first",
    "time_zone",
    "decimal",
    "max_categories",
)
_TABLE_KEYS = (*LISTS_OF_TEXTS, *SINGLE_VALUES, "id_column", "label_column")
_KEY_IN_A_MESSAGE = re.compile(rf"\bdataset\.(?=(edges|{'|'.join(_TABLE_KEYS)})\b)")
_OTHER_WORDS = {
    "the DataFrame of nodes": "X",
    "the DataFrame of edges": "edges",
    "_column=null": "_column=None",
    "directed=true": "directed=True",
    "bipartite=true": "bipartite=True",
    "day_first=true": "day_first=True",
    "set dataset.task=regression": "use NodeRegressor",
}
_FEWEST_TEST_ROWS = 20
_RESERVED_KEYS = ("dataset", "dataset.nodes", "dataset.edges", "dataset.task", "save", "dry_run", "hydra.run.dir")


def all_overrides(parameters: Mapping[str, Any]) -> list[str]:
    """Returns the overrides that choose the members. The user's own take the place of any with the same key."""
    seed = _seed_of(parameters["random_state"])
    users = users_overrides(parameters["overrides"])
    ours = ["experiment=auto", f"seed={seed}", f"dataset.split_seed={seed}", "save=true", "store=null"]
    if "experiment=null" in users:  # the model is still chosen as `auto` chooses it
        ours.append("select_by=auto")
    replaced = set(map(key_of, users))
    return [*(line for line in ours if key_of(line) not in replaced), *users]


def dataset_values(parameters: Mapping[str, Any], task: str, tables: GivenTables) -> dict[str, Any]:
    """Returns the keys of `dataset=files` that the parameters stand for."""
    values: dict[str, Any] = {key: as_list(parameters[key]) for key in LISTS_OF_TEXTS}
    values |= {key: _as_plain(parameters[key]) for key in (*SINGLE_VALUES, "id_column", "label_column")}
    # The tables are given as data. The config only has to show how many there are.
    values |= {"edges": [None] * len(tables.edges), "exact_labels": True, "task": task}

    fractions = _fractions(parameters, tables.nodes)
    split_column = column_named(tables.nodes, parameters["split_column"])
    if split_column is None or tables.nodes[split_column].isna().all():
        values["fractions"] = fractions
    return values


def _fractions(parameters: Mapping[str, Any], nodes: pd.DataFrame) -> list[float]:
    """Returns the shares of the train and the validation rows. Rows that are too few to test on validate instead."""
    val, test = parameters["validation_fraction"], parameters["test_fraction"]
    if not 0 < val < 1:
        raise ConfigError(f"validation_fraction={val} is not between 0 and 1. Try 0.1.")
    if not 0 <= test < 1 - val:
        raise ConfigError(f"test_fraction={test} is not between 0 and {1 - val:g}, which validation leaves. Try 0.1.")
    labelled = nodes[nodes[parameters["label_column"]].notna()]
    time_column = column_named(nodes, parameters["time_column"])
    has_three_times = time_column is None or labelled[time_column].astype(str).nunique() >= 3
    can_test = test * len(labelled) >= _FEWEST_TEST_ROWS and has_three_times
    return [float(1 - val - test), float(val if can_test else val + test)]


def _as_plain(value: Any) -> Any:
    """Returns a parameter as a value that a config can hold."""
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | int | float | None) else str(value)


def users_overrides(overrides: Any) -> list[str]:
    """Returns the parameter `overrides` as a list, or refuses a key that has no place in it."""
    if isinstance(overrides, str):
        raise ConfigError(f"overrides takes a list, such as overrides={overrides.split()}.")
    lines = list(from_mapping(overrides) if isinstance(overrides, Mapping) else overrides or ())
    for key in map(key_of, lines):
        if key in _RESERVED_KEYS:
            raise ConfigError(f"overrides has {key}, which the estimator sets itself. Leave it out.")
        if key.startswith(("hydra/launcher", "hydra.launcher", "hydra/sweeper", "hydra.sweeper")):
            raise ConfigError(
                f"overrides has {key}, but an estimator trains in its own process, on all cores. Leave it out. "
                "To search, use scikit-learn's GridSearchCV, or the command."
            )
        if _KEY_IN_A_MESSAGE.match(key):
            raise ConfigError(f"overrides has a key that is a parameter. Give {in_terms_of_parameters(key)} as one.")
    return lines


def threads_in(overrides: Any) -> int | None:
    """Returns the number of threads that the parameter `overrides` sets, which holds for predicting too."""
    values = [line.partition("=")[2] for line in users_overrides(overrides) if key_of(line) == "threads"]
    return int(values[-1]) if values and values[-1].isdigit() else None


def _seed_of(random_state: Any) -> int:
    if random_state is None:
        return 0
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise ConfigError(f"random_state={random_state!r} is no seed. Give a whole number of 0 or more.")
    return int(random_state)


def in_terms_of_parameters(message: str) -> str:
    """Returns the message with the estimator's parameters in the place of the command's keys."""
    message = _KEY_IN_A_MESSAGE.sub("", message)
    for of_the_command, of_the_estimator in _OTHER_WORDS.items():
        message = message.replace(of_the_command, of_the_estimator)
    return message


def as_list(names: Any) -> list[str]:
    """Returns a parameter that names columns as a list of texts. It may be one name, several, or None."""
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]


@contextmanager
def naming_parameters() -> Iterator[None]:
    """Lets an error name the estimator's parameter where it would name the command's key."""
    try:
        yield
    except (ConfigError, DataError) as error:
        kind = ConfigError if isinstance(error, ConfigError) else DataError
        raise kind(in_terms_of_parameters(str(error))) from None
