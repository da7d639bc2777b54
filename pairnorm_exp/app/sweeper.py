"""The work of our sweeper: check every job before the first trains, launch them, and always write the table."""

import contextlib
import io
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from ..errors import ConfigError, PairNormError, StorageError
from ..store.disk import write_whole
from .context import INVOCATION
from .explain import explaining

if TYPE_CHECKING:
    from ..runner.sweep import Sweep


class HydraLaunch:
    """Hands jobs to the configured launcher."""

    def __init__(self, context: HydraContext, task: Callable[..., Any], config: DictConfig, sweep: "Sweep") -> None:
        self.launcher = Plugins.instance().instantiate_launcher(context, partial(task, queue=sweep.queue), config)
        self.config, self.folder = config, sweep.folder

    def __call__(self, overrides: Sequence[list[str]], first: int) -> list[BaseException]:
        write_whole(self.folder / "multirun.yaml", OmegaConf.to_yaml(self.config))
        try:
            returns = self.launcher.launch(overrides, initial_job_idx=first)
        except OSError as error:
            raise StorageError(f"Cannot start a job in {self.folder}: {error}. Nothing stored is harmed.") from error
        return [raised for one in returns if (raised := _raised(one))]


def _raised(job: JobReturn) -> Exception | None:
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # reading a failure prints the job's overrides
            _ = job.return_value
    except Exception as error:
        return error
    return None


def sweep(context: HydraContext, task: TaskFunction, config: DictConfig) -> None:
    """The wrapper has already joined the arguments with `hydra.sweeper.params`, in the invocation's space."""
    invocation = INVOCATION.get()
    try:
        with explaining(context.config_loader):
            folder = invocation.configure(config, config.hydra.sweep.dir)
            if invocation.searcher:
                from .search import Search

                Search(invocation, context, task, config, folder).run()
            else:
                _grid(context, task, config, folder)
    except (PairNormError, KeyboardInterrupt) as error:
        invocation.error = error


def _grid(context: HydraContext, task: TaskFunction, config: DictConfig, folder: Path) -> None:
    invocation, at_once = INVOCATION.get(), config.hydra.sweeper.get("max_batch_size")
    if at_once is not None and at_once < 1:
        raise ConfigError(f"hydra.sweeper.max_batch_size={at_once} is not a whole number of 1 or more, or null.")
    planned = invocation.check(invocation.composer.space.grid())
    invocation.announce(planned)
    if planned[0].job.config.dry_run:
        return
    running = invocation.new_sweep(planned[0].job, folder, multirun=True)
    with running.running(HydraLaunch(context, task, config, running)):
        invocation.add(running, planned)
        running.compute(planned, bool(config.hydra.callbacks), at_once)
