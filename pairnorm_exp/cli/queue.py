"""Gets each job's assignment to wherever the launcher runs it.

A launcher sends its whole task function to every worker. So the assignments are not in it, but in a passing folder
inside the run folder, from which each worker reads its own.
"""

import os
import pickle
import shutil
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import StorageError
from ..plan.component import Component
from ..study.datasets import Datasets
from ..study.store.disk import write_whole, writing_to
from ..study.store.runfolder import LOG, QUEUE_PREFIX
from .assignment import Assignment, JobRun


class StorageFailure(BaseException):
    """Carries a `StorageError` past the basic launcher, which would go on to the next job after an `Exception`."""


class JobQueue:
    """Holds the assignments by Hydra's job number: in memory if the jobs run in this process, and else in files."""

    def __init__(self, run_folder: Path, datasets: Datasets, in_process: bool) -> None:
        self.folder = run_folder / f"{QUEUE_PREFIX}{uuid.uuid4().hex}"
        self.datasets = datasets
        self.in_process = in_process
        self.may_train_ahead = False  # whether a job may train the trials of those that wait behind it
        self.after_job: Callable[[], None] | None = None  # called after each job that runs in this process
        self._search_path = [os.path.abspath(entry) for entry in sys.path]
        self._waiting: dict[int, JobRun] = {}
        self._dataset_files: dict[Component, Path] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A worker gets the queue without the loaded datasets, and without what refers to the sweep."""
        return vars(self) | {"datasets": Datasets(directory=self.datasets.directory), "after_job": None}

    def put(self, number: int, assignment: Assignment) -> None:
        if self.in_process:
            self._waiting[number] = JobRun(assignment)
            return
        write_whole(self.folder / f"{number}.pickle", pickle.dumps((assignment, self._dataset_file(assignment))))

    def _dataset_file(self, assignment: Assignment) -> Path | None:
        """Workers read a built-in dataset themselves. Any other may not load the same twice, so it is handed over."""
        loader = assignment.config.dataset.loader
        if loader.built_in:
            return None
        if loader not in self._dataset_files:
            self._dataset_files[loader] = self.folder / f"data-{len(self._dataset_files)}.pickle"
            write_whole(self._dataset_files[loader], pickle.dumps(self.datasets.source(assignment.config)))
        return self._dataset_files[loader]

    def run(self, number: int, job_folder: Path) -> float | None:
        """Runs the job with this number, and returns the validation score of what it chose."""
        if not self.in_process:
            return JobRun(self._read(number)).run(self.datasets, job_folder / LOG)
        job = self._waiting.pop(number)
        later_jobs = self._waiting.values() if self.may_train_ahead else ()
        try:
            return job.run(self.datasets, job_folder / LOG, later_jobs)
        except StorageError as error:
            raise StorageFailure(error) from None
        finally:
            if self.after_job:
                self.after_job()

    def _read(self, number: int) -> Assignment:
        sys.path[:] = dict.fromkeys([*self._search_path, *sys.path])  # plug-ins are found as the plan found them
        try:
            assignment, dataset_file = pickle.loads((self.folder / f"{number}.pickle").read_bytes())
            if dataset_file:
                self.datasets.loaded[assignment.config.dataset.loader] = pickle.loads(dataset_file.read_bytes())
        except OSError as error:
            raise StorageError(f"A worker cannot read {self.folder}. Put hydra.run.dir on a shared disk.") from error
        with writing_to(self.folder):
            (self.folder / f"{number}.started").touch()
        return assignment

    def any_started(self, numbers: range) -> bool:
        """Says whether a worker has got as far as reading one of these jobs."""
        return self.in_process or any((self.folder / f"{number}.started").exists() for number in numbers)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
