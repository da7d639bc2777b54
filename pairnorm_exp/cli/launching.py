"""Hands assignments to a launcher, and tries once more if it loses a worker."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..errors import PairNormError
from ..study.datasets import Datasets
from ..study.store.runfolder import Records
from .assignment import Assignment, TrialsFailed
from .messages import Messages
from .queue import JobQueue, StorageFailure
from .workers import Engine, Supervisor

# Runs jobs, which are given by their overrides and numbered from the int on. Returns the exceptions that ended any.
Launch = Callable[[Sequence[list[str]], int], list[BaseException]]


class Abandoned(PairNormError):
    """No further job can run."""


class Dispatcher:
    """Numbers the jobs of a sweep, puts them in the queue, and has them launched under supervision."""

    def __init__(self, folder: Path, datasets: Datasets, engine: Engine, messages: Messages) -> None:
        self.folder = folder
        self.messages = messages
        self.queue = JobQueue(folder, datasets, engine.in_process)
        self.supervisor = Supervisor(engine, mark=self.queue.folder.name)
        self._jobs_launched = 0

    def run(self, launch: Launch, assignments: Sequence[Assignment]) -> list[str]:
        """Runs the jobs, and returns a line for each that ended in an error other than a failed trial.

        Only a worker's death gets a second try. A trial that fails by itself would only fail again.
        """
        try:
            return self._attempt(launch, assignments)
        except _WorkerLost as lost:
            assignments = self._unfinished(assignments)
            if not assignments:
                return []
            self.messages.warn(f"A worker was lost ({lost}). Trying the {len(assignments)} unfinished jobs once more.")
        try:
            return self._attempt(launch, assignments)
        except _WorkerLost as lost:
            if not self._unfinished(assignments):
                return []
            raise Abandoned(
                f"A worker was lost twice ({lost}). Most likely the system killed it for lack of memory, or it hit a "
                "cluster limit. Use fewer workers (hydra.launcher.n_jobs), a lower memory_gb, or ask the cluster for "
                "more."
            ) from None

    def _attempt(self, launch: Launch, assignments: Sequence[Assignment]) -> list[str]:
        numbers = range(self._jobs_launched, self._jobs_launched + len(assignments))
        self._jobs_launched = numbers.stop
        for number, assignment in zip(numbers, assignments, strict=True):
            self.queue.put(number, assignment)
        try:
            with self.supervisor.launching():
                errors = launch([assignment.parts[0].job.overrides for assignment in assignments], numbers.start)
        except StorageFailure as full:
            raise full.args[0] from None
        except PairNormError:
            raise
        except Exception as error:
            cause = _cause(error)
            if self.queue.any_started(numbers) or type(error).__name__ == "TerminatedWorkerError":
                raise _WorkerLost(cause) from error
            raise Abandoned(f"The launcher could not start the jobs ({cause}). Check hydra.launcher.") from error
        return [_job_failure(error) for error in errors if not isinstance(error, TrialsFailed)]

    def _unfinished(self, assignments: Sequence[Assignment]) -> list[Assignment]:
        records = Records(self.folder)
        return [
            assignment
            for assignment in assignments
            if any(trial.key not in records for part in assignment.parts for trial in part.trials)
        ]


class _WorkerLost(Exception):
    """The launcher has lost a worker. The text is the cause."""


def _cause(error: BaseException) -> str:
    """Returns the error's first line, or else Slurm's own words, which submitit puts further down."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    from_slurm = [line for line in lines if "error:" in line.lower() and not line.startswith("raise")]
    text = " ".join(from_slurm[-2:] or lines[:1])
    return f"{type(error).__name__}: {text.rstrip('.')}"


def _job_failure(error: BaseException) -> str:
    if "timed-out" in str(error):
        return "A job ran out of time. Raise hydra.launcher.timeout_min, or use hydra/launcher=slurm, which requeues."
    return f"A job failed: {error}"
