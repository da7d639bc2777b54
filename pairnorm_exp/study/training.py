"""Trains and scores trials, one after the other in the calling thread or side by side. Nothing is written here."""

import threading
import traceback
from collections.abc import Generator, Hashable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

import torch

from ..data.dataset import Dataset
from ..data.prepare import Problem, prepare
from ..errors import BusyGPU, DataError, one_line
from ..kernels import clock, cores
from ..kernels.allowance import allowing
from ..plan.records import Record
from ..plan.trial import Inputs
from ..train.fitted import FittedMethod
from ..train.group import fit_group
from ..train.interface import Extras
from ..train.machine import (
    GPU,
    deterministic_on,
    environment,
    raise_if_gpu_is_busy,
    release_memory,
    torch_threads,
    usable_cores,
)
from ..train.scoring import score
from .datasets import Datasets
from .events import TrialEnded
from .planning import PlannedTrial, by_job
from .side_by_side import side_by_side
from .store.fits import StoredFit

if TYPE_CHECKING:
    from ..train.diagnosis import Examiner

_WORTH_THREADS = 16_000  # nodes, from which on torch's own threads help a plug-in

Outcome = tuple[TrialEnded, StoredFit | None]  # with the fit if it is to be kept


def train(trials: Sequence[PlannedTrial], datasets: Datasets) -> Generator[Outcome, None, None]:
    """Yields each trial as it ends. Together they stay within the threads and the memory of one job."""
    for (company, threads), alike in groupby(trials, lambda planned: (company_of(planned), threads_of(planned))):
        together = list(alike)
        with cores.using(threads) as pool:
            if company:
                room = min(planned.expected.room for planned in together)
                yield from side_by_side(_groups_in_starting_order(together, datasets), pool, threads, room)
            else:
                for of_job in by_job(together):
                    yield from _one_by_one(of_job, datasets)


def threads_of(planned: PlannedTrial) -> int:
    """Returns the number of threads that the trial and those beside it may use."""
    return planned.config.threads or usable_cores()


def company_of(planned: PlannedTrial) -> Hashable:
    """Returns what is equal for trials that may train side by side, or None for one that trains alone."""
    config = planned.config
    if not planned.expected.threadsafe or threads_of(planned) == 1:
        return None
    return config.threads, config.memory_gb, config.dataset.loader, config.data_root


def shares_work(planned: PlannedTrial) -> bool:
    """Says whether the trial costs less together with its job's other depths and scales than alone."""
    path = planned.expected.path(planned.trial)
    return path is not None and path.shares_work


class _SharedProblem:
    """A problem that is prepared when a group first needs it, and freed when the last one has taken it."""

    def __init__(self, trials: Sequence[PlannedTrial], datasets: Datasets) -> None:
        self.dataset = _dataset_of(trials[0], datasets)
        self.inputs = trials[0].trial.inputs
        self.trials = len(trials)
        self.seconds_per_trial = 0.0
        self._trials_to_come = len(trials)
        self._problem: Problem | None = None
        self._lock = threading.Lock()

    def take(self, trials: int, device: torch.device) -> Problem:
        """Returns the problem for a group of so many trials."""
        with self._lock:
            problem = self._problem
            if problem is None:
                began = clock.now()
                problem = prepare(self.dataset, self.inputs)
                self.seconds_per_trial = (clock.now() - began) / self.trials
            self._trials_to_come -= trials
            self._problem = problem if self._trials_to_come else None
        # The graphs are copied, since a graph's caches are for one thread.
        scoring = problem.scoring and replace(problem.scoring, graph=replace(problem.scoring.graph))
        return replace(problem, graph=replace(problem.graph).to(device), scoring=scoring)


def _dataset_of(planned: PlannedTrial, datasets: Datasets) -> Dataset:
    dataset = datasets.get(planned.config)
    if dataset.fingerprint != planned.data.fingerprint:
        raise DataError(f"dataset={planned.job.names['dataset']} has changed since the sweep began. Run it again.")
    return dataset


