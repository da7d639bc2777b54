"""A residual MLP on the columns of every relation. It trains in batches of rows, so it needs no pass over the graph."""

import copy
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...data import Graph
from ...kernels import cores, progress
from ...kernels.randomness import lend_global_generator, thread_generator
from ...measures.scores import validation_score
from ...nn.functional import dropout
from ...plan.config import Training
from ...plan.task import Method
from ...plan.values import BelowOne, Size
from ...train.best_epoch import BestEpoch, nan_unless_finite
from ...train.interface import Cost, Fit, NotFinite, Procedure, Shape, State
from ...train.methods.neighbours import logits_of_asked
from .relation_table import RelationTable, Scaling, table_cost, table_width

_LABEL_COLUMNS = 1000
_LEAST_SPREAD = 0.1  # or the share of a class that a relation hardly ever has would be blown up
_STEPS_PER_EPOCH = 100  # the batches grow with the table, up to `_LARGEST_BATCH`
_SMALLEST_BATCH = 32
_LARGEST_BATCH = 512
_ROWS_AT_ONCE = 8192  # in evaluation


class _Network(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, hidden)
        self.norm = nn.LayerNorm(hidden)
        self.inner = nn.Linear(hidden, hidden)
        self.mix = nn.Linear(hidden, hidden)
        self.head = nn.Linear(hidden, outputs)

    def forward(self, x: Tensor, p: float = 0) -> Tensor:
        h = self.embed(dropout(x, p / 2))
        h = h + self.mix(dropout(F.relu(self.inner(self.norm(h))), p))
        return self.head(dropout(F.gelu(h), p))


class RelationMLP(Procedure):
    """Trains an MLP on a `RelationTable`, whose labels are spread over `depth` steps.

    An epoch shows it each row once. A moving average of the weights is validated and kept.
    """

    threadsafe = cpu_only = sparse_input = True
    predicts_numbers = respects_time = True

    def __init__(self, features: int, classes: int, depth: int, hidden: Size = 192, dropout: BelowOne = 0.2) -> None:
        super().__init__()
        self.outputs = classes
        self.depth = depth
        self.hidden = hidden
        self.dropout = dropout

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        table = RelationTable.fit(graph, self.depth, _LABEL_COLUMNS)
        rows, nodes, _ = table.for_training()
        scaling = Scaling.of(rows, _LEAST_SPREAD)
        x = torch.from_numpy(scaling.apply(rows))
        del rows
        val_x = torch.from_numpy(scaling.apply(table.for_prediction(graph.val.numpy())))
        best = self._train(x, graph.y[nodes], val_x, graph, settings, select_by)
        del x, val_x
        if best.has_failed:
            raise NotFinite
        state = table.state | best.kept
        state |= {"row_centre": torch.from_numpy(scaling.centre), "row_spread": torch.from_numpy(scaling.spread)}
        parameters = sum(weight.numel() for weight in best.kept.values())
        return best.to_fit(self._logits(state, table.for_prediction(), graph), state=state, parameters=parameters)

    def _train(
        self, x: Tensor, labels: Tensor, val_x: Tensor, graph: Graph, settings: Training, select_by: str
    ) -> BestEpoch[State]:
        target = graph.target
        network = self._network(x.shape[1])
        average = copy.deepcopy(network).requires_grad_(False)
        optimizer = torch.optim.AdamW(
            network.parameters(), lr=settings.lr, weight_decay=settings.weight_decay, fused=True
        )
        batch_size = int(np.clip(len(x) // _STEPS_PER_EPOCH, _SMALLEST_BATCH, _LARGEST_BATCH))
        least_share = 0.5 / math.ceil(len(x) / batch_size)  # the average reaches back about two epochs
        best = BestEpoch[State](settings.patience, keep_last=graph.is_refit)
        steps = 0
        for epoch in range(1, settings.epochs + 1):
            for batch in torch.randperm(len(x), generator=thread_generator()).split(batch_size):
                cores.check()
                optimizer.zero_grad()
                target.loss(target.logits(network(x[batch], self.dropout)), labels[batch]).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1)
                optimizer.step()
                steps += 1
                for averaged, present in zip(average.parameters(), network.parameters(), strict=True):
                    averaged.lerp_(present.detach(), max(least_share, 5 / (steps + 4)))
            val_logits = target.logits(average(val_x))
            score = nan_unless_finite(validation_score(select_by, val_logits, graph.y[graph.val]), val_logits.sum())
            best.offer(epoch, float(score), keep=lambda: copy.deepcopy(average.state_dict(prefix="network.")))
            progress.report_epoch(epoch, settings.epochs)
            if best.is_over:
                break
        return best

    def predict(self, state: State, graph: Graph) -> Tensor:
        table = RelationTable(graph, state, self.depth, _LABEL_COLUMNS)
        return logits_of_asked(graph, lambda nodes: self._logits(state, table.for_prediction(nodes), graph))

    def _logits(self, state: State, rows: np.ndarray, graph: Graph) -> Tensor:
        network = self._network(rows.shape[1]).requires_grad_(False)
        network.load_state_dict({name: state[f"network.{name}"] for name in network.state_dict()})
        scaling = Scaling(state["row_centre"].numpy(), state["row_spread"].numpy())
        blocks = [rows[first : first + _ROWS_AT_ONCE] for first in range(0, len(rows), _ROWS_AT_ONCE)]
        return graph.target.logits(torch.cat([network(torch.from_numpy(scaling.apply(block))) for block in blocks]))

    def _network(self, inputs: int) -> _Network:
        with lend_global_generator():
            return _Network(inputs, self.hidden, self.outputs)

    def cost(self, shape: Shape, method: Method) -> Cost:
        cost = table_cost(shape, method.depth, _LABEL_COLUMNS)
        weights = self.hidden * (table_width(shape, _LABEL_COLUMNS) + 2 * self.hidden)
        per_epoch = 0.15 + shape.train * weights * 1.5e-10
        return Cost(
            core_seconds=cost.core_seconds + 0.6 * method.train.epochs * per_epoch,
            memory=cost.memory + 4 * (8 * weights + 6 * (shape.val + _ROWS_AT_ONCE) * self.hidden),
        )
