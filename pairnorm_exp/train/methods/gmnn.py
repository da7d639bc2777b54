"""Graph Markov Neural Networks (Qu et al., 2019), in the variant whose p sees labels only."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...data import Graph
from ...data.matrix import Matrix
from ...kernels.randomness import thread_generator
from ...measures.scores import validation_score
from ...nn.footprint import Footprint
from ...nn.models import GCN, NormFactory, no_norm
from ...plan.config import Training
from ...plan.trial import Trial
from ...plan.values import BelowOne, Positive, Size
from .. import costs, layered
from ..interface import Cost, Fit, NotFinite, Shape, State
from .logistic import with_known_labels


class GMNN(nn.Module):
    """Two GCNs teach each other by variational EM: q maps features to labels, and p labels to labels.

    Each phase takes `train.epochs` steps of RMSprop. The result is q at its best epoch of the E-steps.
    """

    trainer, threadsafe, sparse_input = "procedure", True, True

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
        self.q = GCN(features, classes, depth, norm, hidden, dropout=0, input_dropout=dropout)
        self.p = GCN(classes, classes, depth, norm, hidden, dropout=0, input_dropout=dropout)
        self.rounds, self.temperature = rounds, temperature

    def fit(self, graph: Graph, settings: Training, select_by: str) -> Fit:
        for_q, for_p = (
            torch.optim.RMSprop(net.parameters(), lr=settings.lr, weight_decay=settings.weight_decay)
            for net in (self.q, self.p)
        )

        def epochs(
            net: nn.Module, optimizer: Any, x: Matrix, target: Tensor, nodes: Tensor | slice
        ) -> Iterator[Tensor]:
            for _ in range(settings.epochs):
                optimizer.zero_grad()
                loss = F.cross_entropy(net.train()(x, graph)[nodes], target[nodes])
                if not loss.isfinite():
                    raise NotFinite
                loss.backward()
                optimizer.step()
                with torch.no_grad():
                    logits = net.eval()(x, graph)
                yield logits

        def score(logits: Tensor) -> float:
            return float(validation_score(select_by, logits[graph.val], graph.y[graph.val]))

        top = -torch.inf
        for logits in epochs(self.q, for_q, graph.features, graph.y, graph.train):
            if score(logits) > top:
                top, latest, states = (score(logits), logits, copy.deepcopy((self.q.state_dict(), for_q.state_dict())))
        self.q.load_state_dict(states[0])
        for_q.load_state_dict(states[1])

        top, epoch, best = -torch.inf, 0, Fit(latest, 0)
        for _ in range(self.rounds):
            drawn = torch.multinomial((latest / self.temperature).softmax(1), 1, generator=thread_generator()).squeeze(
                1
            )
            labels = with_known_labels(F.one_hot(drawn, graph.num_classes).to(latest), graph)
            for logits in epochs(self.p, for_p, labels, labels, slice(None)):
                taught = logits
            for latest in epochs(
                self.q, for_q, graph.features, with_known_labels(taught.softmax(1), graph), slice(None)
            ):
                epoch += 1
                if score(latest) > top:
                    top, best = score(latest), Fit(latest, epoch, state=copy.deepcopy(self.q.state_dict()))
        return best

    def predict(self, state: State, graph: Graph) -> Tensor:
        return layered.predict(self.q, state, graph)

    def cost(self, shape: Shape, trial: Trial) -> Cost:
        return costs.of_network(shape, trial, self, Footprint.of_stack(shape, self.q.hidden, trial.depth, tensors=3))
