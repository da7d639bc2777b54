"""Trains and scores trials, one after the other in the calling thread or side by side. Nothing is written here."""

import threading
import traceback
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import torch

from ..data.dataset import Dataset
from ..data.prepare import Problem, prepare
from ..errors import BusyGPU, one_line
from ..kernels import clock, cores
from ..kernels.allowance import allowing
from ..plan.records import Record
from ..plan.trial import Inputs, Trial
from ..train.diagnosis import Examiner
from ..train.fitted import FittedMethod
from ..train.group import fit_group
from ..train.interface import Extras
from ..train.machine import GPU, deterministic_on, environment, raise_if_gpu_is_busy, release_memory, torch_threads
from ..train.scoring import score
from .planning import Part
from .pool import side_by_side
from .store.fits import StoredFit

_WORTH_SHARING = 0.02  # a graph's preparation, as a share of the time of a group that needs it
_WORTH_THREADS = 16_000  # nodes, from which on torch's own threads help a plug-in


class Ended(NamedTuple):
    """A trial that has finished or failed."""

    trial: Trial
    record: Record
    fit: StoredFit | None = None  # if fits are to be kept
    traceback: str = ""


def train(parts: Sequence[tuple[Part, Dataset]], threads: int, keep_fits: bool = False) -> Generator[Ended, None, None]:
    """Yields each trial of the parts as it ends. Together they stay within the threads and one job's memory."""
    with cores.using(threads) as pool:
        if threads > 1 and parts and all(part.expected.threadsafe for part, _ in parts):
            groups = [group for part, dataset in parts for group in _groups(part, dataset, keep_fits)]
            room = min(part.expected.room for part, _ in parts)
            yield from side_by_side(_in_starting_order(groups), pool, threads, room)
        else:
            for part, dataset in parts:
                yield from _one_by_one(part, dataset, threads, keep_fits)


class _SharedProblem:
    """A problem that is prepared when a group first needs it, and freed when the last one has taken it."""

    def __init__(self, dataset: Dataset, trials: Sequence[Trial]) -> None:
        self.dataset = dataset
        self.inputs = trials[0].inputs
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


@dataclass
class _Group:
    """Trials that are fitted in one call. They differ in depth and scale only, and take the same path."""

    part: Part
    trials: list[Trial]
    problem: _SharedProblem
    keep_fits: bool

    @property
    def seconds(self) -> float:
        return sum(self.part.expected.cost(trial).core_seconds for trial in self.trials)

    @property
    def memory(self) -> float:
        return max(self.part.expected.memory(trial) for trial in self.trials)

    @property
    def memory_per_core(self) -> float:
        return self.part.expected.cost(self.trials[0]).per_core

    def run(self, memory: float) -> Iterator[Ended]:
        """Yields every one of the trials, finished or failed."""
        config = self.part.job.config
        expected = self.part.expected
        threads = torch.get_num_threads()
        waiting = dict.fromkeys(self.trials)
        try:
            problem = self.problem.take(len(self.trials), expected.device(self.trials[0]))
            needs_state = self.keep_fits or config.diagnose or problem.scoring is not None
            extras = Extras(representation=config.measure, state=needs_state, history=config.diagnose)
            examiner = Examiner(problem.graph)
            path = expected.path(self.trials[0])
            with closing(fit_group(problem.graph, self.trials, path, extras, memory - expected.graph)) as outcomes:
                for trial, outcome in outcomes:
                    del waiting[trial]
                    if isinstance(outcome, Exception):
                        ended = self._failed(trial, outcome)
                    else:
                        ended = self._scored(outcome, problem, examiner, threads)
                    del outcome  # it may be large, and the next trial is about to start
                    yield ended
        except BusyGPU:
            raise
        except Exception as error:  # in a step that these trials share; the other groups go on
            for trial in waiting:
                yield self._failed(trial, error)

    def _scored(self, fitted: FittedMethod, problem: Problem, examiner: Examiner, threads: int) -> Ended:
        config = self.part.job.config
        fitted.seconds += self.problem.seconds_per_trial
        try:
            if problem.scoring:
                fitted.score_test_nodes_on(problem.scoring, problem.split.test)
            record = Record(
                key=fitted.trial.key,
                status="ok",
                result=score(fitted, problem, fitted.trial.task, config.measure),
                environment=environment(problem.graph.device, threads),
                diagnosis=examiner.diagnose(fitted) if config.diagnose else None,
            )
        except Exception as error:
            return self._failed(fitted.trial, error)
        return Ended(fitted.trial, record, StoredFit.of(fitted, problem.hops) if self.keep_fits else None)

    def _failed(self, trial: Trial, error: Exception) -> Ended:
        """Returns the trial's failure. A GPU without room is no failure of the trial, and is raised."""
        if self.part.expected.device(trial) == GPU:
            raise_if_gpu_is_busy(error)
        record = Record(trial.key, "failed", error=one_line(error))
        return Ended(trial, record, traceback="".join(traceback.format_exception(error)))


