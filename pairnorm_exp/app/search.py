"""A search: Optuna's sweeper proposes the jobs, and each batch passes through our checks, store and table."""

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
from ..plan.job import defines_task
from ..plan.metrics import criterion
from ..select.columns import decides_results
from .invocation import Invocation
from .sweeper import HydraLaunch

if TYPE_CHECKING:
    from ..runner.planning import Planned

_RELAY = "hydra_plugins.pairnorm_exp_plugins.RelayLauncher"


class Search:
    def __init__(
        self, invocation: Invocation, context: HydraContext, task: TaskFunction, config: DictConfig, folder: Path
    ) -> None:
        self.invocation, self.context, self.task, self.config, self.folder = invocation, context, task, config, folder
        self.space, self.options = invocation.composer.space, config.hydra.sweeper

    def run(self) -> None:
        corners = self._check_space()
        from ..runner.banner import estimate
        from ..train.build import seeded

        first, jobs = corners[0].job, self.options.n_trials
        self.select_by = corners[0].parts[0].job.config.select_by
        proposer = self._proposer()
        seconds = sum(p.expected.seconds(t) for one in corners for p in one.parts for t in p.trials) / len(corners)
        work = f"A search of {jobs} jobs over {', '.join(self.space.swept)}, for the best {self.select_by}."
        cost = estimate(corners, jobs * seconds, self.invocation.engine, self.options.n_jobs)
        self.invocation.announce(corners, f"{work}\n{cost} Stored trials are reused.")
        if first.config.dry_run:
            return
        self.sweep = self.invocation.new_sweep(first, self.folder, multirun=True)
        launch = HydraLaunch(self.context, self.task, self.config, self.sweep)
        with self.sweep.running(launch), seeded(0):  # a sampler with no seed of its own uses the global ones
            try:
                proposer.sweep([str(override.input_line) for override in self.space.sweeps])
            except PairNormError:
                raise
            except Exception as error:
                if "Study.stop" not in str(error):  # how the grid sampler ends if its last point failed
                    raise ConfigError(f"The search stopped: {str(error).strip().splitlines()[0]}") from error

    def _check_space(self) -> list["Planned"]:
        _check_keys(self.space.swept)
        if not (self.space.swept or self.options.get("custom_search_space") or self.options.get("search_space")):
            raise ConfigError("hydra/sweeper=optuna has nothing to search. Add, say, 'train.lr=interval(0.001,0.1)'.")
        for key in ("n_trials", "n_jobs"):
            if not 1 <= self.options[key] <= MAX_JOBS:
                raise ConfigError(f"hydra.sweeper.{key}={self.options[key]} is not from 1 to {MAX_JOBS:,}.")
        try:
            return self.invocation.check(self.space.corners())
        except ConfigError as error:
            whole = " For whole numbers, write int(interval(A,B))." if ".0 is not a whole" in str(error) else ""
            raise ConfigError(f"{error}{whole}") from error

    def _proposer(self) -> Any:
        """Optuna's sweeper, whose launcher is `_launch`."""
        config = copy.deepcopy(self.config)
        direction = "maximize" if criterion(self.select_by).sign > 0 else "minimize"
        with flag_override(config.hydra, ["struct", "readonly"], False):
            options = config.hydra.sweeper
            if not hasattr(options.direction, "name") and options.direction != direction:  # the default is an enum
                raise ConfigError(
                    f"hydra.sweeper.direction={options.direction}, but a search has to {direction} {self.select_by}. "
                    "Leave it out; select_by sets it."
                )
            options._target_, options.params, options.direction = self.invocation.searcher, None, direction
            if dict(options.sampler).get("seed", 0) is None:
                options.sampler.seed = 0  # the same proposals again, so that a search resumes from the store
            if "hydra.sweeper.max_failure_rate" not in map(key_of, self.invocation.composer.own):
                options.max_failure_rate = options.max_failure_rate or 1.0  # as in any sweep, the rest finish
            config.hydra.launcher, config.hydra.sweep.dir = {"_target_": _RELAY}, str(self.folder)
        proposer = Plugins.instance().instantiate_sweeper(
            hydra_context=self.context, task_function=cast(TaskFunction, self._launch), config=config
        )
        if not self.config.hydra.verbose:
            logging.getLogger("optuna").setLevel(logging.WARNING)
        return proposer

    def _launch(self, proposals: Sequence[Sequence[str]], first: int) -> list[JobReturn]:
        """A job that is refused, or has no complete candidate, is a failed point of the search."""
        from ..runner.progress import warn

        sweep, batch = self.sweep, list["Planned | ConfigError"]()
        for lines in proposals:
            keys = list(map(key_of, lines))
            _check_keys(keys)  # custom_search_space may bring more
            sweep.manifest.swept = sweep.manifest.searched = list(dict.fromkeys([*sweep.manifest.searched, *keys]))
            try:
                batch += self.invocation.check([[*(o for o in self.space.first if key_of(o) not in keys), *lines]])
            except ConfigError as error:
                batch.append(error)
                sweep.outcome.problems.append(f"A proposed job was refused: {error}")
        if planned := [one for one in batch if not isinstance(one, ConfigError)]:
            self.invocation.add(sweep, planned)
            sweep.compute(planned, bool(self.config.hydra.callbacks))
        returns = []
        for number, (lines, one) in enumerate(zip(proposals, batch, strict=True), first + 1):
            score = None if isinstance(one, ConfigError) else sweep.assignment(one).validation_score(sweep.records)
            told = "failed" if score is None else f"{self.select_by} {score:.4f}"
            warn(f"{number}/{self.options.n_trials} {' '.join(lines)}: {told}")
            returned = JobReturn(
                overrides=list(lines), status=JobStatus.FAILED if score is None else JobStatus.COMPLETED
            )
            cause = one if isinstance(one, ConfigError) else "no candidate finished with every seed"
            returned.return_value = PairNormError(f"Job {number}: {cause}") if score is None else score
            returns.append(returned)
        return returns


def _check_keys(keys: Sequence[str]) -> None:
    for key in keys:
        if defines_task(key):
            raise ConfigError(
                f"A search cannot choose {key}: it defines the task, and the search would find the easiest one. "
                f"Give {key} one value; seed and dataset.split_seed also take a [list], which is averaged."
            )
        if not decides_results(key) and key not in ("depth", "norm.scale"):
            raise ConfigError(f"A search cannot choose {key}: it changes no result. Give it one value.")
