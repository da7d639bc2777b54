"""A residual MLP on the columns of every relation. It trains in batches of rows, so it needs no pass over the graph."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...data import Graph
from ...kernels.randomness import lend_global_generator, thread_generator
from ...nn.functional import dropout
from ...plan.config import Training
from ...plan.costs import Footprint, Shape
from ...plan.values import BelowOne, Size
from ...train.interface import Extras, Fit, Procedure, State
from ...train.loop import train_network
from ...train.methods.neighbours import logits_of_asked
from ...train.trainable import LOOP_OPTIONS, Evaluation, Trainable
from .relation_table import RelationTable, Scaling, table_footprint

_LABEL_COLUMNS = 1000
_LEAST_SPREAD = 0.1  # or the share of a class that a relation hardly ever has would be blown up
_STEPS_PER_EPOCH = 100  # the batches grow with the table, up to `_LARGEST_BATCH`
_SMALLEST_BATCH = 32
_LARGEST_BATCH = 512
_ROWS_AT_ONCE = 8192  # in evaluation


class _Network(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.embed = nn.Linear(inputs, hidden)
        self.norm = nn.LayerNorm(hidden)
        self.inner = nn.Linear(hidden, hidden)
        self.mix = nn.Linear(hidden, hidden)
        self.head = nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        p = self.dropout if self.training else 0.0
        h = self.embed(dropout(x, p / 2))
        h = h + self.mix(dropout(F.relu(self.inner(self.norm(h))), p))
        return self.head(dropout(F.gelu(h), p))


class _OnRows(Trainable[Tensor]):
    """The network with the rows of its table. A batch has the numbers of some of the rows x."""

    optimizer = torch.optim.AdamW
    clip_norm = 1.0
    is_averaged = True

    def __init__(
        self, network: _Network, graph: Graph, settings: Training, x: Tensor, labels: Tensor, val_x: Tensor
    ) -> None:
        super().__init__(network, graph, settings)
        self.x = x
        self.labels = labels
        self.val_x = val_x
        self.batch_size = int(np.clip(len(x) // _STEPS_PER_EPOCH, _SMALLEST_BATCH, _LARGEST_BATCH))
        self.least_share = 0.5 / math.ceil(len(x) / self.batch_size)  # the average reaches back about two epochs

    def batches(self) -> Iterable[Tensor]:
        return torch.randperm(len(self.x), generator=thread_generator()).split(self.batch_size)

    def objective(self, batch: Tensor) -> Tensor:
        return self.loss(self.graph.target.logits(self.network.train()(self.x[batch])), self.labels[batch])

    def evaluate(self, extras: Extras) -> Evaluation:
        logits = self.graph.target.logits(self.network.eval()(self.val_x))
        return Evaluation(val_logits=logits, logits=logits)


class RelationMLP(Procedure):
    """Trains an MLP on a `RelationTable`, whose labels are spread over `depth` steps.

    An epoch shows it each row once. A moving average of the weights is validated and kept.
    """

    threadsafe = cpu_only = sparse_input = True
    predicts_numbers = respects_time = True
    takes_options = LOOP_OPTIONS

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
        network = self._network(x.shape[1])
        fit = train_network(_OnRows(network, graph, settings, x, graph.y[nodes], val_x), select_by, Extras(state=True))
        del x, val_x
        assert fit.state is not None
        state = table.state | {f"network.{name}": weight for name, weight in fit.state.items()}
        state |= {"row_centre": torch.from_numpy(scaling.centre), "row_spread": torch.from_numpy(scaling.spread)}
        parameters = sum(weight.numel() for weight in network.parameters())
        return replace(
            fit, logits=self._logits(state, table.for_prediction(), graph), state=state, parameters=parameters
        )

    def predict(self, state: State, graph: Graph) -> Tensor:
        table = RelationTable(graph, state, self.depth, _LABEL_COLUMNS)
        return logits_of_asked(graph, lambda nodes: self._logits(state, table.for_prediction(nodes), graph))

    def _logits(self, state: State, rows: np.ndarray, graph: Graph) -> Tensor:
        network = self._network(rows.shape[1]).eval().requires_grad_(False)
        network.load_state_dict({name: state[f"network.{name}"] for name in network.state_dict()})
        scaling = Scaling(state["row_centre"].numpy(), state["row_spread"].numpy())
        blocks = [rows[first : first + _ROWS_AT_ONCE] for first in range(0, len(rows), _ROWS_AT_ONCE)]
        return graph.target.logits(torch.cat([network(torch.from_numpy(scaling.apply(block))) for block in blocks]))

    def _network(self, inputs: int) -> _Network:
        with lend_global_generator():
            return _Network(inputs, self.hidden, self.outputs, self.dropout)

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        table = table_footprint(shape, _LABEL_COLUMNS)
        evaluation = 6 * self.hidden * (shape.val + _ROWS_AT_ONCE) / shape.nodes
        return table._replace(columns=table.columns + evaluation)
