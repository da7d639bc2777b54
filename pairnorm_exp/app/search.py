"""Runs a search. Optuna's sweeper proposes the jobs, and each batch passes through our checks, store and table."""

import copy
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, flag_override

from ..errors import ConfigError, PairNormError
from ..plan import MAX_JOBS, key_of
from ..plan.metrics import criterion
from ..plan.task import may_be_chosen
from ..select.columns import decides_results
from .invocation import Invocation
from .launch import HydraLaunch

if TYPE_CHECKING:
    from ..runner.planning import Planned

_RELAY = "hydra_plugins.pairnorm_exp_plugins.RelayLauncher"


class Search:
    """One search, from its checks to its table."""

    def __init__(self, invocation: Invocation, context: HydraContext, config: DictConfig, folder: Path) -> None:
        self.invocation = invocation
        self.context = context
        self.config = config
        self.folder = folder
        self.space = invocation.composer.space
        self.options = config.hydra.sweeper

    def run(self) -> None:
        corners = self._check_space()
        from ..kernels.randomness import seeded  # it imports torch, which a refusal need not wait for

        self.select_by = corners[0].parts[0].job.config.select_by
        proposer = self._proposer()
        self._announce(corners)
        if corners[0].job.config.dry_run:
            return
        self.sweep = self.invocation.new_sweep(corners[0].job, self.folder, multirun=True)
        launch = HydraLaunch(self.context, self.config, self.sweep)
        with self.sweep.running(launch), seeded(0):  # a sampler with no seed of its own uses the global generators
            try:
                proposer.sweep([str(override.input_line) for override in self.space.sweeps])
            except PairNormError:
                raise
            except Exception as error:
                if "Study.stop" not in str(error):  # the grid sampler ends so if its last point failed
                    raise ConfigError(f"The search stopped: {str(error).strip().splitlines()[0]}") from error

    def _check_space(self) -> list["Planned"]:
        """Refuses a search that cannot work, and returns the planned jobs at the corners of its space."""
        _check_keys(self.space.swept)
        if not (self.space.swept or self.options.get("custom_search_space") or self.options.get("search_space")):
            raise ConfigError("hydra/sweeper=optuna has nothing to search. Add, say, 'train.lr=interval(0.001,0.1)'.")
        for key in ("n_trials", "n_jobs"):
            if not 1 <= self.options[key] <= MAX_JOBS:
                raise ConfigError(f"hydra.sweeper.{key}={self.options[key]} is not from 1 to {MAX_JOBS:,}.")
        try:
            return self.invocation.check(self.space.corners(), self.options.n_jobs)
        except ConfigError as error:
            hint = " For whole numbers, write int(interval(A,B))." if ".0 is not a whole" in str(error) else ""
            raise ConfigError(f"{error}{hint}") from error

    def _announce(self, corners: Sequence["Planned"]) -> None:
        from ..runner.banner import estimate

        parts = [part for planned in corners for part in planned.parts]
        seconds_per_job = sum(part.expected.seconds(trial) for part in parts for trial in part.trials) / len(corners)
        jobs = self.options.n_trials
        work = f"A search of {jobs} jobs over {', '.join(self.space.swept)}, for the best {self.select_by}."
        cost = estimate(corners, jobs * seconds_per_job, self.invocation.engine, self.options.n_jobs)
        self.invocation.announce(corners, f"{work}\n{cost} Stored trials are reused.")

    def _proposer(self) -> Any:
        """Returns Optuna's sweeper, set up to hand each batch of its proposals to `_run_batch`."""
        config = copy.deepcopy(self.config)
        direction = "maximize" if criterion(self.select_by).sign > 0 else "minimize"
        with flag_override(config.hydra, ["struct", "readonly"], False):
            options = config.hydra.sweeper
            has_default_direction = hasattr(options.direction, "name")  # the default is an enum, and the user's is text
            if not has_default_direction and options.direction != direction:
                raise ConfigError(
                    f"hydra.sweeper.direction={options.direction}, but a search has to {direction} {self.select_by}. "
                    "Leave it out; select_by sets it."
                )
            options._target_ = self.invocation.searcher
            options.params = None
            options.direction = direction
            if dict(options.sampler).get("seed", 0) is None:
                options.sampler.seed = 0  # it then makes the same proposals again, so that a search resumes
            if "hydra.sweeper.max_failure_rate" not in map(key_of, self.invocation.composer.hydra_overrides):
                options.max_failure_rate = options.max_failure_rate or 1.0  # as in any sweep, the other jobs finish
            config.hydra.launcher = {"_target_": _RELAY}
            config.hydra.sweep.dir = str(self.folder)
        proposer = Plugins.instance().instantiate_sweeper(
            hydra_context=self.context, task_function=cast(TaskFunction, self._run_batch), config=config
        )
        if not self.config.hydra.verbose:
            logging.getLogger("optuna").setLevel(logging.WARNING)
        return proposer

    def _run_batch(self, proposals: Sequence[Sequence[str]], jobs_before: int) -> list[JobReturn]:
        """Runs the proposed jobs. One that is refused, or has no complete candidate, counts as a failed point."""
        checked = [self._check_proposal(lines) for lines in proposals]
        planned = [job for job in checked if not isinstance(job, ConfigError)]
        if planned:
            self.invocation.add(self.sweep, planned)
            self.sweep.compute(planned, every_job=bool(self.config.hydra.callbacks))
        return [
            self._conclude_job(number, lines, job)
            for number, (lines, job) in enumerate(zip(proposals, checked, strict=True), jobs_before + 1)
        ]

    def _check_proposal(self, lines: Sequence[str]) -> "Planned | ConfigError":
        keys = [key_of(line) for line in lines]
        _check_keys(keys)  # custom_search_space may bring more
        manifest = self.sweep.manifest
        manifest.swept = manifest.searched = list(dict.fromkeys([*manifest.searched, *keys]))
        fixed_lines = [line for line in self.space.first if key_of(line) not in keys]
        try:
            [planned] = self.invocation.check([[*fixed_lines, *lines]], self.options.n_jobs)
        except ConfigError as error:
            self.sweep.outcome.problems.append(f"A proposed job was refused: {error}")
            return error
        return planned

    def _conclude_job(self, number: int, lines: Sequence[str], job: "Planned | ConfigError") -> JobReturn:
        """Tells the user a job's score, and returns it in the form that Optuna's sweeper reads."""
        score = None if isinstance(job, ConfigError) else self.sweep.validation_score(job)
        outcome = "failed" if score is None else f"{self.select_by} {score:.4f}"
        self.invocation.messages.warn(f"{number}/{self.options.n_trials} {' '.join(lines)}: {outcome}")
        if score is None:
            cause = job if isinstance(job, ConfigError) else "no candidate finished with every seed"
            returned = JobReturn(overrides=list(lines), status=JobStatus.FAILED)
            returned.return_value = PairNormError(f"Job {number}: {cause}")
        else:
            returned = JobReturn(overrides=list(lines), status=JobStatus.COMPLETED)
            returned.return_value = score
        return returned


def _check_keys(keys: Sequence[str]) -> None:
    for key in keys:
        if not may_be_chosen(key):
            raise ConfigError(
                f"A search cannot choose {key}: it defines the task, and the search would find the easiest one. "
                f"Give {key} one value; seed and dataset.split_seed also take a [list], which is averaged."
            )
        if not decides_results(key) and key not in ("depth", "norm.scale"):
            raise ConfigError(f"A search cannot choose {key}: it changes no result. Give it one value.")
