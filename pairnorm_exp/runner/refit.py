"""Trains a chosen model's members again on every labelled node. Nothing that is trained here is ever scored."""

from contextlib import closing
from dataclasses import replace

from ..data.dataset import Dataset
from ..data.prepare import RawGraph, graph_to_fit, hide, scale_and_fill
from ..data.target import is_labelled
from ..errors import PairNormError, one_line
from ..plan.targets import locate
from ..plan.trial import Inputs, Trial
from ..train.fitted import FittedMethod
from ..train.group import fit_group
from ..train.interface import Extras
from .planning import Part


def with_all_labels(raw: RawGraph, dataset: Dataset) -> RawGraph:
    """Returns a graph of all the dataset's nodes, in which every labelled one is a train node."""
    train = is_labelled(dataset.y).nonzero().flatten()
    return replace(raw, graph=replace(raw.graph, y=dataset.y, train=train, is_refit=True))


def graph_to_refit(dataset: Dataset, inputs: Inputs) -> RawGraph:
    """Returns the graph that was fitted on, with the same features hidden, but with all nodes and all labels."""
    with_test_nodes = replace(dataset, inductive=False)
    raw, _ = graph_to_fit(with_test_nodes, inputs, hide(with_test_nodes, inputs))
    return with_all_labels(raw, dataset)


def refit(trial: Trial, best_epoch: int, part: Part, raw: RawGraph) -> FittedMethod:
    """Trains the trial's method for as many epochs as validation chose, and keeps the last one."""
    settings = trial.method.train
    if best_epoch and not getattr(locate(trial.method.model.target), "trains_in_phases", False):
        settings = replace(settings, epochs=best_epoch, patience=None)
    trial = replace(trial, method=replace(trial.method, train=settings))
    expected = part.expected
    graph = scale_and_fill(raw, trial.inputs).to(expected.device)
    extras = Extras(state=True)
    with closing(fit_group(graph, [trial], expected.path(trial), extras, expected.room - expected.graph)) as outcomes:
        _, outcome = next(outcomes)
    if isinstance(outcome, Exception):
        raise PairNormError(
            f"refit=true failed for {trial} ({one_line(outcome)}). To save the model as it was validated, leave refit "
            "out, and add save=true."
        ) from outcome
    return outcome.with_norm_statistics(raw)
