"""pairnorm-exp's plug-ins, which Hydra looks for in this package alone. They do nothing in any other app."""

from collections.abc import Sequence
from typing import Any

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from pairnorm_exp.cli.context import CONFIG_DIR


class CheckingSweeper(Sweeper):
    """Takes the place of the basic sweeper, and wraps Optuna's."""

    def __init__(self, **options: Any) -> None:
        """The options are those of the sweeper that it stands in for; they are read from the config."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.hydra_context = hydra_context
        self.task_function: Any = task_function
        self.config = config

    def sweep(self, arguments: list[str]) -> None:
        """Leaves the whole sweep to the app's task function, which knows the command."""
        self.task_function(self.config, hydra_context=self.hydra_context)


class RelayLauncher(Launcher):
    """Gives a wrapped sweeper's batches, whole, to its task function."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.relay: Any = task_function

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        return self.relay(job_overrides, initial_job_idx)


class ConfigDir(SearchPathPlugin):
    """Adds --config-dir to the search path, also for the checks that run before @hydra.main."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        folder = CONFIG_DIR.get()
        if folder:
            search_path.append("command-line", f"file://{folder}")
