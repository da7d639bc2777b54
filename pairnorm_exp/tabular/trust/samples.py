"""Gathers the held-out nodes of one situation. Where there are few, it makes more by hiding what they have."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...data.prepare import RawGraph
from ...errors import one_line
from ...plan.evidence import BOTH, BOTH_WITHOUT_LABELS, FEATURES, LINKS_ALONE, NEIGHBOURS, NEIGHBOURS_WITHOUT_LABELS
from ...train.fitted import FittedMethod
from .evidence import situations_of
from .hiding import without_features_of, without_labels, without_links_of

_ENOUGH_NODES = 200
# A larger sample than these two allow would only slow the fitting of a mixture down.
_MOST_NODES = 20_000
_MOST_LOGITS = 40_000  # nodes × classes
# Only this share of the validation nodes is hidden at a time, so that most of a node's neighbours keep their features.
_MOST_SHARE_WITHOUT_FEATURES = 1 / 3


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


class HeldOut:
    """The nodes `val` of a graph, by their situations. They may be its validation nodes, or else its test nodes."""

    def __init__(self, raw: RawGraph, reads_labels: bool) -> None:
        self.raw = raw
        self.reads_labels = reads_labels
        self.situations = situations_of(raw, reads_labels)

    def share_of(self, situation: str) -> float:
        """Returns the share of the nodes that are in this situation."""
        return float((self.situations[self.raw.graph.val.numpy()] == situation).mean())

    def simulated(self, situation: str) -> list[tuple[RawGraph, Tensor]]:
        """Returns graphs in which something is hidden, each with the nodes that this puts in the situation.

        There are none if enough nodes are really in it.
        """
        if len(self.nodes_in(situation)) >= _ENOUGH_NODES:
            return []
        graphs = []
        for raw, nodes in self._graphs_that_hide(situation):
            if len(nodes):
                is_in_it = torch.from_numpy(situations_of(raw, self.reads_labels) == situation)[nodes]
                graphs.append((raw, nodes[is_in_it]))
        return [(raw, nodes) for raw, nodes in graphs if len(nodes)]

    def nodes_in(self, situation: str) -> Tensor:
        """Returns the nodes that are really in this situation, in a fixed random order."""
        val = self.raw.graph.val
        nodes = val[torch.from_numpy(self.situations == situation)[val]]
        shuffled = nodes[torch.randperm(len(nodes), generator=torch.Generator().manual_seed(0))]
        most = min(_MOST_NODES, _MOST_LOGITS // self.raw.graph.num_classes)
        return shuffled[: max(_ENOUGH_NODES, most)]

    def _graphs_that_hide(self, situation: str) -> Iterator[tuple[RawGraph, Tensor]]:
        """Yields graphs, each with the nodes that it is meant to put in this situation."""
        with_both = self.nodes_in(BOTH)
        if situation == FEATURES:
            yield without_links_of(self.raw, with_both), with_both
        elif situation == NEIGHBOURS:
            yield from _without_features(self.raw, with_both)
        elif situation == BOTH_WITHOUT_LABELS and self.reads_labels:
            yield without_labels(self.raw), with_both
        elif situation == NEIGHBOURS_WITHOUT_LABELS and self.reads_labels:
            without_features = self.nodes_in(NEIGHBOURS)
            yield without_labels(self.raw), without_features
            if len(without_features) < _ENOUGH_NODES:
                yield from _without_features(without_labels(self.raw), with_both)
        elif situation == LINKS_ALONE and self.reads_labels:
            all_nodes = torch.arange(self.raw.graph.num_nodes)
            linked = max(with_both, self.nodes_in(NEIGHBOURS), key=len)
            yield without_features_of(without_labels(self.raw), all_nodes), linked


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
        self.failures: list[str] = []  # a sentence for each member that could not score a sample
        self.reads_labels = may_hide and any(self._reads_labels(member) for member in members)
        self.held_out = HeldOut(raw, self.reads_labels)

    def _reads_labels(self, member: FittedMethod) -> bool:
        """Says whether the member's logits change when no node has a label."""
        val = self.raw.graph.val
        raw = self.raw.asking_for(val)
        try:
            return not torch.equal(member.predict(raw)[val], member.predict(without_labels(raw))[val])
        except Exception:  # a plug-in may raise anything. It will again in `sample`, which tells of it
            return False

    def sample(self, situation: str) -> Sample:
        """Returns the nodes in this situation. It has the logits of only those members that could score them all."""
        graph = self.raw.graph
        real = self.held_out.nodes_in(situation)
        graphs = self.held_out.simulated(situation) if self.may_hide else []

        place_in_val = torch.zeros(graph.num_nodes, dtype=torch.long)
        place_in_val[graph.val] = torch.arange(len(graph.val))
        logits = {}
        for member in self.members:
            try:
                of_hidden = [member.predict(raw.asking_for(nodes))[nodes] for raw, nodes in graphs]
            except Exception as error:  # a plug-in may raise anything, and must not cost the run its model
                self.failures.append(
                    f"model={member.trial.method.model.name} could not be validated for the evidence {situation!r} "
                    f"({one_line(error)})."
                )
                continue
            logits[member.trial.key] = torch.cat([self.own_logits[member.trial.key][place_in_val[real]], *of_hidden])
        all_nodes = torch.cat([real, *(nodes for _, nodes in graphs)])
        return Sample(logits, labels=graph.y[all_nodes], is_real=torch.arange(len(all_nodes)) < len(real))


def _without_features(raw: RawGraph, nodes: Tensor) -> Iterator[tuple[RawGraph, Tensor]]:
    for some in nodes.split(math.ceil(_MOST_SHARE_WITHOUT_FEATURES * len(raw.graph.val))):
        yield without_features_of(raw, some), some
