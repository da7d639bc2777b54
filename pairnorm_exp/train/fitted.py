"""The fitted model that every method returns.

`group.fit_group` fits single methods, on a fast path or on the plain one. Either way, the result is a `FittedMethod`.
`ensemble.fit_ensemble` then makes a `FittedEnsemble` of those.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ..data import Graph
from ..data.matrix import overflows
from ..data.prepare import RawGraph, ScoringGraph, scale_and_fill
from ..errors import ConfigError, Overflow
from ..kernels.randomness import seeded
from ..plan.signatures import uses_features
from ..plan.trial import NO_NORM, Trial
from .build import build_model
from .forward import predict_with
from .interface import Fit, Procedure, State

if TYPE_CHECKING:  # only a saved model needs that module
    from .lone_nodes import NormStatistics


@dataclass(kw_only=True, eq=False)
class FittedModel(ABC):
    """What fitting returns. Scores, predictions, ensembles and saved models all get their numbers from `predict`."""

    state: State | None  # all that it has learned; None if that was not wanted, or it cannot score another graph
    own_logits: Tensor | None = None  # for the graph that it was fitted on. A saved model does not keep them
    # These tell how fitting went. Only a model that has just been fitted has them.
    best_epoch: int = 0
    seconds: float = 0.0
    representation: Tensor | None = None
    history: Sequence[Sequence[float]] = ()
    epochs: int | None = None
    parameters: int | None = None
    diverged_at: int | None = None

    def predict(self, raw: RawGraph | None = None) -> Tensor:
        """Returns the logits, (nodes, classes), for any graph with the same columns or else for its own graph."""
        if raw is not None:
            return self._predict_for(raw)
        assert self.own_logits is not None, "a saved model has to be given a graph"
        return self.own_logits

    def logits_to_score(self) -> Tensor:
        """Returns the logits that its own graph's scores are taken from."""
        return self.predict()

    @abstractmethod
    def _predict_for(self, raw: RawGraph) -> Tensor: ...

    @abstractmethod
    def from_members(self, logits_of: Callable[["FittedMethod"], Tensor]) -> Tensor:
        """Returns its logits for some nodes, given those of its members. Several models can so share a member's."""

    @abstractmethod
    def with_members(self, changed: Callable[["FittedMethod"], "FittedMethod"]) -> "FittedModel":
        """Returns the model in which each member that has any weight is replaced by `changed(member)`."""

    @abstractmethod
    def weighted_members(self) -> list[tuple["FittedMethod", float]]:
        """Returns the single methods that its predictions rest on, each with its weight."""


