"""Graph Markov Neural Networks (Qu et al., 2019), in the variant whose network p sees labels only."""

import copy
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...data import Graph
from ...data.matrix import Matrix
from ...kernels import progress
from ...kernels.randomness import thread_generator
from ...measures.scores import validation_score
from ...nn.models import GCN
from ...nn.norms import NormFactory, no_norm
from ...plan.config import Training
from ...plan.costs import Footprint, Shape
from ...plan.values import BelowOne, Positive, Size
from ..best_epoch import BestEpoch, nan_unless_finite
from ..forward import predict_with
from ..interface import Fit, NotFinite, Procedure, State

_ALL_NODES = slice(None)
_Snapshot = tuple[Tensor, State, State]


class _Student:
    """One of the two networks, with its optimizer."""

    def __init__(self, network: nn.Module, graph: Graph, settings: Training) -> None:
        self.network = network
        self.graph = graph
        self.optimizer = torch.optim.RMSprop(network.parameters(), lr=settings.lr, weight_decay=settings.weight_decay)

    def step(self, x: Matrix, target: Tensor, nodes: Tensor | slice) -> Tensor:
        """Trains for one epoch on these nodes' targets, and returns the logits of all nodes in evaluation mode."""
        self.optimizer.zero_grad()
        loss = F.cross_entropy(self.network.train()(x, self.graph)[nodes], target[nodes])
        loss.backward()
        self.optimizer.step()
        with torch.no_grad():
            return self.network.eval()(x, self.graph)

    def snapshot(self, logits: Tensor) -> _Snapshot:
        """Returns the logits, with copies of the network's state and of the optimizer's."""
        return logits, copy.deepcopy(self.network.state_dict()), copy.deepcopy(self.optimizer.state_dict())


class GMNN(Procedure):
    """Two GCNs teach each other by variational EM: q maps features to labels, and p maps labels to labels.

    Each phase takes `train.epochs` steps of RMSprop. The result is q at its best epoch of the E-steps.
    """

    threadsafe = sparse_input = True
    trains_in_phases = True

    def __init__(
        self,
        features: int,
        classes: int,
        depth: int,
        norm: NormFactory = no_norm,
        hidden: Size = 16,
        dropout: BelowOne = 0.5,
        rounds: Size = 1,
        temperature: Positive = 0.1,
    ) -> None:
        super().__init__()
        self.q = GCN(features, classes, depth, norm=norm, hidden=hidden, dropout=0, input_dropout=dropout)
        self.p = GCN(classes, classes, depth, norm=norm, hidden=hidden, dropout=0, input_dropout=dropout)
        self.rounds = rounds
        self.temperature = temperature

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        q = _Student(self.q, graph, settings)
        p = _Student(self.p, graph, settings)

        def train_q(target: Tensor, nodes: Tensor | slice, best: BestEpoch[_Snapshot]) -> Tensor:
            """Trains q for one phase, offers each epoch to `best`, and returns the last epoch's logits."""
            first_epoch = best.last_epoch + 1
            for epoch in range(first_epoch, first_epoch + settings.epochs):
                logits = q.step(graph.features, target, nodes)
                score = validation_score(select_by, logits[graph.val], graph.y[graph.val])
                score = nan_unless_finite(score, logits.sum())
                best.offer_tensor(epoch, score, keep=partial(q.snapshot, logits))
            best.catch_up()
            if best.has_failed:
                raise NotFinite
            return logits

        pretrained = BestEpoch[_Snapshot](patience=None, keep_last=graph.is_refit)
        train_q(graph.y, graph.train, pretrained)
        q_logits, weights, optimizer_state = pretrained.kept
        q.network.load_state_dict(weights)
        q.optimizer.load_state_dict(optimizer_state)

        best = BestEpoch[_Snapshot](patience=None, keep_last=graph.is_refit)
        for rounds_done in range(self.rounds):
            progress.report_epoch((1 + 2 * rounds_done) * settings.epochs, (1 + 2 * self.rounds) * settings.epochs)
            # In the M-step, p learns labels that are drawn from q.
            drawn = torch.multinomial((q_logits / self.temperature).softmax(1), 1, generator=thread_generator())
            labels = _with_known_labels(F.one_hot(drawn.squeeze(1), graph.num_classes).to(q_logits), graph)
            for _ in range(settings.epochs):
                p_logits = p.step(labels, labels, _ALL_NODES)
            # In the E-step, q learns p's probabilities.
            q_logits = train_q(_with_known_labels(p_logits.softmax(1), graph), _ALL_NODES, best)
            if best.is_over:
                break
        logits, weights, _ = best.kept
        epochs = (1 + 2 * (rounds_done + 1)) * settings.epochs
        diverged_at = best.diverged_at or pretrained.diverged_at
        return Fit(logits, best.epoch, state=weights, epochs=epochs, diverged_at=diverged_at)

    def predict(self, state: State, graph: Graph) -> Tensor:
        return predict_with(self.q, state, graph)

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return Footprint(self.q.hidden, tensors=3)


def _with_known_labels(beliefs: Tensor, graph: Graph) -> Tensor:
    """Returns beliefs: (nodes, classes), with each train node's row replaced by its label."""
    return beliefs.index_copy(0, graph.train, F.one_hot(graph.y[graph.train], graph.num_classes).to(beliefs))
