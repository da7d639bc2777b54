"""Boosted trees (LightGBM) on the columns of every relation."""

import numpy as np
from torch import Tensor

from ...data import Graph
from ...plan.config import Training
from ...plan.costs import Footprint, Shape
from ...train.interface import Fit, Procedure, State
from ...train.methods.neighbours import logits_of_asked
from .boosting import LabelledTable, boost, boosted_logits
from .relation_table import RelationTable, table_footprint

_LABEL_COLUMNS = 400
_MANY_ROWS = 20_000  # from here on, the trees are larger and learn faster


class RelationTrees(Procedure):
    """Trains LightGBM on a `RelationTable`, whose labels are spread over `depth` steps.

    `train.epochs`, `train.patience` and `train.lr` mean what they do for `Trees`.
    """

    threadsafe = cpu_only = sparse_input = True
    predicts_numbers = respects_time = True

    def __init__(self, features: int, classes: int, depth: int) -> None:
        super().__init__()
        self.depth = depth

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        table = RelationTable.fit(graph, self.depth, _LABEL_COLUMNS)
        rows, nodes, draws = table.for_training()
        options: dict[str, float] = {"feature_fraction": min(0.5, 60 / rows.shape[1]), "max_bin": 127}
        if len(graph.train) >= _MANY_ROWS:
            options |= {"num_leaves": 31}
        train = LabelledTable(_rounded(rows), graph.y[nodes])
        val = LabelledTable(_rounded(table.for_prediction(graph.val.numpy())), graph.y[graph.val])
        booster, best_round = boost(train, val, graph, settings, draws=draws, options=options)
        del rows, train, val
        logits = boosted_logits(booster, _rounded(table.for_prediction()), graph.target)
        return Fit(logits, best_round, state=table.state | {"booster": booster})

    def predict(self, state: State, graph: Graph) -> Tensor:
        table = RelationTable(graph, state, self.depth, _LABEL_COLUMNS)
        return logits_of_asked(
            graph, lambda nodes: boosted_logits(state["booster"], _rounded(table.for_prediction(nodes)), graph.target)
        )

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return table_footprint(shape, _LABEL_COLUMNS)


def _rounded(rows: np.ndarray) -> np.ndarray:
    """Rounds float32 values to 13 bits of mantissa, in place, or the trees would split on rounding errors."""
    assert rows.dtype == np.float32
    bits = rows.view(np.int32)
    bits += 1 << 9
    bits &= -1 << 10
    return rows
