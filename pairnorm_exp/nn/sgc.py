"""SGC as in the PairNorm authors' code. It is built and called as the models of `models.py` are."""

from typing import Literal

from torch import Tensor, nn

from ..data import Graph
from ..plan.costs import Shape
from ..plan.values import BelowOne
from .footprint import Footprint
from .functional import dropout, input_dropout
from .head_dropout import HeadDropout
from .layers import Dense
from .norms import NormFactory, no_norm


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
