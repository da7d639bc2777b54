"""Gets each job's assignment to wherever the launcher runs it, through a passing folder in the run folder.

A launcher would send a task that held them all to every worker.
"""

import os
import pickle
import shutil
import sys
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import StorageError
from ..plan.config import Component
from ..store.disk import write_whole, writing_to
from ..store.runfolder import LOG, QUEUE_PREFIX
from .datasets import Datasets
from .job import Assignment, Running


class DiskFull(BaseException):
    """Carries a `StorageError` past the basic launcher, which would go on to the next job after an `Exception`."""


@dataclass
class JobQueue:
    folder: Path
    datasets: Datasets
    in_process: bool
    search_path: list[str] = field(default_factory=lambda: [os.path.abspath(entry) for entry in sys.path])
    ahead: bool = False  # whether a job may train the trials of those that wait behind it
    _waiting: dict[int, Running] = field(default_factory=dict)
    _shared: dict[Component, Path] = field(default_factory=dict)

    @classmethod
    def below(cls, run_folder: Path, datasets: Datasets, in_process: bool) -> "JobQueue":
        return cls(run_folder / f"{QUEUE_PREFIX}{uuid.uuid4().hex}", datasets, in_process)

    def __reduce__(self) -> tuple[type, tuple[Path, Datasets, bool, list[str]]]:
        return JobQueue, (self.folder, Datasets(directory=self.datasets.directory), False, self.search_path)

    def put(self, number: int, assignment: Assignment) -> None:
        """Workers read built-in datasets themselves. Any other is handed over as it was planned on."""
        if self.in_process:
            self._waiting[number] = Running(assignment)
            return
        config = assignment.parts[0][0]
        loader = config.dataset.loader
        if not loader.built_in and loader not in self._shared:
            self._shared[loader] = self.folder / f"data-{len(self._shared)}.pickle"
            write_whole(self._shared[loader], pickle.dumps(self.datasets.source(config)))
        write_whole(self.folder / f"{number}.pickle", pickle.dumps((assignment, self._shared.get(loader))))

    def work(self, number: int, job_folder: Path) -> float | None:
        try:
            job = self._waiting.pop(number) if self.in_process else Running(self._take(number))
            return job.run(self.datasets, job_folder / LOG, self._waiting.values() if self.ahead else ())
        except StorageError as error:
            raise (DiskFull(error) if self.in_process else error) from None

    def _take(self, number: int) -> Assignment:
        sys.path[:] = dict.fromkeys([*self.search_path, *sys.path])  # plug-ins are found as they were by the plan
        try:
            assignment, data = pickle.loads((self.folder / f"{number}.pickle").read_bytes())
            if data:
                self.datasets.loaded[assignment.parts[0][0].dataset.loader] = pickle.loads(data.read_bytes())
        except OSError as error:
            raise StorageError(f"A worker cannot read {self.folder}. Put hydra.run.dir on a shared disk.") from error
        with writing_to(self.folder):
            (self.folder / f"{number}.started").touch()
        return assignment

    def started(self, numbers: range) -> bool:
        return self.in_process or any((self.folder / f"{number}.started").exists() for number in numbers)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
