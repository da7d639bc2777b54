"""SGC as in the PairNorm authors' code. It is built and called as the models of `models.py` are."""

from typing import Literal

import numpy as np
from torch import Tensor, nn

from ..data import Graph
from ..kernels.masks import keep_mask
from ..plan.costs import Footprint, Shape
from ..plan.values import BelowOne
from .functional import dropout, input_dropout
from .layers import Dense
from .norms import NormFactory, no_norm


class HeadDropout:
    """The dropout of a head on fixed features. It drops in the train nodes' rows only: no other reaches the loss.

    An epoch's mask depends on the seed alone. So the trials of a seed share it, whatever their depth and scale, and a
    fast path can train their heads together.
    """

    def __init__(self, seed: int) -> None:
        self._generator = np.random.default_rng([seed, 1])

    def draw_keys(self, epochs: int) -> np.ndarray:
        """Returns the keys of the next so many epochs' masks."""
        return self._generator.integers(2**63 - 1, size=epochs)

    def apply(self, x: Tensor, train: Tensor, p: float) -> Tensor:
        """Applies the next epoch's mask to x: (nodes, features)."""
        [key] = self.draw_keys(1).tolist()
        rows = x[train]
        return x.index_copy(0, train, rows * keep_mask(key, rows.shape, p, x.device) / (1 - p))


class SGC(nn.Module):
    """Computes norm(X), then `depth` times [propagate, norm], then dropout and one linear layer (Wu et al., 2019).

    With `norm_on="logits"`, dropout and the linear layer come first, and `depth` times [propagate, norm] follow.
    """

    threadsafe = propagates_once = True

    def __init__(
        self,
        features: int,
        classes: int,
        depth: int,
        norm: NormFactory = no_norm,
        dropout: BelowOne = 0.6,
        norm_on: Literal["features", "logits"] = "features",
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.on_logits = norm_on == "logits"
        self.head_dropout: HeadDropout | None = None  # a trial sets it if the model propagates once
        self._propagated: tuple[Graph, Tensor] | None = None
        if self.on_logits:
            self.first = Dense(features, classes)
            self.norms = nn.ModuleList(norm(classes) for _ in range(depth))
        else:
            self.head = nn.Linear(features, classes)
            self.norms = nn.ModuleList(norm(features) for _ in range(depth + 1))

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        p = self.dropout if self.training else 0.0
        if self.on_logits:
            logits = self.first(input_dropout(x, graph, p))
            for norm in self.norms:
                logits = norm(graph.propagate(logits))
            return logits
        h = self._before_head(x, graph)
        if self.head_dropout is not None and p > 0:
            return self.head(self.head_dropout.apply(h, graph.train, p))
        return self.head(dropout(h, p))

    def propagate_once(self, graph: Graph) -> None:
        """Keeps the head's input for all later calls on this graph. The norms must be neither trained nor random."""
        self._propagated = graph, self._before_head(graph.x, graph)

    def _before_head(self, x: Tensor, graph: Graph) -> Tensor:
        if self._propagated and self._propagated[0] is graph and graph.has_features(x):
            return self._propagated[1]
        first_norm, *later_norms = self.norms
        h = first_norm(x)
        for norm in later_norms:
            h = norm(graph.propagate(h))
        return h

    def footprint(self, shape: Shape, depth: int) -> Footprint:
        return Footprint(shape.classes if self.on_logits else shape.features, tensors=1)
