"""Has Hydra run jobs in other processes, here or on a cluster, and tries once more if a worker is lost.

A launcher sends its whole task function to every worker. So the trials are not in it, but in a passing folder inside
the run folder, from which each worker reads its own.
"""

import os
import pickle
import sys
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..data.dataset import Dataset
from ..errors import PairNormError, StorageError
from ..plan import numerics
from ..plan.component import Component
from ..plan.costs import Budget
from ..plan.sources import source_hash
from ..study.datasets import Datasets
from ..study.memory import budget_for
from ..study.planning import PlannedTrial, by_job
from ..study.store.disk import write_whole, writing_to
from ..study.store.runfolder import Journal, Records
from ..study.store.trials import FolderStore
from ..train.forecast import forecast
from ..train.machine import torch_threads, usable_cores
from .engine import Engine
from .heartbeat import Heartbeats
from .job import JobRunner
from .launch import Launch
from .messages import Messages
from .supervisor import Supervisor


@dataclass(frozen=True)
class _Handover:
    """All that a worker is sent for one job."""

    trials: list[PlannedTrial]
    code: str  # what `numerics.version` gave when their keys were made
    store: Path
    directory: Path  # where the data's relative paths start
    dataset_file: Path | None  # for a dataset that is not built in, since that may not load the same twice
    # These two are the launcher's share for one worker. None means all that the process may use.
    threads: int | None
    memory: Budget | None


class _WorkerLost(Exception):
    """The launcher has lost a worker. The text is the cause."""


class Workers:
    """The workers of one sweep. `passing_folder` lies in its run folder."""

    def __init__(
        self, engine: Engine, passing_folder: Path, datasets: Datasets, store: Path, messages: Messages
    ) -> None:
        self.engine = engine
        self.passing_folder = passing_folder
        self.datasets = datasets
        self.store = store
        self.messages = messages
        self.supervisor = Supervisor(engine, mark=passing_folder.name)
        self._dataset_files: dict[Component, Path] = {}

    def run(self, jobs: Sequence[list[PlannedTrial]], launch: Launch) -> list[BaseException]:
        """Runs the jobs, and returns the exceptions that ended any.

        Only a worker's death gets a second try. A trial that fails by itself would only fail again.
        """
        at_once = len(jobs)
        try:
            return self._attempt(jobs, launch, at_once)
        except _WorkerLost as lost:
            jobs = self._unfinished(jobs)
            if not jobs:
                return []
            self.messages.warn(f"A worker was lost ({lost}). Trying the {len(jobs)} unfinished jobs once more.")
        try:
            return self._attempt(jobs, launch, at_once)
        except _WorkerLost as lost:
            if not self._unfinished(jobs):
                return []
            raise PairNormError(
                f"A worker was lost twice ({lost}). Most likely the system killed it for lack of memory, or it hit a "
                "cluster limit. Use fewer workers (hydra.launcher.n_jobs), a lower memory_gb, or ask the cluster for "
                "more."
            ) from None

    def _attempt(self, jobs: Sequence[list[PlannedTrial]], launch: Launch, at_once: int) -> list[BaseException]:
        batch = self.passing_folder / uuid.uuid4().hex
        for place, trials in enumerate(jobs):
            handover = _Handover(
                trials=trials,
                code=numerics.version([]),
                store=self.store,
                directory=self.datasets.directory,
                dataset_file=self._dataset_file(trials[0]),
                threads=self.engine.threads(at_once),
                memory=self.engine.memory(at_once),
            )
            write_whole(batch / f"{place}.pickle", pickle.dumps(handover))
        task = partial(_run_job, batch, [os.path.abspath(entry) for entry in sys.path])
        try:
            with self.supervisor.launching():
                return launch(task, [trials[0].job.overrides for trials in jobs])
        except PairNormError:
            raise
        except Exception as error:
            if any(batch.glob("*.started")) or type(error).__name__ == "TerminatedWorkerError":
                raise _WorkerLost(_cause(error)) from error
            raise PairNormError(
                f"The launcher could not start the jobs ({_cause(error)}). Check hydra.launcher."
            ) from error

    def _dataset_file(self, planned: PlannedTrial) -> Path | None:
        loader = planned.config.dataset.loader
        if loader.built_in:
            return None
        if loader not in self._dataset_files:
            self._dataset_files[loader] = self.passing_folder / f"data-{len(self._dataset_files)}.pickle"
            write_whole(self._dataset_files[loader], pickle.dumps(self.datasets.source(planned.config)))
        return self._dataset_files[loader]

    def _unfinished(self, jobs: Sequence[list[PlannedTrial]]) -> list[list[PlannedTrial]]:
        records = Records(self.passing_folder.parent)
        return [trials for trials in jobs if any(planned.key not in records for planned in trials)]


def _cause(error: BaseException) -> str:
    """Returns the error's first line, or else Slurm's own words, which submitit puts further down."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    from_slurm = [line for line in lines if "error:" in line.lower() and not line.startswith("raise")]
    text = " ".join(from_slurm[-2:] or lines[:1])
    return f"{type(error).__name__}: {text.rstrip('.')}"


def _run_job(batch: Path, search_path: list[str], place: int, job_folder: Path) -> float | None:
    """Is what a worker does. It finds plug-ins on the search path that the plan found them on."""
    sys.path[:] = dict.fromkeys([*search_path, *sys.path])
    passing_folder = batch.parent
    try:
        handover: _Handover = pickle.loads((batch / f"{place}.pickle").read_bytes())
        loaded: dict[Component, Dataset] = {}
        if handover.dataset_file:
            loaded[handover.trials[0].config.dataset.loader] = pickle.loads(handover.dataset_file.read_bytes())
    except OSError as error:
        raise StorageError(f"A worker cannot read {passing_folder}. Put hydra.run.dir on a shared disk.") from error
    with writing_to(batch):
        (batch / f"{place}.started").touch()

    _check_same_code(handover)
    datasets = Datasets(directory=handover.directory, loaded=loaded)
    store = FolderStore(handover.store)
    runner = JobRunner(datasets, store, Journal(passing_folder.parent), Heartbeats(passing_folder))
    with torch_threads(handover.threads or usable_cores()):
        return runner.run(_forecast_here(handover, datasets), job_folder)


def _check_same_code(handover: _Handover) -> None:
    """Refuses to store results under keys that name other code. A job may wait for hours before it starts."""
    components = {component for planned in handover.trials for component in planned.trial.components}
    edited = [one.target for one in components if one.source and source_hash(one) != one.source]
    if numerics.version([]) != handover.code:
        edited.append("pairnorm_exp")
    if edited:
        raise PairNormError(f"{edited[0]} was edited after this run had planned its trials. Run the command again.")


def _forecast_here(handover: _Handover, datasets: Datasets) -> list[PlannedTrial]:
    """Returns the trials with a forecast for this machine's memory and GPU, which the plan may not have seen."""
    trials = []
    for alike in by_job(handover.trials):
        config = alike[0].config
        budget = budget_for(config, handover.memory)
        expected = forecast(config, datasets.get(config), [planned.trial for planned in alike], budget)
        trials += [replace(planned, expected=expected) for planned in alike]
    return trials
