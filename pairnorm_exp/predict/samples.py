"""Gathers the validation nodes of one situation. Where there are few, it makes more by hiding edges or features."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.prepare import RawGraph
from ..train.fitted import FittedMethod
from .evidence import BOTH, FEATURES, NEIGHBOURS, evidence_of
from .hiding import without_features_of, without_links_of

_ENOUGH_NODES = 200
_MOST_LOGITS = 200_000  # nodes × classes. More would only slow the fitting of a mixture down
# A node whose features are hidden is to keep most of its neighbours', so only a part of the nodes is hidden at a time.
_ROUNDS_OF_HIDING_FEATURES = 3


@dataclass(frozen=True)
class Sample:
    """Some validation nodes, with each member's logits for them in one situation."""

    logits: dict[str, Tensor]  # by the key of the member's trial: (nodes, classes)
    labels: Tensor
    is_real: Tensor  # False for a node that is in this situation only because something was hidden

    def logits_of(self, member: FittedMethod) -> Tensor:
        return self.logits[member.trial.key]

    def real_nodes(self) -> "Sample":
        """Returns the sample without the nodes of which something was hidden."""
        real = self.is_real
        return Sample({key: logits[real] for key, logits in self.logits.items()}, self.labels[real], real[real])


class Sampler:
    """Makes the samples of one graph.

    Args:
        raw: the graph that the members were fitted on.
        own_logits: each member's logits for that graph's validation nodes, by the key of its trial.
        may_hide: whether the members can score another graph.
    """

    def __init__(
        self, raw: RawGraph, members: Sequence[FittedMethod], own_logits: dict[str, Tensor], may_hide: bool
    ) -> None:
        self.raw = raw
        self.members = members
        self.own_logits = own_logits
        self.may_hide = may_hide
        self.evidence = evidence_of(raw)[raw.graph.val.numpy()]

    def share_of(self, kind: str) -> float:
        """Returns the share of the validation nodes that have this evidence."""
        return float((self.evidence == kind).mean())

    def sample(self, kind: str) -> Sample:
        """Returns the nodes with this evidence. It has the logits of only those members that could score them all."""
        graph = self.raw.graph
        real = self._places_of(kind)
        hidden = real[:0]
        if self.may_hide and kind in (FEATURES, NEIGHBOURS) and len(real) < _ENOUGH_NODES:
            hidden = self._places_of(BOTH)
        graphs = self._graphs_that_hide(kind, graph.val[hidden])

        logits = {}
        for member in self.members:
            try:
                of_hidden = [member.predict(raw.asking_for(nodes))[nodes] for raw, nodes in graphs]
            except Exception:  # a plug-in may raise anything, and is then of no use in this situation
                continue
            logits[member.trial.key] = torch.cat([self.own_logits[member.trial.key][real], *of_hidden])
        places = torch.cat([real, hidden])
        return Sample(logits, labels=graph.y[graph.val[places]], is_real=torch.arange(len(places)) < len(real))

    def _places_of(self, kind: str) -> Tensor:
        """Returns the places among the validation nodes of those with this evidence, in a fixed random order."""
        places = torch.from_numpy(self.evidence == kind).nonzero().flatten()
        shuffled = places[torch.randperm(len(places), generator=torch.Generator().manual_seed(0))]
        return shuffled[: max(_ENOUGH_NODES, _MOST_LOGITS // self.raw.graph.num_classes)]

    def _graphs_that_hide(self, kind: str, nodes: Tensor) -> list[tuple[RawGraph, Tensor]]:
        """Returns graphs, each with those of the nodes that it leaves with just this evidence."""
        if not len(nodes):
            return []
        if kind == FEATURES:
            return [(without_links_of(self.raw, nodes), nodes)]
        return [(without_features_of(self.raw, some), some) for some in nodes.chunk(_ROUNDS_OF_HIDING_FEATURES)]
