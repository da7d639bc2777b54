"""Jobs: trains the planned trials that the store lacks, and records each as it finishes."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ..errors import DataError, PairNormError
from ..plan.config import Config
from ..plan.job import SPLIT_SEED
from ..plan.records import Record
from ..plan.trial import Trial
from ..select.cells import select, validation_mean
from ..store.disk import writing_to
from ..store.entries import Store
from ..store.fits import Fits
from ..store.runfolder import Journal, Records
from ..train.machine import usable_cores
from .datasets import Datasets
from .interrupts import remembering
from .training import Order, train


class TrialsFailed(PairNormError):
    """Ends a job in which some trials failed, after the others have finished."""


@dataclass(frozen=True)
class Assignment:
    """What the sweep planned for one job."""

    parts: list[tuple[Config, list[Trial]]]  # see `Job.parts`
    folder: Path
    threads: int | None
    keep: Path | None = None  # the store that is to get each trial's fit
    threadsafe: bool = False

    @property
    def cores(self) -> int:
        return self.parts[0][0].threads or self.threads or usable_cores()

    def joins(self, other: "Assignment") -> bool:
        """Whether their trials may train side by side."""
        a, b = (
            (one.threadsafe, one.cores, one.keep, c.dataset.loader, c.data_root, c.memory_gb, c.store, c.measure)
            for one in (self, other)
            for c, _ in one.parts[:1]
        )
        return self.threadsafe and self.cores > 1 and a == b

    def validation_score(self, records: Mapping[str, Record]) -> float | None:
        """Of the depth, scale and filling that validation chooses; None if no candidate is complete."""
        rows = []
        for config, trials in self.parts:
            for trial in trials:
                record = records.get(trial.key)
                row = {"key": trial.key, "depth": trial.depth, "scale": trial.scale, "select_by": trial.select_by}
                row |= {"seed": trial.inputs.seed, "fold": trial.inputs.fold, SPLIT_SEED: config.dataset.split_seed}
                row |= {"impute": trial.inputs.impute.arguments}
                rows.append(row | ({"status": "ok", **record.result.scores} if record and record.result else {}))
        frame = pd.DataFrame(rows).drop_duplicates("key")
        over = ["depth", "scale", "impute"]
        [cell] = select(frame.assign(status=frame.get("status")), over, over)
        return float(validation_mean(cell.chosen)) if len(cell.chosen) else None


@dataclass
class Running:
    """A job whose trials may be trained before its turn, beside an earlier job's. Its log then has to wait."""

    assignment: Assignment
    records: dict[str, Record] | None = None
    _log: Path | None = None
    _lines: list[str] = field(default_factory=list)

    def run(self, datasets: Datasets, log: Path, later: Iterable["Running"] = ()) -> float | None:
        """Returns the job's validation score, or raises if a trial failed. later: the jobs that wait behind it."""
        self._log = log
        self.tell()
        if self.records is None:
            company = [one for one in later if one.records is None and self.assignment.joins(one.assignment)]
            try:
                found = _train([self, *company], datasets)
            except BaseException:
                self._lines += [line for one in company for line in one._lines]
                self.tell()
                raise
            for one in (*company, self):
                one.records = {t.key: found[t.key] for _, trials in one.assignment.parts for t in trials}
        assert self.records is not None
        if errors := [record.error for record in self.records.values() if record.error]:
            raise TrialsFailed(f"{len(errors)} of {len(self.records)} trials failed, the first with {errors[0]}")
        return self.assignment.validation_score(self.records)

    def tell(self, *lines: str) -> None:
        self._lines += [f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {line}\n" for line in lines]
        if self._log and self._lines:
            text, self._lines = "".join(self._lines), []
            with writing_to(self._log), self._log.open("a", encoding="utf-8") as file:
                file.write(text)


def _train(jobs: Sequence[Running], datasets: Datasets) -> dict[str, Record]:
    first, records, owners = jobs[0].assignment, dict[str, Record](), dict[str, Running]()
    config, journal = first.parts[0][0], Journal(first.folder)
    store, fits = Store(config.store) if config.store else None, Fits(first.keep) if first.keep else None
    earlier = store or Records(first.folder)  # without a store, a requeued job still knows this run's trials

    def orders(job: Running) -> Iterator[Order]:
        for config, trials in job.assignment.parts:
            new = {t.key: t for t in trials if t.key not in records and t.key not in owners}
            known = {key: one.for_run(config) for key in new if (one := earlier.get(key)) and one.answers(config)}
            todo = {key: t for key, t in new.items() if key not in known or (fits and not fits.get(key))}
            records.update(known)
            owners.update(dict.fromkeys(todo, job))
            journal.append(*(record for key, record in known.items() if key not in todo))
            job.tell(f"{len(trials)} trials, {len(trials) - len(todo)} reused; threads: {first.cores}")
            if todo:
                if (dataset := datasets.get(config)).fingerprint != trials[0].inputs.data:
                    name = config.dataset.loader.name
                    raise DataError(f"dataset={name} has changed since the sweep began. Run it again.")
                yield Order(config, dataset, list(todo.values()), fits is not None)

    work = [order for job in jobs for order in orders(job)]
    with remembering() as check_signals, closing(train(work, first.cores)) as outcomes:
        for trial, record, kept, traceback in outcomes:
            if record.result:
                if fits and kept:
                    fits.put(trial.key, kept)
                if store and trial.key not in records:
                    store.put(trial, record.completed_by(store.get(trial.key)))
                owners[trial.key].tell(f"ok: {trial} val_acc={record.result.scores['val_acc']:.4f}")
                records.setdefault(trial.key, record)
            else:
                check_signals()
                owners[trial.key].tell(f"failed: {trial}\n{traceback}")
                records[trial.key] = record
            journal.append(records[trial.key])
    return records
