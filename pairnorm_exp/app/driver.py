"""Runs a command line: composes its jobs, and hands them to Hydra's launcher."""

import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra import version as hydra_version
from hydra._internal.callbacks import Callbacks
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobRuntime, JobStatus, run_job, setup_globals
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from ..errors import ConfigError, PairNormError, StorageError
from ..store.disk import write_whole
from ..store.manifest import Job
from .composition import Composer, Composition, to_job

if TYPE_CHECKING:
    import pandas as pd

    from ..runner.job import Datasets
    from ..runner.sweep import Outcome
    from ..runner.workers import Engine


def parse_arguments(arguments: Sequence[str]) -> Namespace:
    """Flags may stand anywhere among the overrides."""
    parser = get_args_parser()
    parser.prog = "pairnorm"

    def refuse(message: str) -> Any:
        raise ConfigError(f"{message}. See pairnorm --help.")

    parser.error = refuse  # type: ignore[method-assign]
    return parser.parse_intermixed_args(list(arguments))


def run(overrides: Sequence[str] = (), *, data: Any = None) -> "pd.DataFrame":
    """Does what the `pairnorm` command does, and returns the rows of results.csv.

    Args:
        overrides: the command's arguments, such as `["dataset=cora", "missing_rate=0,1"]`.
        data: a torch_geometric `Data` to use as the dataset.

    A failed trial is a row with `status == "failed"`. Bad input, or a sweep that could not finish,
    raises `PairNormError`. `attrs["folder"]` of the result is the run folder.
    """
    import pandas as pd

    if isinstance(overrides, str):
        raise ConfigError(f"run() takes a list of overrides, such as run({overrides.split()}).")
    outcome = execute(list(overrides), data)
    if outcome.problems and (outcome.report is None or (outcome.report.trials.status == "unfinished").any()):
        raise PairNormError("\n".join(outcome.problems))
    if outcome.report is None:
        return pd.DataFrame()
    outcome.report.trials.attrs["folder"] = str(outcome.report.folder)
    return outcome.report.trials


def execute(arguments: list[str], data: Any = None) -> "Outcome":
    args = parse_arguments(arguments)
    if os.getcwd() not in sys.path:  # plug-ins in the current folder; `python -m` does the same
        sys.path.append(os.getcwd())
    if not hydra_version.base_at_least("1.2"):
        hydra_version.setbase("1.3")
    setup_globals()
    JobRuntime().set("name", "pairnorm")
    composer = Composer(args.config_dir, args.config_name, args.config_path)
    composition = composer.compose(args.overrides, args.multirun, data is not None)
    hydra = composition.master.hydra
    with composer.explaining():
        folder = Path(str(hydra.sweep.dir if composition.multirun else hydra.run.dir)).absolute()
        launcher: Any = OmegaConf.to_container(hydra.launcher, resolve=True)
    if not hydra.sweeper._target_.endswith("BasicSweeper"):
        raise ConfigError("Only Hydra's basic sweeper is supported. To search with another, call run() from it.")

    # The config is valid; only now is torch worth its two seconds.
    from ..runner.job import Datasets
    from ..runner.sweep import Outcome, Sweep
    from ..train.machine import computing

    with computing(composition.jobs[0].config.threads) as threads:
        sweep = Sweep(composition.jobs, launcher, Datasets(data))
        sweep.announce(threads)
        if sweep.config.dry_run:
            return Outcome()
        launch = _Launch(composer, composition, folder, sweep.datasets)
        return sweep.execute(folder, shlex.join(["pairnorm", *arguments]), composition.swept, launch)


class _Stop(BaseException):
    """Carries a full disk past the launcher, which would go on to the next job after an `Exception`."""


@dataclass
class _Task:
    """Hydra's task function. Launchers pickle it for their workers."""

    folder: Path
    datasets: "Datasets"
    engine: "Engine"
    owner: int
    cwd: str

    def __call__(self, cfg: DictConfig) -> None:
        from ..runner.job import run_job
        from ..runner.workers import follow

        in_worker = os.getpid() != self.owner
        if in_worker and self.engine.local:
            follow(self.owner)
        if self.cwd not in sys.path:
            sys.path.append(self.cwd)
        os.chdir(self.cwd)  # relative paths mean what they meant when the jobs were checked
        hydra = HydraConfig.get()
        job = to_job(cfg, hydra.runtime.choices, list(hydra.overrides.task), self.datasets.data is not None)
        try:
            run_job(
                job.config,
                self.datasets,
                self.folder,
                Path(hydra.runtime.output_dir, "pairnorm.log"),
                self.engine.threads,
            )
        except StorageError as error:
            if in_worker:
                raise
            raise _Stop(error) from error


class _Launch:
    def __init__(self, composer: Composer, composition: Composition, folder: Path, datasets: "Datasets") -> None:
        self.master, self.multirun, self.folder, self.datasets = (
            composition.master,
            composition.multirun,
            folder,
            datasets,
        )
        self.context = HydraContext(composer.loader, Callbacks(self.master))
        self.launched = 0

    def __call__(self, jobs: Sequence[Job], engine: "Engine") -> list[BaseException]:
        task = _Task(self.folder, self.datasets, engine, os.getpid(), os.getcwd())
        try:
            returns = (
                self._launch(jobs, task)
                if self.multirun
                else [run_job(task, self.master, "hydra.run.dir", None, self.context)]
            )
        except _Stop as stop:
            raise stop.args[0] from None
        except OSError as error:
            raise StorageError(f"Cannot start a job in {self.folder}: {error}. Nothing stored is harmed.") from error
        return [one._return_value for one in returns if one.status == JobStatus.FAILED]

    def _launch(self, jobs: Sequence[Job], task: _Task) -> Sequence[JobReturn]:
        write_whole(self.folder / "multirun.yaml", OmegaConf.to_yaml(self.master))
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=self.context, task_function=task, config=self.master
        )
        first, self.launched = self.launched, self.launched + len(jobs)
        return launcher.launch([job.overrides for job in jobs], initial_job_idx=first)
