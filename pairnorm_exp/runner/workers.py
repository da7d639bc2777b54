"""What Hydra's launchers leave undone: dividing the cores, and leaving no worker behind."""

import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Engine:
    """The launcher's config, as far as it matters here."""

    workers: int = 1
    threads: int | None = None  # per worker; None leaves it to torch
    slurm_folder: Path | None = None  # where submitit keeps a folder per cluster job
    outlives_failure: bool = False  # whether other jobs run on after the launcher has raised
    local: bool = True

    @classmethod
    def of(cls, launcher: Mapping[str, Any], jobs: int) -> "Engine":
        from joblib import cpu_count, effective_n_jobs  # they know of affinity masks and cgroups

        kind = launcher["_target_"].rpartition(".")[2]
        if kind == "SlurmLauncher":
            folder = Path(launcher["submitit_folder"].partition("%")[0] or ".")
            return cls(min(jobs, launcher["array_parallelism"]), launcher["cpus_per_task"] or 1, folder, True, False)
        if kind in ("JoblibLauncher", "LocalLauncher"):
            workers = max(1, min(jobs, effective_n_jobs(launcher["n_jobs"]) if "n_jobs" in launcher else jobs))
            return cls(workers, max(1, cpu_count() // workers), outlives_failure=kind == "LocalLauncher")
        return cls(local=kind == "BasicLauncher")

    @contextmanager
    def supervising(self) -> Iterator[None]:
        """On leaving, no process or cluster job that was started inside is alive."""
        children, jobs = set(psutil.Process().children(recursive=True)), self._slurm_jobs()

        def started() -> list[psutil.Process]:
            # Resource trackers serve the whole process and end with it.
            found = []
            for child in set(psutil.Process().children(recursive=True)) - children:
                with suppress(psutil.Error):
                    if child.status() != psutil.STATUS_ZOMBIE and "resource_tracker" not in " ".join(child.cmdline()):
                        found.append(child)
            return found

        try:
            yield
        except Exception:
            while self.outlives_failure and (started() or _queued(self._slurm_jobs() - jobs)):
                time.sleep(1 if self.local else 10)
            raise
        finally:
            if ids := self._slurm_jobs() - jobs:
                # submitit's jobs ignore SIGTERM, so a plain scancel would take Slurm's KillWait.
                subprocess.run(["scancel", "--quiet", "--signal=KILL", "--full", *ids], capture_output=True)
                subprocess.run(["scancel", "--quiet", *ids], capture_output=True)
            if self.threads is not None:
                _end(started())

    def _slurm_jobs(self) -> set[str]:
        names = [path.name for path in self.slurm_folder.glob("*")] if self.slurm_folder else []
        return {match[1] for name in names if (match := re.fullmatch(r"(\d+)(_\d+)?", name))}


def _queued(ids: set[str]) -> bool:
    if not ids:
        return False
    return bool(subprocess.run(["squeue", "--noheader", f"--jobs={','.join(ids)}"], capture_output=True).stdout.strip())


def _end(processes: list[psutil.Process]) -> None:
    from joblib.externals.loky import reusable_executor

    if processes and reusable_executor._executor is not None:  # told first, or it reports its workers as crashed
        reusable_executor._executor.shutdown(wait=True, kill_workers=True)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@cache
def follow(owner: int) -> None:
    """In a local worker: leave Ctrl-C to the owner, and end when the owner ends, even by kill -9."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(owner)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.3)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
