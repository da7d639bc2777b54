"""One job: trains the planned trials that the store lacks, and records each as it finishes."""

import time
import traceback
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import pandas as pd

from ..data.dataset import Dataset, overflows
from ..data.prepare import Problem, prepare
from ..errors import DataError, Overflow, PairNormError
from ..plan.config import Config
from ..plan.job import SPLIT_SEED
from ..plan.records import Record
from ..plan.trial import Trial, uses_features
from ..select.cells import select, validation_mean
from ..store.disk import writing_to
from ..store.entries import Store
from ..store.fits import Fits, Kept
from ..store.runfolder import Journal, Records
from ..train.forecast import forecast
from ..train.interface import Fit, Resources
from ..train.machine import computing, environment, resolve_device
from ..train.scoring import score
from .datasets import Datasets
from .interrupts import remembering


class TrialsFailed(PairNormError):
    """Ends a job in which some trials failed, after the others have finished."""


@dataclass(frozen=True)
class Assignment:
    """What the sweep planned for one job."""

    parts: list[tuple[Config, list[Trial]]]  # one per split seed
    folder: Path
    threads: int | None
    keep: Path | None = None  # the store that is to get each trial's fit

    def validation_score(self, records: Mapping[str, Record]) -> float | None:
        """Of the depth and scale that validation chooses; None if no candidate is complete."""
        rows = []
        for config, trials in self.parts:
            for trial in trials:
                record = records.get(trial.key)
                row = {"key": trial.key, "depth": trial.depth, "scale": trial.scale, "select_by": trial.select_by}
                row |= {"seed": trial.inputs.seed, "fold": trial.inputs.fold, SPLIT_SEED: config.dataset.split_seed}
                rows.append(row | ({"status": "ok", **record.result.scores} if record and record.result else {}))
        frame = pd.DataFrame(rows).drop_duplicates("key")
        [cell] = select(frame.assign(status=frame.get("status")), ["depth", "scale"], ["depth", "scale"])
        return float(validation_mean(cell.chosen)) if len(cell.chosen) else None


def fits(
    config: Config, dataset: Dataset, trials: list[Trial], threads: int, keep: bool = False
) -> Generator[tuple[Trial, tuple[Fit, Problem] | Exception], None, None]:
    expected = forecast(config, dataset, trials)
    resources = Resources(threads, expected.room, config.measure, keep)
    for inputs, group in groupby(trials, lambda trial: trial.inputs):
        waiting = dict.fromkeys(group)
        try:
            began = time.perf_counter()
            problem = prepare(dataset, inputs)
            if uses_features(trials[0].model) and overflows(problem.graph.x):
                raise Overflow
            problem = replace(problem, graph=problem.graph.to(resolve_device(config.device)))
            share = (time.perf_counter() - began) / len(waiting)
            with closing(expected.trainer.train(problem.graph, list(waiting), resources)) as outcomes:
                for trial, fit in outcomes:
                    del waiting[trial]
                    yield (
                        trial,
                        fit if isinstance(fit, Exception) else (replace(fit, seconds=fit.seconds + share), problem),
                    )
            del problem
        except Exception as error:  # in a step that these trials share; the other seeds go on
            yield from ((trial, error) for trial in waiting)


def run_job(assignment: Assignment, datasets: Datasets, log: Path) -> float | None:
    """Returns the job's validation score, or raises if a trial failed."""
    journal, records = Journal(assignment.folder), {}
    for config, trials in assignment.parts:
        with computing(config.threads or assignment.threads) as threads:
            new = [trial for trial in trials if trial.key not in records]
            for record in _records(assignment, config, new, datasets, threads, log):
                journal.append(record)
                records[record.key] = record
    if errors := [record.error for record in records.values() if record.error]:
        raise TrialsFailed(f"{len(errors)} of {len(records)} trials failed, the first with {errors[0]}")
    return assignment.validation_score(records)


def _records(
    assignment: Assignment, config: Config, trials: list[Trial], datasets: Datasets, threads: int, log: Path
) -> Iterable[Record]:
    store, kept = Store(config.store) if config.store else None, Fits(assignment.keep) if assignment.keep else None
    earlier = store or Records(assignment.folder)  # without a store, a requeued job still knows this run's trials
    known = {t.key: found for t in trials if (found := earlier.get(t.key)) and found.answers(config.measure)}
    todo = {t.key: t for t in trials if t.key not in known or (kept and not kept.get(t.key))}
    yield from (record for key, record in known.items() if key not in todo)
    _write(log, f"{len(trials)} trials, {len(trials) - len(todo)} reused; threads: {threads}")
    if not todo:
        return
    dataset, where = datasets.get(config), environment(resolve_device(config.device), threads)
    if dataset.fingerprint != trials[0].inputs.data:
        raise DataError(f"dataset={config.dataset.loader.name} has changed since the sweep began. Run it again.")
    with (
        remembering() as check_signals,
        closing(fits(config, dataset, list(todo.values()), threads, kept is not None)) as outcomes,
    ):
        for trial, outcome in outcomes:
            try:
                if isinstance(outcome, Exception):
                    raise outcome
                record = Record(trial.key, "ok", score(*outcome, config.measure), where)
            except Exception as error:
                check_signals()
                record = Record(trial.key, "failed", error=f"{type(error).__name__}: {error}".splitlines()[0])
                _write(log, f"failed: {trial}\n{traceback.format_exc()}")
            else:
                if kept:
                    kept.put(trial.key, Kept(outcome[0].logits, outcome[1].hops, outcome[1].scaler, outcome[0].state))
                if store and trial.key not in known:
                    store.put(trial, record)
                _write(log, f"ok: {trial} val_acc={record.result and record.result.scores['val_acc']:.4f}")
            yield known.get(trial.key, record) if record.result else record
            del outcome


def _write(log: Path, line: str) -> None:
    with writing_to(log), log.open("a", encoding="utf-8") as file:
        file.write(f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {line}\n")
