"""Plans and fits a finished sweep's ensembles: for each task and repeat, one of the methods that validation chose."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import torch

from ..data.dataset import Dataset
from ..data.prepare import Problem, without_test_labels
from ..plan.records import Record
from ..plan.task import Repeat, Task
from ..plan.trial import ENSEMBLE, Ensemble, Trial
from ..train.ensemble import EnsembleLearner
from ..train.machine import environment, one_blas_thread
from ..train.scoring import score
from .store.fits import Fits, StoredFit


def plan_ensembles(names: Mapping[Trial, str], portfolios: Mapping[str, Sequence[str]]) -> Iterator[list[Ensemble]]:
    """Yields, for each task, the ensembles of all the methods. Then it does so for each portfolio that is complete.

    Args:
        names: the trials that validation chose, each with the name of its method.
        portfolios: the names of some methods, under a name for their ensemble.
    """
    yield from _for_each_task(ENSEMBLE, list(names))
    for portfolio, methods in portfolios.items():
        if set(methods) <= set(names.values()):
            yield from _for_each_task(portfolio, [trial for trial, name in names.items() if name in methods])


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


def fit_ensemble(ensemble: Ensemble, dataset: Dataset, fits: Fits, records: Mapping[str, Record]) -> Record:
    """Fits and scores an ensemble, and keeps its fit. Its seconds include those of its members."""
    fold = ensemble.repeat.fold
    hops = fits.need(ensemble.members[0].key).hops
    graph = without_test_labels(dataset, fold)
    members = [fits.fitted_method(member) for member in ensemble.members]
    with one_blas_thread():
        fitted = EnsembleLearner(members, ensemble.task.select_by).fit(graph)
    fits.put(ensemble.key, StoredFit.of(fitted, hops))

    problem = Problem(graph=graph, labels=dataset.y, split=dataset.splits[fold], hops=hops)
    result = score(fitted, problem, ensemble.task)
    member_results = [records[member.key].result for member in ensemble.members]
    seconds = result.seconds + sum(member.seconds for member in member_results if member)
    return Record(
        key=ensemble.key,
        status="ok",
        result=replace(result, seconds=seconds),
        environment=environment(torch.device("cpu"), torch.get_num_threads()),
    )
