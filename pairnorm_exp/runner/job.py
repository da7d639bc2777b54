"""One job: trains the trials that the store lacks, and records each as it finishes."""

import time
import traceback
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from ..data.dataset import Dataset
from ..data.load import load
from ..data.prepare import Problem, prepare
from ..plan.config import Config, DatasetConfig
from ..plan.trial import Trial, plan
from ..store.disk import writing_to
from ..store.entries import Record, Store, answers
from ..store.runfolder import Journal, Records
from ..train.forecast import GIB, forecast
from ..train.interface import Fit, Resources
from ..train.machine import computing, environment, resolve_device
from ..train.scoring import score


class Datasets:
    """Keeps the last dataset, since consecutive jobs mostly share it. `data` is what `run(data=)` was given."""

    def __init__(self, data: Any = None) -> None:
        self.data = data
        self._last: dict[tuple[DatasetConfig, Path | None], Dataset] = {}

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return Datasets, (self.data,)  # workers read the files themselves

    def get(self, config: Config) -> Dataset:
        key = (config.dataset, config.data_root)
        if key not in self._last:
            self._last.clear()
            self._last[key] = load(*key, self.data)
        return self._last[key]


def fits(
    config: Config, dataset: Dataset, trials: list[Trial], threads: int
) -> Generator[tuple[Trial, tuple[Fit, Problem] | Exception], None, None]:
    expected = forecast(config, dataset, trials)
    resources = Resources(threads, config.memory_gb * GIB - expected.resident, config.measure)
    for inputs, group in groupby(trials, lambda trial: trial.inputs):
        waiting = dict.fromkeys(group)
        try:
            began = time.perf_counter()
            problem = prepare(dataset, inputs)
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


def run_job(config: Config, datasets: Datasets, folder: Path, log: Path, threads: int | None) -> None:
    with computing(config.threads or threads) as threads:
        dataset, journal = datasets.get(config), Journal(folder)
        trials = plan(config, dataset.fingerprint, len(dataset.splits))
        store = Store(config.store) if config.store else None
        earlier = store or Records(folder)  # without a store, a requeued job still knows this run's trials
        done = {
            trial.key: found for trial in trials if (found := earlier.get(trial.key)) and answers(found, config.measure)
        }
        journal.append(*done.values())
        todo = [trial for trial in trials if trial.key not in done]
        _write(log, f"{len(trials)} trials, {len(done)} reused; threads: {threads}")
        if not todo:
            return
        where = environment(resolve_device(config.device), threads)
        with closing(fits(config, dataset, todo, threads)) as outcomes:
            for trial, outcome in outcomes:
                record: Record = {"key": trial.key}
                try:
                    if isinstance(outcome, Exception):
                        raise outcome
                    record |= {"status": "ok", "result": score(*outcome, config.measure), "environment": where}
                except Exception as error:
                    record |= {"status": "failed", "error": f"{type(error).__name__}: {error}".splitlines()[0]}
                    _write(log, f"failed: {trial}\n{traceback.format_exc()}")
                else:
                    if store:
                        store.put(trial, record)
                    _write(log, f"ok: {trial} val_acc={record['result']['val_acc']:.4f}")
                journal.append(record)
                del outcome


def _write(log: Path, line: str) -> None:
    with writing_to(log), log.open("a", encoding="utf-8") as file:
        file.write(f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {line}\n")
