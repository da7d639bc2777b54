"""What Hydra's launchers leave undone: dividing the cores and the memory, and leaving no worker behind."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from ..errors import ConfigError
from ..plan.costs import Budget
from ..study.memory import share_of_machine, slurm_budget
from . import guardian


@dataclass(frozen=True)
class Engine:
    """The launcher's config, as far as it matters here."""

    kind: str = "BasicLauncher"
    slots: int | None = 1  # jobs at a time; None for all
    cores: int | None = None  # per job, where the launcher decides that
    cluster_memory: Budget | None = None  # per job, where the launcher asks for an amount
    slurm_folder: Path | None = None  # where submitit keeps each cluster job's files

    @classmethod
    def of(cls, launcher: Mapping[str, Any]) -> "Engine":
        """Reads the config `hydra.launcher`."""
        kind = launcher["_target_"].rpartition(".")[2]
        if kind == "SlurmLauncher":
            # The folder's name may end in a pattern such as %j, which stands for each job's own folder.
            before_pattern = launcher["submitit_folder"].partition("%")[0]
            return cls(
                kind=kind,
                slots=launcher["array_parallelism"],
                cores=launcher["cpus_per_task"] or 1,
                cluster_memory=slurm_budget(launcher),
                slurm_folder=Path(f"{before_pattern}_").parent.absolute(),
            )
        if kind == "JoblibLauncher":
            from joblib import effective_n_jobs

            if launcher["n_jobs"] == 0:
                raise ConfigError(
                    "hydra.launcher.n_jobs=0 leaves no worker. Give their number, or -1 for one per core."
                )
            return cls(kind, slots=effective_n_jobs(launcher["n_jobs"]))
        return cls(kind, slots=None if kind == "LocalLauncher" else 1)

    @property
    def in_process(self) -> bool:
        """Whether the jobs run in this very process."""
        return self.kind == "BasicLauncher"

    @property
    def local(self) -> bool:
        """Whether the jobs run on this machine."""
        return self.kind in ("BasicLauncher", "JoblibLauncher", "LocalLauncher")

    @property
    def has_local_workers(self) -> bool:
        """Whether the jobs run in other processes on this machine."""
        return self.local and not self.in_process

    def workers(self, jobs: int) -> int:
        """Returns how many of so many jobs run at once."""
        return max(1, min(jobs, self.slots or jobs))

    def threads(self, jobs: int) -> int | None:
        """Returns the cores of each worker when so many jobs are launched, or None for all that a process may use."""
        from joblib import cpu_count  # it knows of affinity masks and cgroups

        if self.has_local_workers:
            return max(1, cpu_count() // self.workers(jobs))
        return self.cores

    def memory(self, jobs: int) -> Budget | None:
        """Returns each worker's memory when so many jobs are launched, or None if only the worker can know it."""
        return share_of_machine(self.workers(jobs)) if self.local else self.cluster_memory

    def check(self) -> None:
        """Refuses a launcher whose programs are not installed here."""
        absent = [program for program in ("sbatch", "srun") if not shutil.which(program)]
        if self.slurm_folder and absent:
            raise ConfigError(
                f"The Slurm launcher needs {' and '.join(absent)} on the PATH. Run this on the cluster's login node, "
                "or use hydra/launcher=joblib."
            )


class Supervisor:
    """Knows a sweep's workers by its mark: local ones have it in their environment, Slurm's in their pickled task."""

    def __init__(self, engine: Engine, mark: str) -> None:
        self.engine = engine
        self.mark = mark

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Ends every worker and cluster job when the block is left. Local workers also end if this process dies."""
        watchdog = None
        if self.engine.has_local_workers:
            command = [sys.executable, "-P", guardian.__file__, self.mark]
            silent: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **silent)
        try:
            yield
        finally:
            self._end()
            if watchdog:
                watchdog.communicate(b"done")

    @contextmanager
    def launching(self) -> Iterator[None]:
        """Marks the workers that start in the block, and blocks Ctrl-C for them. This process still gets it."""
        blocked_before = None
        if self.engine.has_local_workers and hasattr(signal, "pthread_sigmask"):
            if self.engine.kind == "JoblibLauncher":
                _start_resource_trackers()
            blocked_before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        os.environ[guardian.MARK] = self.mark
        try:
            yield
        except Exception:
            # submitit raises for the first job that it lost, while the others run on.
            while (self.engine.kind == "LocalLauncher" and self._workers()) or _any_queued(self._slurm_jobs()):
                time.sleep(1 if self.engine.local else 10)
            self._end()
            raise
        finally:
            os.environ.pop(guardian.MARK, None)
            if blocked_before is not None:
                signal.pthread_sigmask(signal.SIG_SETMASK, blocked_before)

    def _workers(self) -> list[psutil.Process]:
        if not self.engine.has_local_workers:
            return []
        return guardian.workers(self.mark, psutil.Process().children(recursive=True))

    def _slurm_jobs(self) -> set[str]:
        """Returns the ids of the cluster jobs that this sweep has submitted."""
        if self.engine.slurm_folder is None:
            return set()
        ids = set()
        for path in self.engine.slurm_folder.rglob("*_submitted.pkl"):
            job_id = re.match(r"\d+", path.name)
            with suppress(OSError):
                if job_id and job_id[0] not in ids and self.mark.encode() in path.read_bytes():
                    ids.add(job_id[0])
        return ids

    def _end(self) -> None:
        ids = self._slurm_jobs()
        if ids:
            # submitit's jobs ignore SIGTERM, so a plain scancel would take Slurm's KillWait.
            subprocess.run(["scancel", "--quiet", "--signal=KILL", "--full", *ids], capture_output=True)
            subprocess.run(["scancel", "--quiet", *ids], capture_output=True)
        workers = self._workers()
        if workers:
            from joblib.externals.loky import reusable_executor

            if reusable_executor._executor is not None:  # told first, or it reports its workers as crashed
                reusable_executor._executor.shutdown(wait=True, kill_workers=True)
            guardian.end(workers)


def _start_resource_trackers() -> None:
    """Starts the helper processes that joblib needs. Starting them later would unblock the signal."""
    from multiprocessing import resource_tracker

    from joblib.externals.loky.backend import resource_tracker as loky_resource_tracker

    resource_tracker.ensure_running()
    loky_resource_tracker.ensure_running()


def _any_queued(ids: set[str]) -> bool:
    if not ids:
        return False
    return bool(subprocess.run(["squeue", "--noheader", f"--jobs={','.join(ids)}"], capture_output=True).stdout.strip())