@dataclass(kw_only=True, eq=False)
class FittedMethod(FittedModel):
    """A fitted network, or trees, or any other single method."""

    trial: Trial
    scaler: Tensor  # that of the graph that it was fitted on
    norm_statistics: Sequence["NormStatistics"] = ()  # for lone nodes, from `with_norm_statistics`

    @classmethod
    def of(cls, trial: Trial, graph: Graph, fit: Fit, seconds: float) -> "FittedMethod":
        """Returns the fitted model for what a procedure or a fast path has learned from this graph."""
        return cls(
            trial=trial,
            scaler=graph.scaler,
            state=fit.state,
            own_logits=fit.logits.detach(),
            best_epoch=fit.best_epoch,
            seconds=seconds,
            representation=fit.representation,
            history=fit.history,
            epochs=fit.epochs,
            parameters=fit.parameters,
            diverged_at=fit.diverged_at,
        )

    def prepared(self, raw: RawGraph) -> Graph:
        """Scales and fills the features as was done to those that it was fitted on."""
        return scale_and_fill(raw, self.trial.inputs, self.scaler)

    def _predict_for(self, raw: RawGraph) -> Tensor:
        graph = self.prepared(raw)
        if not self.norm_statistics:
            return self._logits_on(graph)
        from . import lone_nodes

        is_lone = lone_nodes.uses_kept_statistics(graph)
        logits = torch.zeros(graph.num_nodes, graph.num_classes)
        if (graph.is_asked & ~is_lone).any():
            change = None
            # With times, the norms go by the order of all rows, so none can be left out.
            if raw.is_new is not None and (is_lone & raw.is_new).any() and not graph.has_times:
                change = partial(lone_nodes.leave_out, is_left_out=is_lone & raw.is_new)
            logits = self._logits_on(replace(graph, asked=graph.is_asked & ~is_lone), change)
        if (graph.is_asked & is_lone).any():
            change = partial(lone_nodes.use_statistics, statistics=self.norm_statistics)
            logits[is_lone] = self._logits_on(replace(graph, asked=graph.is_asked & is_lone), change)[is_lone]
        return logits

    def with_norm_statistics(self, fitted_on: RawGraph) -> "FittedMethod":
        """Returns the model with what it needs to score lone nodes, if it is a network with PairNorm."""
        from . import lone_nodes

        if self.trial.method.norm == NO_NORM:
            return self
        graph = self.prepared(fitted_on)
        with seeded(self.trial.repeat.seed):
            model = build_model(self.trial, graph.num_features, graph.num_classes, graph)
        if isinstance(model, Procedure) or not lone_nodes.has_pairnorm(model):
            return self
        statistics: list[NormStatistics] = []
        record = partial(lone_nodes.record_statistics, nodes=graph.nodes_to_learn_from, statistics=statistics)
        self._logits_on(graph, record)
        return replace(self, norm_statistics=statistics)

    def score_test_nodes_on(self, scoring: ScoringGraph, test: Tensor) -> None:
        """Gives `own_logits` a row for every node: the test nodes' from this graph, and the others' from fitting.

        So the validation scores, which choose among methods, owe nothing to what only the test may see.
        """
        if self.state is None:
            raise ConfigError(f"model={self.trial.method.model.name} gave no state, so it cannot score another graph.")
        fitted_logits = self.predict().cpu()
        test_logits = self._logits_on(scoring.graph)[test]
        logits = fitted_logits.new_zeros(scoring.graph.num_nodes, fitted_logits.shape[1])
        logits[scoring.fitted_nodes] = fitted_logits
        logits[test] = test_logits.to(logits)
        self.own_logits = logits
        if self.representation is None:  # the measures of smoothness are of the graph that it was fitted on
            self.representation = fitted_logits

    def _logits_on(self, graph: Graph, change: Callable[[nn.Module], None] | None = None) -> Tensor:
        """Returns the logits for a prepared graph, which is on the CPU. `change` is first applied to the model."""
        assert self.state is not None, "it has no state, so it knows its own graph only"
        state = {name: value.cpu() if isinstance(value, Tensor) else value for name, value in self.state.items()}
        with seeded(self.trial.repeat.seed), torch.no_grad():
            model = build_model(self.trial, graph.num_features, graph.num_classes, graph)
            if change:
                change(model)
            logits = model.predict(state, graph) if isinstance(model, Procedure) else predict_with(model, state, graph)
        check_features(self.trial, graph)
        if not logits[graph.is_asked].isfinite().all():
            raise Overflow
        return logits

    def from_members(self, logits_of: Callable[["FittedMethod"], Tensor]) -> Tensor:
        return logits_of(self)

    def with_members(self, changed: Callable[["FittedMethod"], "FittedMethod"]) -> "FittedMethod":
        return changed(self)

    def weighted_members(self) -> list[tuple["FittedMethod", float]]:
        return [(self, 1.0)]


# The trials of a group as they end, each with its fitted model or with the exception that failed it.
Outcomes = Generator[tuple[Trial, FittedMethod | Exception], None, None]


def check_features(trial: Trial, graph: Graph) -> None:
    """Raises `Overflow` if the trial's model reads features that are too large for float32."""
    if uses_features(trial.method.model) and overflows(graph.features):
        raise Overflow
