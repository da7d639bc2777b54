"""Makes sure that a sweep leaves no worker behind, which Hydra's launchers do not."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from . import guardian
from .engine import Engine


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
