"""Trials → their records: one after the other in the calling thread, or side by side. Nothing is written here."""

import threading
import time
import traceback
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import torch

from ..data.dataset import Dataset
from ..data.matrix import overflows
from ..data.prepare import Problem, prepare
from ..errors import Overflow
from ..kernels import cores
from ..plan.config import Config
from ..plan.records import Record
from ..plan.trial import Inputs, Trial, uses_features
from ..store.fits import StoredFit
from ..train.diagnosis import Examiner
from ..train.fast import propagated
from ..train.forecast import Forecast, forecast
from ..train.interface import Resources
from ..train.machine import computing, environment, release_memory, resolve_device
from ..train.scoring import score
from .pool import Task, side_by_side

_WORTH_SHARING = 0.02  # a preparation's share of the time of the trials that need it
_WORTH_THREADS = 16_000  # nodes, from which on torch's own threads help a plug-in


@dataclass(frozen=True)
class Order:
    """Trials of one part of a job."""

    config: Config
    dataset: Dataset
    trials: list[Trial]
    keep: bool = False  # their logits and weights


class Done(NamedTuple):
    trial: Trial
    record: Record
    kept: StoredFit | None = None
    traceback: str = ""


class _Shared:
    """A problem that is prepared when it is first needed, and freed after the last of its trials."""

    def __init__(self, dataset: Dataset, inputs: Inputs, device: torch.device) -> None:
        self.dataset, self.inputs, self.device, self.lock = dataset, inputs, device, threading.Lock()
        self.problem: Problem | None = None
        self.trials = self.left = 0
        self.seconds = 0.0

    def expect(self, trials: int) -> "_Shared":
        self.trials = self.left = self.trials + trials
        return self

    def take(self, trials: int) -> Problem:
        with self.lock:
            if (problem := self.problem) is None:
                began = time.perf_counter()
                problem = prepare(self.dataset, self.inputs)
                self.seconds = time.perf_counter() - began
            self.left -= trials
            self.problem = problem if self.left else None
        return replace(problem, graph=replace(problem.graph).to(self.device))  # a graph's caches are for one thread


def train(orders: Sequence[Order], threads: int) -> Generator[Done, None, None]:
    """The orders share one `memory_gb`."""
    pairs = [(order, forecast(order.config, order.dataset, order.trials)) for order in orders]
    if threads > 1 and pairs and all(expected.threadsafe for _, expected in pairs):
        yield from side_by_side(_tasks(pairs), threads, min(expected.room for _, expected in pairs))
        return
    for order, expected in pairs:
        device = resolve_device(order.config.device)
        helps = order.config.threads or len(order.dataset.y) >= _WORTH_THREADS or device.type != "cpu"
        count = threads if helps or expected.trainer is propagated else 1
        with computing(count), cores.using(count):
            for inputs, group in groupby(order.trials, lambda trial: trial.inputs):
                trials = list(group)
                shared = _Shared(order.dataset, inputs, device).expect(len(trials))
                yield from _outcomes(order, expected, shared, trials, count, expected.room)
        release_memory()


def _tasks(pairs: Sequence[tuple[Order, Forecast]]) -> list[Task[Done]]:
    """The longest first, except that those which share a costly preparation stay together."""
    groups: dict[Inputs, list[tuple[Order, Forecast, list[Trial]]]] = {}
    for order, expected in pairs:
        for inputs, group in groupby(order.trials, lambda trial: trial.inputs):
            alike = list(group)
            batches = [alike] if expected.trainer is propagated else [[trial] for trial in alike]
            groups.setdefault(inputs, []).extend((order, expected, trials) for trials in batches)
    runs: list[list[Task[Done]]] = []
    for inputs, members in groups.items():
        seconds = [sum(expected.cost(trial).core_seconds for trial in trials) for _, expected, trials in members]
        together = members[0][1].preparation > _WORTH_SHARING * sum(seconds) / len(members)
        tasks, shared = [], None
        for (order, expected, trials), own in zip(members, seconds, strict=True):
            shared = shared if together and shared else _Shared(order.dataset, inputs, torch.device("cpu"))
            run = partial(_outcomes, order, expected, shared.expect(len(trials)), trials, 1)
            memory = max(expected.memory(trial) for trial in trials)
            tasks.append(Task(run, own, memory, expected.cost(trials[0]).per_core))
        tasks.sort(key=lambda task: -task.seconds)
        runs += [tasks] if together else [[task] for task in tasks]
    return [task for run in sorted(runs, key=lambda run: -run[0].seconds) for task in run]


def _outcomes(
    order: Order, expected: Forecast, shared: _Shared, trials: list[Trial], threads: int, room: float
) -> Iterator[Done]:
    """threads: torch's, which the record tells, since they affect rounding."""
    waiting, measure, diagnoses = dict.fromkeys(trials), order.config.measure, order.config.diagnose
    try:
        problem = shared.take(len(trials))
        if uses_features(trials[0].model) and overflows(problem.graph.features):
            raise Overflow
        resources = Resources(cores.available(), room - expected.graph, measure, order.keep or diagnoses, diagnoses)
        examiner = Examiner(problem.graph, expected.trainer)
        where = environment(problem.graph.device, threads)
        with closing(expected.trainer.train(problem.graph, trials, resources)) as fits:
            for trial, fit in fits:
                del waiting[trial]
                try:
                    if isinstance(fit, Exception):
                        raise fit
                    fit.seconds += shared.seconds / shared.trials
                    kept = StoredFit(fit.logits, problem.hops, problem.scaler, fit.state) if order.keep else None
                    result, diagnosis = (
                        score(fit, problem, measure),
                        examiner.diagnose(trial, fit) if diagnoses else None,
                    )
                    done = Done(trial, Record(trial.key, "ok", result, where, diagnosis=diagnosis), kept)
                except Exception as error:
                    done = _failed(trial, error)
                del fit
                yield done
    except Exception as error:  # in a step that these trials share; the other seeds go on
        yield from [_failed(trial, error) for trial in waiting]


def _failed(trial: Trial, error: Exception) -> Done:
    record = Record(trial.key, "failed", error=f"{type(error).__name__}: {error}".splitlines()[0])
    return Done(trial, record, None, "".join(traceback.format_exception(error)))
