"""Hands a sweep's jobs to the launcher that Hydra is configured with."""

import contextlib
import io
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from ..errors import StorageError
from ..study.store.disk import write_whole

if TYPE_CHECKING:
    from .queue import JobQueue
    from .sweep import Sweep


class HydraLaunch:
    """Is the runner's `Launch`, for any of Hydra's launchers."""

    def __init__(self, context: HydraContext, config: DictConfig, sweep: "Sweep") -> None:
        task = partial(_run_job, sweep.dispatcher.queue)
        self.launcher = Plugins.instance().instantiate_launcher(context, task, config)
        self.config = config
        self.folder = sweep.folder

    def __call__(self, overrides: Sequence[list[str]], first_number: int) -> list[BaseException]:
        write_whole(self.folder / "multirun.yaml", OmegaConf.to_yaml(self.config))
        try:
            returns = self.launcher.launch(overrides, initial_job_idx=first_number)
        except OSError as error:
            raise StorageError(f"Cannot start a job in {self.folder}: {error}. Nothing stored is harmed.") from error
        errors = [_error_of(job) for job in returns]
        return [error for error in errors if error is not None]


def _run_job(queue: "JobQueue", cfg: DictConfig) -> float | None:
    """Is Hydra's task function. The job's config was checked and its trials were planned before it was launched."""
    hydra = HydraConfig.get()
    return queue.run(hydra.job.num, Path(hydra.runtime.output_dir))


def _error_of(job: JobReturn) -> Exception | None:
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # reading a failure prints the job's overrides
            _ = job.return_value
    except Exception as error:
        return error
    return None
