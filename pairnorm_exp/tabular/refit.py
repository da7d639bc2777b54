"""Trains a chosen model's members again on every labelled node. Nothing that is trained here is ever scored."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from ..data.dataset import Dataset, Split
from ..data.prepare import RawGraph, graph_to_fit, hide, scale_and_fill
from ..data.target import is_labelled
from ..errors import PairNormError, one_line
from ..plan.records import Record
from ..plan.trial import Inputs, Trial
from ..study.planning import PlannedTrial
from ..train.fitted import FittedMethod
from ..train.forecast import Forecast
from ..train.group import fit_group
from ..train.interface import Extras
from ..train.machine import deterministic_on
from .delivery import Delivery
from .predictions import Scored, with_labels
from .reading.fitted_columns import with_columns_fitted_to
from .saved.saving import trained_on, with_norm_statistics
from .trust.sources import typical_values


def refitted(validated: Delivery, trials: Mapping[str, PlannedTrial], records: Mapping[str, Record]) -> Delivery:
    """Returns the model with its columns and each of its members fitted again. The mixtures and calibrations stay."""
    train = is_labelled(validated.dataset.y).nonzero().flatten()
    split = Split(train, val=train[:0], test=train[:0])
    dataset = with_columns_fitted_to(validated.dataset, split)
    inputs = validated.model.members[0].trial.inputs
    raw = _graph_to_refit(dataset, inputs)
    members = {}
    for member in validated.model.members:
        result = records[member.trial.key].result
        assert result is not None
        members[member] = _refit(member.trial, result.best_epoch, trials[member.trial.key].expected, raw)

    model = replace(
        validated.model.with_members(members.__getitem__),
        features=dataset.features.shape[1],
        layout=dataset.layout,
        vocabularies=list(dataset.vocabularies),
        typical=typical_values(raw, dataset.layout),
        trained_on=trained_on(dataset, split),
    )
    return Delivery(model, dataset, split, Scored.by(model, with_labels(hide(dataset, inputs), dataset.y)))


def _graph_to_refit(dataset: Dataset, inputs: Inputs) -> RawGraph:
    """Returns the graph that was fitted on, with the same features hidden, but with all nodes and all labels."""
    with_test_nodes = replace(dataset, inductive=False)
    raw, _ = graph_to_fit(with_test_nodes, inputs, hide(with_test_nodes, inputs))
    return with_labels(replace(raw, graph=replace(raw.graph, is_refit=True)), dataset.y)


def _refit(trial: Trial, best_epoch: int, expected: Forecast, raw: RawGraph) -> FittedMethod:
    """Trains the trial's method for as many epochs as validation chose, and keeps the last one."""
    settings = trial.method.train
    if best_epoch and not expected.model.trains_in_phases:
        settings = replace(settings, epochs=best_epoch, patience=None)
    trial = replace(trial, method=replace(trial.method, train=settings))
    memory = expected.room_for([trial]) - expected.graph
    graph = scale_and_fill(raw, trial.inputs).to(expected.device(trial))
    outcomes = fit_group(graph, [trial], expected.path(trial), Extras(state=True), memory)
    with deterministic_on(graph.device), closing(outcomes):
        _, outcome = next(outcomes)
    if isinstance(outcome, Exception):
        raise PairNormError(
            f"refit=true failed for {trial} ({one_line(outcome)}). To save the model as it was validated, leave refit "
            "out, and add save=true."
        ) from outcome
    return with_norm_statistics(outcome, raw)
