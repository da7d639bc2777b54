"""Trains LightGBM on a table, for the methods that end in boosted trees."""

import math
import sys
import threading
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...data import Graph
from ...data.target import Number, Target
from ...errors import ConfigError
from ...kernels import cores, progress
from ...kernels.randomness import thread_generator
from ...plan.config import Training

try:
    import lightgbm
except OSError as error:  # its wheels need an OpenMP library that they do not bring
    _FIX = "brew install libomp" if sys.platform == "darwin" else "apt-get install libgomp1 on Debian and Ubuntu"
    raise ConfigError(
        f"LightGBM, which the boosted trees need, cannot be loaded. Install OpenMP: {_FIX}. ({error})"
    ) from error

_TREES_IN_CACHE = 360


class _LightGBMThreads:
    """Gives overlapping calls of LightGBM the number of threads that the first of them chose.

    LightGBM keeps that number in one global, and crashes if it changes during a call. No result depends on it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.open_calls = 0
        self.count = 1

    def __enter__(self) -> int:
        with self.lock:
            if self.open_calls == 0:
                # On macOS, LightGBM and torch each load an OpenMP of their own, and two that run threads can crash.
                self.count = 1 if sys.platform == "darwin" else cores.available()
            self.open_calls += 1
            return self.count

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.open_calls -= 1


_THREADS = _LightGBMThreads()


class LabelledTable(NamedTuple):
    """A table, and the label of each of its rows."""

    values: np.ndarray
    labels: Tensor


def boost(
    train: LabelledTable, val: LabelledTable, graph: Graph, settings: Training, draws: int, options: Mapping[str, Any]
) -> tuple[str, int]:
    """Returns the trees as LightGBM's text, and the round with the best validation loss.

    Args:
        draws: how often each train node is among the rows.
        options: LightGBM's, beside the usual ones or in their place.
    """
    classes = graph.num_classes
    rounds = min(settings.epochs, max(100, 6000 // classes))
    patience = settings.patience or 2 * rounds
    if classes > 2:
        patience = math.ceil(patience / 2)
    callbacks: list[Any] = [lambda _: cores.check(), lambda round_: progress.report_epoch(round_.iteration + 1, rounds)]
    if not graph.is_refit:
        callbacks.append(lightgbm.early_stopping(patience, verbose=False))
    all_options = _usual_options(graph, settings, draws) | dict(options)
    train_set, val_set = (_as_dataset(rows, graph.target) for rows in (train, val))
    with _THREADS as threads:
        all_options["num_threads"] = threads
        booster = lightgbm.train(all_options, train_set, rounds, [val_set], callbacks=callbacks)
        return booster.model_to_string(), booster.best_iteration or rounds


def _as_dataset(rows: LabelledTable, target: Target) -> lightgbm.Dataset:
    return lightgbm.Dataset(rows.values, target.standardized(rows.labels).numpy())


def _usual_options(graph: Graph, settings: Training, draws: int) -> dict[str, Any]:
    classes = graph.num_classes
    if isinstance(graph.target, Number):
        objective = {"objective": "regression", "learning_rate": settings.lr}
    elif classes == 2:
        objective = {"objective": "binary", "learning_rate": settings.lr}
    else:
        rate = settings.lr * (2 if classes <= 10 else 3)
        objective = {"objective": "multiclass", "num_class": classes, "learning_rate": rate}
    return objective | {
        "num_leaves": 15,
        "min_data_in_leaf": draws * min(20, max(2, len(graph.train) // 30)),
        "lambda_l2": draws * 10,
        "max_bin": 63,
        "seed": int(torch.randint(2**31 - 1, (), generator=thread_generator())),
        "deterministic": True,
        "force_col_wise": True,
        "verbose": -1,
    }


def boosted_logits(booster: str, table: np.ndarray, target: Target) -> Tensor:
    """Returns the logits that the trees in this text give the table's rows."""
    raw = torch.tensor(_parsed(booster).raw_scores(table)).float()
    if isinstance(target, Number):
        return target.logits(raw[:, None])
    return raw if raw.dim() == 2 else torch.stack([-raw / 2, raw / 2], 1)


class _Forest:
    """Trees that are ready to predict."""

    def __init__(self, text: str) -> None:
        self.booster = lightgbm.Booster(model_str=text)
        self.lock = threading.Lock()  # LightGBM notes in the booster which rounds a call reads

    def raw_scores(self, table: np.ndarray) -> np.ndarray:
        """Returns the sums of the trees' values. All rows pass through a few rounds at a time, which stay in cache."""
        step = max(1, _TREES_IN_CACHE // self.booster.num_model_per_iteration())
        with self.lock, _THREADS as threads:
            predict = partial(self.booster.predict, table, raw_score=True, num_iteration=step, num_threads=threads)
            scores = np.asarray(predict(start_iteration=0))
            for first in range(step, self.booster.current_iteration(), step):
                scores += predict(start_iteration=first)
        return scores


@lru_cache(maxsize=4)  # a model that scores row after row would otherwise parse its trees for each
def _parsed(booster: str) -> _Forest:
    return _Forest(booster)