def _trials_by_graph_and_path(part: Part) -> Iterator[list[Trial]]:
    """Yields the part's trials in runs that have the same graph, path and device."""
    expected = part.expected
    for _, trials in groupby(part.trials, lambda trial: (trial.inputs, expected.path(trial), expected.device(trial))):
        yield list(trials)


def _shares_work(part: Part) -> bool:
    return any(path and path.shares_work for path in part.expected.paths.values())


def _one_by_one(part: Part, dataset: Dataset, threads: int, keep_fits: bool) -> Iterator[Ended]:
    """Trains in the calling thread. On a small graph, further threads only slow a trial down, unless asked for."""
    config = part.job.config
    is_large = len(dataset.y) >= _WORTH_THREADS
    threads_help = config.threads or is_large or part.expected.gpu_bytes or _shares_work(part)
    count = threads if threads_help else 1
    with torch_threads(count), allowing(cores=count):
        for trials in _trials_by_graph_and_path(part):
            group = _Group(part=part, trials=trials, problem=_SharedProblem(dataset, trials), keep_fits=keep_fits)
            with deterministic_on(part.expected.device(trials[0])):
                yield from group.run(part.expected.room_for(trials))
    release_memory()


def _groups(part: Part, dataset: Dataset, keep_fits: bool) -> Iterator[_Group]:
    """Yields a group for each trial, so that they can run side by side. Trials that share work stay one group."""
    for alike in _trials_by_graph_and_path(part):
        for trials in [alike] if _shares_work(part) else [[trial] for trial in alike]:
            yield _Group(part=part, trials=trials, problem=_SharedProblem(dataset, trials), keep_fits=keep_fits)


def _in_starting_order(groups: Sequence[_Group]) -> list[_Group]:
    """Puts the longest groups first.

    If a graph is costly to prepare, the groups that need it share one copy. They then start one after the other, so
    that it can be freed soon.
    """
    by_inputs: dict[Inputs, list[_Group]] = {}
    for group in groups:
        by_inputs.setdefault(group.trials[0].inputs, []).append(group)
    sequences: list[list[_Group]] = []
    for alike in by_inputs.values():
        mean_seconds = sum(group.seconds for group in alike) / len(alike)
        is_costly = alike[0].part.expected.preparation.core_seconds > _WORTH_SHARING * mean_seconds
        longest_first = sorted(alike, key=lambda group: -group.seconds)
        if is_costly:
            shared = _SharedProblem(alike[0].problem.dataset, [trial for group in alike for trial in group.trials])
            sequences.append([replace(group, problem=shared) for group in longest_first])
        else:
            sequences += [[group] for group in longest_first]
    sequences.sort(key=lambda sequence: -sequence[0].seconds)
    return [group for sequence in sequences for group in sequence]
