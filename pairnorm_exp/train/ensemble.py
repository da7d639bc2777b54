"""An ensemble is fitted as any method is. What it learns is how to mix its members, which are fitted already."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..data import Graph
from ..data.prepare import RawGraph
from .fitted import FittedMethod, FittedModel
from .mixture import Mixture, combine


@dataclass(kw_only=True, eq=False)
class FittedEnsemble(FittedModel):
    """Its state is a `Mixture`, with a row for each member."""

    members: Sequence[FittedMethod]
    cross_fitted_logits: Tensor | None = None  # as `own_logits`, but no validation node had a part in its own row

    @property
    def mixture(self) -> Mixture:
        assert self.state is not None
        return Mixture(**self.state)

    def logits_to_score(self) -> Tensor:
        """Returns logits whose validation score is honest, although the mixture was fitted on the validation nodes."""
        assert self.cross_fitted_logits is not None, "only an ensemble that has just been fitted can be scored"
        return self.cross_fitted_logits

    def _predict_for(self, raw: RawGraph) -> Tensor:
        return self.from_members(lambda member: member.predict(raw))

    @property
    def weighted_mixture(self) -> Mixture:
        """The mixture of `weighted_members` alone."""
        has_weight = self.mixture.weights > 0
        return Mixture(*(rows[has_weight] for rows in self.mixture))

    def from_members(self, logits_of: Callable[[FittedMethod], Tensor]) -> Tensor:
        return self.weighted_mixture.mix(torch.stack([logits_of(member) for member, _ in self.weighted_members()]))

    def with_members(self, changed: Callable[[FittedMethod], FittedMethod]) -> "FittedEnsemble":
        members = [changed(member) for member, _ in self.weighted_members()]
        return FittedEnsemble(members=members, state=self.weighted_mixture._asdict())

    def weighted_members(self) -> list[tuple[FittedMethod, float]]:
        weights = self.mixture.weights.tolist()
        return [(member, weight) for member, weight in zip(self.members, weights, strict=True) if weight > 0]


def fit_ensemble(graph: Graph, members: Sequence[FittedMethod], select_by: str) -> FittedEnsemble:
    """Fits the mixture of members on the validation nodes of the graph that they were fitted on."""
    began = time.perf_counter()
    member_logits = torch.stack([member.predict() for member in members])
    mixture, held_out = combine(member_logits[:, graph.val], graph.y[graph.val], select_by)
    logits = mixture.mix(member_logits)
    return FittedEnsemble(
        members=members,
        state=mixture._asdict(),
        own_logits=logits,
        cross_fitted_logits=logits.index_copy(0, graph.val, held_out),
        seconds=time.perf_counter() - began,
    )