@dataclass
class _Group:
    """Trials that are fitted in one call. They differ in depth and scale only, and take the same path."""

    trials: list[PlannedTrial]
    problem: _SharedProblem

    @property
    def memory(self) -> float:
        return max(planned.expected.memory(planned.trial) for planned in self.trials)

    def run(self, memory: float) -> Iterator[Outcome]:
        """Yields every one of the trials, finished or failed."""
        first = self.trials[0]
        config, expected = first.config, first.expected
        threads = torch.get_num_threads()
        waiting = {planned.trial: planned for planned in self.trials}
        try:
            problem = self.problem.take(len(self.trials), expected.device(first.trial))
            needs_state = first.keeps_fit or config.diagnose or problem.scoring is not None
            extras = Extras(representation=config.measure, state=needs_state, history=config.diagnose)
            examiner = None
            if config.diagnose:
                from ..train.diagnosis import Examiner

                examiner = Examiner(problem.graph, only_quick=not config.measure)
            path = expected.path(first.trial)
            with closing(fit_group(problem.graph, list(waiting), path, extras, memory - expected.graph)) as outcomes:
                for trial, fitted in outcomes:
                    planned = waiting.pop(trial)
                    if isinstance(fitted, Exception):
                        outcome = _failed(planned, fitted)
                    else:
                        fitted.seconds += self.problem.seconds_per_trial
                        outcome = _scored(planned, fitted, problem, examiner, threads)
                    del fitted  # it may be large, and the next trial is about to start
                    yield outcome
        except BusyGPU:
            raise
        except Exception as error:  # in a step that these trials share; the other groups go on
            for planned in waiting.values():
                yield _failed(planned, error)


def _scored(
    planned: PlannedTrial, fitted: FittedMethod, problem: Problem, examiner: "Examiner | None", threads: int
) -> Outcome:
    try:
        if problem.scoring:
            fitted.score_test_nodes_on(problem.scoring, problem.split.test)
        record = Record(
            key=planned.key,
            status="ok",
            result=score(fitted, problem, planned.trial.task, planned.config.measure),
            environment=environment(problem.graph.device, threads),
            diagnosis=examiner.diagnose(fitted) if examiner else None,
        )
    except Exception as error:
        return _failed(planned, error)
    return TrialEnded(planned, record), StoredFit.of(fitted, problem.hops) if planned.keeps_fit else None


def _failed(planned: PlannedTrial, error: Exception) -> Outcome:
    """Returns the trial's failure. A GPU without room is no failure of the trial, and is raised."""
    if planned.expected.device(planned.trial) == GPU:
        raise_if_gpu_is_busy(error)
    record = Record(planned.key, "failed", error=one_line(error))
    return TrialEnded(planned, record, traceback="".join(traceback.format_exception(error))), None


def alike_in_all_but_size(trials: Sequence[PlannedTrial]) -> list[list[PlannedTrial]]:
    """Cuts a list of trials wherever their job, their graph, their path or their device changes."""

    def likeness(planned: PlannedTrial) -> Hashable:
        trial, expected = planned.trial, planned.expected
        return id(planned.job), trial.inputs, expected.path(trial), expected.device(trial)

    return [list(alike) for _, alike in groupby(trials, likeness)]


def _one_by_one(trials: Sequence[PlannedTrial], datasets: Datasets) -> Iterator[Outcome]:
    """Trains one job's trials in the calling thread. On a small graph, further threads only slow a trial down."""
    first = trials[0]
    expected = first.expected
    threads_help = (
        first.config.threads or first.data.nodes >= _WORTH_THREADS or expected.gpu_bytes or shares_work(first)
    )
    count = threads_of(first) if threads_help else 1
    with torch_threads(count), allowing(cores=count):
        for alike in alike_in_all_but_size(trials):
            group = _Group(alike, _SharedProblem(alike, datasets))
            with deterministic_on(expected.device(alike[0].trial)):
                yield from group.run(expected.room_for([planned.trial for planned in alike]))
    release_memory()


def _groups_in_starting_order(trials: Sequence[PlannedTrial], datasets: Datasets) -> list[_Group]:
    """Returns a group for each trial, or for all that share work. The largest, which tend to take longest, come first.

    The groups that have the same graph share one copy. They start one after the other, so that it can be freed soon.
    """
    by_inputs: dict[Inputs, list[PlannedTrial]] = {}
    for planned in trials:
        by_inputs.setdefault(planned.trial.inputs, []).append(planned)
    sequences = []
    for sharing in by_inputs.values():
        problem = _SharedProblem(sharing, datasets)
        groups = []
        for alike in alike_in_all_but_size(sharing):
            members = [alike] if shares_work(alike[0]) else [[planned] for planned in alike]
            groups += [_Group(of_group, problem) for of_group in members]
        sequences.append(sorted(groups, key=lambda group: -group.memory))
    sequences.sort(key=lambda groups: -groups[0].memory)
    return [group for groups in sequences for group in groups]
