"""The work of our sweeper. It checks every job before the first one trains, launches them, and writes the table."""

from pathlib import Path

from hydra.types import HydraContext
from omegaconf import DictConfig

from ..errors import ConfigError
from .explain import short_config_errors
from .invocation import Invocation
from .launch import HydraLaunch


def sweep(invocation: Invocation, context: HydraContext, config: DictConfig) -> None:
    """Runs a grid or a search. The invocation has already joined the arguments with `hydra.sweeper.params`."""
    with short_config_errors(context.config_loader):
        folder = invocation.configure(config, config.hydra.sweep.dir)
        if invocation.searcher:
            from .search import Search  # it imports pandas, which a refusal need not wait for

            Search(invocation, context, config, folder).run()
        else:
            _run_grid(invocation, context, config, folder)


def _run_grid(invocation: Invocation, context: HydraContext, config: DictConfig, folder: Path) -> None:
    at_once = config.hydra.sweeper.get("max_batch_size")
    if at_once is not None and at_once < 1:
        raise ConfigError(f"hydra.sweeper.max_batch_size={at_once} is not a whole number of 1 or more, or null.")
    jobs = invocation.compose(invocation.composer.space.grid())
    jobs_at_once = min(len(jobs), at_once or len(jobs))
    trials = invocation.plan(jobs, jobs_at_once)
    invocation.announce(trials)
    invocation.announce_work(trials, jobs_at_once)
    if trials[0].config.dry_run:
        return
    grid = invocation.new_sweep(folder, multirun=True)
    with grid.running(HydraLaunch(context, config, folder)):
        invocation.run_rounds(grid, trials, every_job=bool(config.hydra.callbacks), at_once=at_once)
