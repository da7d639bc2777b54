"""Has Hydra run jobs in the command's own process."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..errors import StorageError
from ..study.planning import PlannedTrial
from ..study.training import company_of
from .job import JobRunner
from .launch import Launch


class _StorageFailure(BaseException):
    """Carries a `StorageError` past the basic launcher, which would go on to the next job after an `Exception`."""


def run_in_process(
    jobs: Sequence[list[PlannedTrial]],
    launch: Launch,
    runner: JobRunner,
    may_train_ahead: bool,
    after_job: Callable[[], None],
) -> list[BaseException]:
    """Runs the jobs one after the other, and returns the exceptions that ended any.

    Args:
        may_train_ahead: whether a job may train the trials of later ones beside its own, to keep all cores busy.
    """
    companies = [company_of(job[0]) if may_train_ahead else None for job in jobs]

    def run_job(place: int, folder: Path) -> float | None:
        company = companies[place]
        joining = [later for later in range(place + 1, len(jobs)) if company and companies[later] == company]
        for later in joining:
            companies[later] = None  # it will find its trials in the store
        try:
            return runner.run(jobs[place], folder, company=[planned for later in joining for planned in jobs[later]])
        except StorageError as error:
            raise _StorageFailure(error) from None
        finally:
            after_job()

    try:
        return launch(run_job, [job[0].job.overrides for job in jobs])
    except _StorageFailure as failure:
        raise failure.args[0] from None
