"""Fits a finished sweep's ensembles: for each task and repeat, one of the methods that validation chose."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import torch

from ..data.prepare import Problem, without_test_labels
from ..plan.records import Record
from ..plan.task import Repeat, Task
from ..plan.trial import ENSEMBLE, Ensemble, Trial
from ..train.ensemble import FittedEnsemble, fit_ensemble
from ..train.machine import environment, one_blas_thread
from ..train.scoring import score
from .datasets import Datasets
from .events import EnsemblesFitted
from .planning import PlannedTrial
from .select.cells import Cell
from .store.fits import StoredFit
from .store.manifest import PlannedJob
from .store.trials import Store


def plan_ensembles(cells: Sequence[Cell], trials: Mapping[str, PlannedTrial]) -> Iterator[list[Ensemble]]:
    """Yields, for each task, the ensembles of all that the cells chose. Then it does so for each complete portfolio."""
    chosen = [trials[key] for cell in cells for key in cell.chosen.key]
    yield from _for_each_task(ENSEMBLE, [planned.trial for planned in chosen])
    portfolios = next(iter(trials.values())).config.portfolios
    for portfolio, methods in portfolios.items():
        if set(methods) <= {planned.name for planned in chosen}:
            yield from _for_each_task(portfolio, [planned.trial for planned in chosen if planned.name in methods])


def _for_each_task(name: str, trials: Sequence[Trial]) -> Iterator[list[Ensemble]]:
    """The members also have to share their data, since a saved model reads its tables in one way."""
    tasks: dict[tuple[Task, str], dict[Repeat, list[Trial]]] = {}
    for trial in trials:
        by_repeat = tasks.setdefault((trial.task, trial.data), {})
        by_repeat.setdefault(trial.repeat, []).append(trial)
    for by_repeat in tasks.values():
        ensembles = [
            Ensemble(name, tuple(sorted(members, key=lambda member: member.key)))
            for members in by_repeat.values()
            if len(members) > 1
        ]
        if ensembles:
            yield ensembles


def fit_ensembles(
    ensembles: Sequence[Ensemble], trials: Mapping[str, PlannedTrial], datasets: Datasets, store: Store
) -> EnsemblesFitted:
    """Fits and stores those of one task's ensembles that the store lacks."""
    members = [trials[member.key] for member in ensembles[0].members]
    first = members[0]
    records = []
    for ensemble in ensembles:
        record = store.get(ensemble.key)
        if record is None or not record.has_metrics_of(first.config) or store.get_fit(ensemble.key) is None:
            record = _fit(ensemble, first, datasets, store)
            store.put(ensemble, record)
        records.append(record)
    names = [member.name for member in members]
    return EnsemblesFitted(PlannedJob.of_ensembles(ensembles, names, first.job, first.data), records)


def _fit(ensemble: Ensemble, any_member: PlannedTrial, datasets: Datasets, store: Store) -> Record:
    """Fits and scores an ensemble, and keeps its fit. Its seconds include those of its members."""
    dataset = datasets.get(any_member.config)
    fold = ensemble.repeat.fold
    hops = store.need_fit(ensemble.members[0].key).hops
    graph = without_test_labels(dataset, fold)
    members = [store.fitted_method(member) for member in ensemble.members]
    with one_blas_thread():
        fitted = fit_ensemble(graph, members, ensemble.task.select_by)
    store.put_fit(ensemble.key, StoredFit.of(fitted, hops))

    problem = Problem(graph=graph, labels=dataset.y, split=dataset.splits[fold], hops=hops)
    result = score(fitted, problem, ensemble.task)
    member_records = [store.get(member.key) for member in ensemble.members]
    seconds = result.seconds + sum(record.result.seconds for record in member_records if record and record.result)
    return Record(
        key=ensemble.key,
        status="ok",
        result=replace(result, seconds=seconds),
        environment=environment(torch.device("cpu"), torch.get_num_threads()),
    )


def fitted_ensemble(ensemble: Ensemble, store: Store) -> FittedEnsemble:
    """Returns a stored ensemble with all its members."""
    fit = store.need_fit(ensemble.key)
    members = [store.fitted_method(member) for member in ensemble.members]
    return FittedEnsemble(members=members, state=fit.state, own_logits=fit.logits)
