"""Hands jobs to the launcher that Hydra is configured with."""

import contextlib
import io
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from ..errors import StorageError
from ..study.store.disk import write_whole

# A task runs one job. It gets the job's place among those that were launched together, and the job's folder.
Task = Callable[[int, Path], float | None]
# A launch calls the task for each job, which is given by its overrides. It returns the exceptions that ended any.
Launch = Callable[[Task, Sequence[list[str]]], list[BaseException]]


class HydraLaunch:
    """Is the `Launch` of a sweep, for any of Hydra's launchers. It numbers the jobs throughout the sweep."""

    def __init__(self, context: HydraContext, config: DictConfig, folder: Path) -> None:
        self.context = context
        self.config = config
        self.folder = folder
        self._jobs_launched = 0

    def __call__(self, task: Task, overrides: Sequence[list[str]]) -> list[BaseException]:
        first_number = self._jobs_launched
        self._jobs_launched += len(overrides)
        write_whole(self.folder / "multirun.yaml", OmegaConf.to_yaml(self.config))
        task_function = partial(_run_task, task, first_number)
        launcher = Plugins.instance().instantiate_launcher(self.context, task_function, self.config)
        try:
            returns = launcher.launch(overrides, initial_job_idx=first_number)
        except OSError as error:
            raise StorageError(f"Cannot start a job in {self.folder}: {error}. Nothing stored is harmed.") from error
        errors = [_error_of(job) for job in returns]
        return [error for error in errors if error is not None]


def _run_task(task: Task, first_number: int, cfg: DictConfig) -> float | None:
    """Is Hydra's task function. The job's config was checked and its trials were planned before it was launched."""
    hydra = HydraConfig.get()
    return task(hydra.job.num - first_number, Path(hydra.runtime.output_dir))


def _error_of(job: JobReturn) -> Exception | None:
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # reading a failure prints the job's overrides
            _ = job.return_value
    except Exception as error:
        return error
    return None
