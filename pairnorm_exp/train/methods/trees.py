"""Boosted trees (LightGBM) on propagated features and labels."""

import threading
from typing import Any

import lightgbm
import torch
from torch import Tensor, nn

from ...data import Graph
from ...data.matrix import row_blocks
from ...kernels import cores
from ...kernels.randomness import thread_generator
from ...plan.config import Training
from ...plan.trial import Trial
from ...plan.values import Flag
from ..interface import Cost, Fit, Shape, State
from .neighbours import Neighbours, folds, shown_labels, without_own_label
from .quantiles import NARROW, columns, fit_columns

_KEPT, _COMPONENTS = 32, 24
_DECIMALS = 4  # or trees would split on rounding errors, which follow the order of the nodes


class _Threads:
    """LightGBM keeps its number of threads in one global, and crashes if that changes during a call.

    So calls that overlap all use the number that the first of them chose. The results do not depend on it.
    """

    def __init__(self) -> None:
        self.lock, self.calls, self.count = threading.Lock(), 0, 1

    def __enter__(self) -> int:
        with self.lock:
            self.count, self.calls = self.count if self.calls else cores.available(), self.calls + 1
            return self.count

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.calls -= 1


_THREADS = _Threads()


class Trees(nn.Module):
    """Labels are spread over `depth` steps, and features over two. Without `links` it sees a node's own alone.

    `train.epochs` limits the rounds and `train.patience` stops them, by validation loss. With more than two classes
    the rate is twice `train.lr`, and there are fewer rounds.
    """

    trainer, threadsafe = "procedure", True

    def __init__(self, features: int, classes: int, depth: int, links: Flag = True) -> None:
        super().__init__()
        self.depth, self.classes = depth if links else 0, classes

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        graph = graph.to("cpu")
        state, near, labels = fit_columns(graph, _KEPT, _COMPONENTS), Neighbours(graph), shown_labels(graph)
        z = columns(state, graph)
        fixed = self._of_features(near, z, graph)

        def data(parts: list[Tensor]) -> Any:
            rows = [torch.cat([fixed[p], self._of_labels(near, z, labels.index_fill(0, p, 0))[p]], 1) for p in parts]
            return lightgbm.Dataset(torch.cat(rows).numpy(), graph.y[torch.cat(parts)].numpy())

        # Each train node is a row once per draw of the folds, whose labels are hidden in turn.
        draws = 2 if len(graph.train) * self.classes <= 100_000 else 1
        train, many = (
            data([fold for _ in range(draws) for fold in folds(graph.train, thread_generator())]),
            self.classes > 2,
        )
        options = {
            **({"objective": "multiclass", "num_class": self.classes} if many else {"objective": "binary"}),
            "learning_rate": settings.lr * (1 + many + (self.classes > 10)),
            "num_leaves": 15,
            "min_data_in_leaf": draws * min(20, max(2, len(graph.train) // 30)),
            "lambda_l2": draws * 10,
            "feature_fraction": min(0.3, 80 / train.data.shape[1]) if self.depth else 0.8,
            "max_bin": 63,
            "seed": int(torch.randint(2**31 - 1, (), generator=thread_generator())),
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }
        rounds = min(settings.epochs, max(100, 6000 // self.classes))
        stop = lightgbm.early_stopping(-(-(settings.patience or 2 * rounds) // (1 + many)), verbose=False)
        val, callbacks = data([graph.val]), list[Any]([stop, lambda _: cores.check()])
        with _THREADS as threads:
            booster = lightgbm.train(options | {"num_threads": threads}, train, rounds, [val], callbacks=callbacks)
            state["booster"] = booster.model_to_string()
        return Fit(self.predict(state, graph), booster.best_iteration, state=state)

    def predict(self, state: State, graph: Graph) -> Tensor:
        near, z = Neighbours(graph), columns(state, graph)
        of_labels = without_own_label(graph, lambda labels: self._of_labels(near, z, labels))
        table = torch.cat([self._of_features(near, z, graph), of_labels], 1).numpy()
        with _THREADS as threads:
            booster = lightgbm.Booster(model_str=state["booster"])
            raw = torch.tensor(booster.predict(table, raw_score=True, num_threads=threads)).float()
        return raw if self.classes > 2 else torch.stack([-raw / 2, raw / 2], 1)

    def _of_features(self, near: Neighbours, z: Tensor, graph: Graph) -> Tensor:
        gaps = z.new_zeros(len(z), 1)
        if graph.observed is not None:
            gaps = 1 - torch.cat([rows.sum(1, True) for rows in row_blocks(graph.observed)]) / graph.num_features
        parts = [z, gaps]
        if self.depth:
            around, size, inflow = near.present_mean(z), near.degree.log1p(), near.total(near.inverse)
            parts += [around, near.present_mean(around), near.mean(gaps)]
            parts += [*near.extremes(z), z - around] if z.shape[1] <= NARROW else []
            sizes = near.mean(size)
            deviation = (near.mean(size.square()) - sizes.square()).clamp(min=0).sqrt()
            parts += [size, sizes, near.mean(sizes), size - sizes, deviation, *near.extremes(size)]
            parts += [inflow, near.mean(inflow), near.mean(near.inverse)]
        return torch.cat(parts, 1).round(decimals=_DECIMALS)

    def _of_labels(self, near: Neighbours, z: Tensor, labels: Tensor) -> Tensor:
        if not self.depth:
            return z.new_zeros(len(z), 0)
        counts = near.total(labels)
        votes = [_shares(mass) for mass in (counts, *near.spread(labels, self.depth))]
        parts = [counts, counts.sum(1, keepdim=True) * near.inverse]
        if self.classes == 2:
            votes = [vote[:, 1:] for vote in votes]
            parts += [*votes, *near.extremes(votes[0]), near.present_mean(votes[0])]
            if z.shape[1] <= NARROW:  # how a node differs from its neighbours of each class
                parts += [z - near.present_mean(z.where(member > 0, torch.nan)) for member in labels.split(1, 1)]
        else:  # unlabelled nodes vote too, with a sharpened guess
            guess = _shares(votes[-1].pow(3)).nan_to_num(0)
            once = near.symmetric(labels.where(labels.any(1, keepdim=True), guess))
            parts += [*votes, *(vote.amax(1, keepdim=True) for vote in votes)]
            parts += [_shares(once), _shares(near.symmetric(once))]
        return torch.cat(parts, 1).round(decimals=_DECIMALS)

    def cost(self, shape: Shape, trial: Trial) -> Cost:
        kept = min(shape.features, _KEPT + _COMPONENTS)
        width = kept + (6 * kept + 15 + 9 * shape.classes if trial.depth else 0)
        boosting = shape.train * min(width, 250) * min(shape.classes, 20) * 1e-6
        spreading = 30 * trial.depth * shape.entries * shape.classes * 5e-10
        cells = shape.nodes * shape.features
        return Cost(1 + boosting + spreading + cells * 2e-7, 14 * cells + 20 * shape.nodes * width)


def _shares(mass: Tensor) -> Tensor:
    """Rows that sum to one; NaN where nothing arrived."""
    return mass / mass.sum(1, keepdim=True)
