"""What Hydra's launchers leave undone: dividing the cores, and leaving no worker behind."""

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
from . import guardian


@dataclass(frozen=True)
class Engine:
    """The launcher's config, as far as it matters here."""

    kind: str = "BasicLauncher"
    slots: int | None = 1  # jobs at a time; None for all
    cores: int | None = None  # per job, where the launcher decides that
    slurm_folder: Path | None = None  # where submitit keeps each cluster job's files

    @classmethod
    def of(cls, launcher: Mapping[str, Any]) -> "Engine":
        kind = launcher["_target_"].rpartition(".")[2]
        if kind == "SlurmLauncher":
            folder = Path(launcher["submitit_folder"].partition("%")[0] + "_").parent.absolute()
            return cls(kind, launcher["array_parallelism"], launcher["cpus_per_task"] or 1, folder)
        if kind == "JoblibLauncher":
            from joblib import effective_n_jobs

            if launcher["n_jobs"] == 0:
                raise ConfigError(
                    "hydra.launcher.n_jobs=0 leaves no worker. Give their number, or -1 for one per core."
                )
            return cls(kind, effective_n_jobs(launcher["n_jobs"]))
        return cls(kind, None if kind == "LocalLauncher" else 1)

    @property
    def in_process(self) -> bool:
        return self.kind == "BasicLauncher"

    @property
    def local(self) -> bool:
        return self.kind in ("BasicLauncher", "JoblibLauncher", "LocalLauncher")

    def workers(self, jobs: int) -> int:
        return max(1, min(jobs, self.slots or jobs))

    def threads(self, jobs: int) -> int | None:
        """Per worker; None for all that the process may use."""
        from joblib import cpu_count  # it knows of affinity masks and cgroups

        return max(1, cpu_count() // self.workers(jobs)) if self.local and not self.in_process else self.cores

    def check(self) -> None:
        if self.slurm_folder and (absent := [tool for tool in ("sbatch", "srun") if not shutil.which(tool)]):
            raise ConfigError(
                f"The Slurm launcher needs {' and '.join(absent)} on the PATH. Run this on the cluster's login node, "
                "or use hydra/launcher=joblib."
            )


class Supervisor:
    """Knows a sweep's workers by its mark: local ones have it in their environment, Slurm's in their pickled task."""

    def __init__(self, engine: Engine, mark: str) -> None:
        self.engine, self.mark = engine, mark
        self._spawns = engine.local and not engine.in_process

    @contextmanager
    def watching(self) -> Iterator[None]:
        """On leaving, or on this process's death, no local worker is alive. On leaving, no cluster job either."""
        watchdog = None
        if self._spawns:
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
        """Marks the workers, and leaves Ctrl-C to this process. Its other threads still receive it."""
        blocks = self._spawns and hasattr(signal, "pthread_sigmask")
        if blocks and self.engine.kind == "JoblibLauncher":  # starting these would unblock the signal
            from multiprocessing import resource_tracker

            from joblib.externals.loky.backend import resource_tracker as lokys

            resource_tracker.ensure_running()
            lokys.ensure_running()
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]) if blocks else None
        os.environ[guardian.MARK] = self.mark
        try:
            yield
        except Exception:
            # submitit raises for the first job that it lost, while the others run on.
            while (self.engine.kind == "LocalLauncher" and self._workers()) or _queued(self._slurm_jobs()):
                time.sleep(1 if self.engine.local else 10)
            self._end()
            raise
        finally:
            os.environ.pop(guardian.MARK, None)
            if before is not None:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _workers(self) -> list[psutil.Process]:
        return guardian.workers(self.mark, psutil.Process().children(recursive=True)) if self._spawns else []

    def _slurm_jobs(self) -> set[str]:
        ids = set()
        for path in self.engine.slurm_folder.rglob("*_submitted.pkl") if self.engine.slurm_folder else ():
            with suppress(OSError):
                if (number := re.match(r"\d+", path.name)) and number[0] not in ids:
                    ids |= {number[0]} if self.mark.encode() in path.read_bytes() else set()
        return ids

    def _end(self) -> None:
        if ids := self._slurm_jobs():
            # submitit's jobs ignore SIGTERM, so a plain scancel would take Slurm's KillWait.
            subprocess.run(["scancel", "--quiet", "--signal=KILL", "--full", *ids], capture_output=True)
            subprocess.run(["scancel", "--quiet", *ids], capture_output=True)
        if workers := self._workers():
            from joblib.externals.loky import reusable_executor

            if reusable_executor._executor is not None:  # told first, or it reports its workers as crashed
                reusable_executor._executor.shutdown(wait=True, kill_workers=True)
            guardian.end(workers)


def _queued(ids: set[str]) -> bool:
    if not ids:
        return False
    return bool(subprocess.run(["squeue", "--noheader", f"--jobs={','.join(ids)}"], capture_output=True).stdout.strip())
