"""Runs a search. Optuna's sweeper proposes the jobs, and each batch passes through our checks, store and table.

Scores on different datasets cannot be compared, so each dataset gets a study of its own. All share one run folder.
"""

import copy
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf, flag_override

from ..errors import ConfigError, PairNormError
from ..plan import MAX_JOBS, key_of, within
from ..plan.config import Config
from ..plan.task import SPLIT_SEED, Role, may_be_chosen, role_of
from ..plan.trial import Trial
from ..study.select.columns import decides_results
from ..study.store.disk import write_whole
from .invocation import Invocation
from .launch import HydraLaunch
from .space import Space

if TYPE_CHECKING:
    from ..study.events import TrialEnded
    from ..study.planning import PlannedTrial

_RELAY = "hydra_plugins.pairnorm_exp_plugins.RelayLauncher"
_BEST_FILE = "optimization_results.yaml"


@dataclass
class _Study:
    """The search on one dataset."""

    dataset_lines: list[str]  # the overrides that choose its dataset; none if the command has only one
    space: Space
    # These two are known once the jobs are planned.
    select_by: str = ""
    direction: str = ""
    proposed_jobs: int = 0
    scored_jobs: int = 0


class Search:
    """One command's search, from its checks to its table."""

    def __init__(self, invocation: Invocation, context: HydraContext, config: DictConfig, folder: Path) -> None:
        self.invocation = invocation
        self.context = context
        self.config = config
        self.folder = folder
        self.options = config.hydra.sweeper
        swept = invocation.composer.space.swept
        self.dataset_keys = [key for key in swept if _chooses_dataset(key)]
        self.searched_keys = [key for key in swept if not _chooses_dataset(key)]
        self.reused: dict[str, TrialEnded] = {}  # by key, the trials that were stored before the search proposed them
        self.best_by_dataset: list[dict[str, Any]] = []

    def run(self) -> None:
        self._check_options()
        studies = self._studies()
        corners = self._check_corners(studies)
        proposers = [self._proposer(study) for study in studies]
        self._announce(studies, corners)
        if corners[0].config.dry_run:
            return
        self.sweep = self.invocation.new_sweep(self.folder, multirun=True)
        with self.sweep.running(HydraLaunch(self.context, self.config, self.folder)):
            for study, proposer in zip(studies, proposers, strict=True):
                self._run_study(study, proposer)
                if study.dataset_lines:
                    self._collect_best(study)
            self._note_reuse()

    def _note_reuse(self) -> None:
        from .reuse import notes_on_reuse

        for note in notes_on_reuse(list(self.reused.values()), self.invocation.engine.local):
            self.invocation.messages.warn(note)

    def _check_options(self) -> None:
        """Refuses keys and options of the sweeper with which no search can work."""
        for override in self.invocation.composer.space.sweeps:
            if override.key_or_group in (SPLIT_SEED, "dataset.folds") and override.is_discrete_sweep():
                raise _several_splits_error({override.key_or_group: list(override.sweep_string_iterator())})
        _check_keys(self.searched_keys)
        if not (self.searched_keys or self.options.get("custom_search_space") or self.options.get("search_space")):
            raise ConfigError("hydra/sweeper=optuna has nothing to search. Add, say, 'train.lr=interval(0.001,0.1)'.")
        for key in ("n_trials", "n_jobs"):
            if not 1 <= self.options[key] <= MAX_JOBS:
                raise ConfigError(f"hydra.sweeper.{key}={self.options[key]} is not from 1 to {MAX_JOBS:,}.")
        _check_storage(self.options.get("storage"))

    def _studies(self) -> list[_Study]:
        """Returns a study for each dataset."""
        composer = self.invocation.composer
        dataset_sweeps = [override for override in composer.space.sweeps if override.key_or_group in self.dataset_keys]
        for override in dataset_sweeps:
            if not override.is_discrete_sweep():
                raise ConfigError(
                    f"A search cannot choose {override.key_or_group}: it defines the dataset. "
                    f"List its values, as in {override.key_or_group}=A,B, and each gets a search of its own."
                )
        return [
            _Study(dataset_lines=lines, space=composer.space.narrowed(composer.parse(lines)))
            for lines in Space(dataset_sweeps).grid()
        ]

    def _check_corners(self, studies: Sequence[_Study]) -> list["PlannedTrial"]:
        """Returns the trials at the corners of every study's space, and tells each study its score."""
        jobs = [lines for study in studies for lines in study.space.corners()]
        try:
            composed = self.invocation.compose(jobs)
            _check_config(composed[0].config, self.searched_keys)
            corners = self.invocation.plan(composed, self.options.n_jobs)
        except ConfigError as error:
            hint = " For whole numbers, write int(interval(A,B))." if ".0 is not a whole" in str(error) else ""
            raise ConfigError(f"{error}{hint}") from error
        for study in studies:
            own = [planned for planned in corners if set(study.dataset_lines) <= set(planned.job.overrides)]
            if not own:
                raise ConfigError(f"No job of {' '.join(study.dataset_lines)} fits in memory. Leave that dataset out.")
            for _, of_job in groupby(own, lambda planned: planned.job.overrides):
                _check_has_one_split([planned.trial for planned in of_job])
            config = own[0].config
            study.select_by = config.select_by
            study.direction = "maximize" if config.metric.sign > 0 else "minimize"
        return corners

    def _announce(self, studies: Sequence[_Study], corners: Sequence["PlannedTrial"]) -> None:
        from .banner import describe_memory, describe_time

        invocation = self.invocation
        invocation.announce(corners)
        jobs = self.options.n_trials
        scores = " or ".join(dict.fromkeys(study.select_by for study in studies))
        work = f"A search of {jobs} jobs over {', '.join(self.searched_keys)}, for the best {scores}"
        if len(studies) > 1:
            work += f", on each of {len(studies)} datasets"
        invocation.messages.say(f"{work}. Stored trials are reused.")
        invocation.messages.say(describe_memory(corners, invocation.engine, self.options.n_jobs))
        if corners[0].config.dry_run:
            times = len(studies) * jobs / len({tuple(planned.job.overrides) for planned in corners})
            time = describe_time(corners, invocation.datasets, invocation.engine, self.options.n_jobs, times)
            invocation.messages.say(time)

    def _proposer(self, study: _Study) -> Any:
        """Returns Optuna's sweeper, set up to hand each batch of its proposals to `_run_batch`."""
        config = copy.deepcopy(self.config)
        direction = study.direction
        with flag_override(config.hydra, ["struct", "readonly"], False):
            options = config.hydra.sweeper
            has_default_direction = hasattr(options.direction, "name")  # the default is an enum, and the user's is text
            if not has_default_direction and options.direction != direction:
                raise ConfigError(
                    f"hydra.sweeper.direction={options.direction}, but a search has to {direction} {study.select_by}. "
                    "Leave it out; select_by sets it."
                )
            options._target_ = self.invocation.searcher
            options.params = None
            options.direction = direction
            if options.study_name:  # under one name, a storage would pool the scores of all datasets
                options.study_name = " ".join([options.study_name, *study.dataset_lines])
            if dict(options.sampler).get("seed", 0) is None:
                options.sampler.seed = 0  # it then makes the same proposals again, so that a search resumes
            if "hydra.sweeper.max_failure_rate" not in map(key_of, self.invocation.composer.hydra_overrides):
                options.max_failure_rate = options.max_failure_rate or 1.0  # as in any sweep, the other jobs finish
            config.hydra.launcher = {"_target_": _RELAY}
            config.hydra.sweep.dir = str(self.folder)
        proposer = Plugins.instance().instantiate_sweeper(
            hydra_context=self.context, task_function=cast(TaskFunction, partial(self._run_batch, study)), config=config
        )
        if not self.config.hydra.verbose:
            logging.getLogger("optuna").setLevel(logging.WARNING)
        return proposer

    def _run_study(self, study: _Study, proposer: Any) -> None:
        """Runs all of a study's jobs. If they all fail, the other datasets are still searched."""
        from ..kernels.randomness import seeded  # it imports torch, which a refusal need not wait for

        try:
            with seeded(0):  # a sampler with no seed of its own uses the global generators
                proposer.sweep([str(override.input_line) for override in study.space.sweeps])
        except PairNormError:
            raise
        except Exception as error:
            if study.dataset_lines and study.proposed_jobs and not study.scored_jobs:
                self.sweep.outcome.problems.append(f"No job of {' '.join(study.dataset_lines)} has a score.")
            elif "Study.stop" not in str(error):  # the grid sampler ends so if its last point failed
                first_line, _, _ = str(error).strip().partition("\n")
                raise ConfigError(f"The search stopped: {first_line or type(error).__name__}") from error

    def _collect_best(self, study: _Study) -> None:
        """Rewrites Optuna's file, which holds only the latest study, with an entry for every dataset so far."""
        path = self.folder / _BEST_FILE
        if not path.is_file():
            return
        latest: Any = OmegaConf.to_container(OmegaConf.load(path))
        if "best_params" not in latest:  # the study ended without writing the file
            return
        entry = {
            "overrides": study.dataset_lines,
            "select_by": study.select_by,
            "best_params": latest["best_params"],
            "best_value": latest["best_value"],
        }
        self.best_by_dataset.append(entry)
        write_whole(path, OmegaConf.to_yaml({"name": latest["name"], "searches": self.best_by_dataset}))

    def _run_batch(self, study: _Study, proposals: Sequence[Sequence[str]], jobs_before: int) -> list[JobReturn]:
        """Runs the proposed jobs. One that is refused, or has no complete candidate, counts as a failed point."""
        from ..study.running import look_up

        checked = [self._check_proposal(study, lines) for lines in proposals]
        trials = [planned for job in checked if not isinstance(job, ConfigError) for planned in job]
        if trials:
            reused, _ = look_up(trials, self.invocation.store)
            self.reused |= {ended.record.key: ended for ended in reused}
            self.invocation.run_rounds(self.sweep, trials, every_job=bool(self.config.hydra.callbacks))
        return [
            self._conclude_job(study, number=number, lines=lines, job=job)
            for number, (lines, job) in enumerate(zip(proposals, checked, strict=True), jobs_before + 1)
        ]

    def _check_proposal(self, study: _Study, lines: Sequence[str]) -> "list[PlannedTrial] | ConfigError":
        keys = [key_of(line) for line in lines]
        _check_keys(keys)  # custom_search_space may bring more
        searched = tuple(dict.fromkeys([*self.searched_keys, *keys]))
        fixed_lines = [line for line in study.space.first if key_of(line) not in keys]
        try:
            [job] = self.invocation.compose([[*fixed_lines, *lines]])
            job = replace(job, swept=(*self.dataset_keys, *searched), searched=searched)
            return self.invocation.plan([job], self.options.n_jobs)
        except ConfigError as error:
            self.sweep.outcome.problems.append(f"A proposed job was refused: {error}")
            return error

    def _conclude_job(
        self, study: _Study, number: int, lines: Sequence[str], job: "list[PlannedTrial] | ConfigError"
    ) -> JobReturn:
        """Tells the user a job's score, and returns it in the form that Optuna's sweeper reads."""
        score = None if isinstance(job, ConfigError) else self.sweep.validation_score(job)
        study.proposed_jobs += 1
        outcome = "failed" if score is None else f"{study.select_by} {score:.4f}"
        words = [*study.dataset_lines, f"{number}/{self.options.n_trials}", *lines]
        self.invocation.messages.warn(f"{' '.join(words)}: {outcome}")
        if score is None:
            cause = job if isinstance(job, ConfigError) else "no candidate finished with every seed"
            returned = JobReturn(overrides=list(lines), status=JobStatus.FAILED)
            returned.return_value = PairNormError(f"Job {number}: {cause}")
        else:
            study.scored_jobs += 1
            returned = JobReturn(overrides=list(lines), status=JobStatus.COMPLETED)
            returned.return_value = score
        return returned


def _chooses_dataset(key: str) -> bool:
    """Says whether each value of the key is another dataset, or another kind of split of one."""
    return within(key, ["dataset"]) and role_of(key) is Role.TASK


def _check_config(config: Config, searched_keys: Sequence[str]) -> None:
    """Refuses `tune`, and a table whose columns would look tuned although the search served only the best of them."""
    if config.tune:
        raise ConfigError("tune and hydra/sweeper=optuna are two ways to search. Leave one of them out.")
    column = config.report.columns
    if column in (*config.select_over, *searched_keys):
        raise ConfigError(
            f"With report.columns={column}, a search would optimize only the best column. To tune each with the same "
            f"budget, write tune=N in the place of hydra/sweeper=optuna. Or search each {column} alone, and join the "
            "folders with pairnorm-report."
        )


def _check_has_one_split(trials: Sequence[Trial]) -> None:
    """Refuses a job with several splits, since the proposals would follow the validation nodes of them all."""
    split_seeds = {trial.data: trial.repeat.split_seed for trial in trials}.values()
    folds = {trial.repeat.fold for trial in trials}
    values_by_key = {SPLIT_SEED: sorted(split_seeds), "dataset.folds": sorted(folds)}
    several = {key: values for key, values in values_by_key.items() if len(values) > 1}
    if several:
        raise _several_splits_error(several)


def _several_splits_error(values_by_key: Mapping[str, Sequence[object]]) -> ConfigError:
    """Returns the refusal of a search over splits, with the loop that searches each split alone."""
    variables = {key: "draw" if key == SPLIT_SEED else "fold" for key in values_by_key}
    overrides = " ".join(f"{key}=${variable}" for key, variable in variables.items())
    folder = "outputs/split" + "".join(f"-${variable}" for variable in variables.values())
    loop = f"pairnorm ... {overrides} hydra.run.dir={folder}"
    for key, values in values_by_key.items():
        loop = f"for {variables[key]} in {' '.join(map(str, values))}; do {loop}; done"
    return ConfigError(
        "A search cannot have several splits, because one split's validation nodes are another's test nodes. "
        f"Search each split alone, and join the folders:\n  {loop}\n"
        "  pairnorm-report outputs/split-* --out outputs/joined"
    )


def _check_storage(storage: Any) -> None:
    """Refuses a database that the installed Optuna cannot open.

    Optuna 2 writes a new database's schema version without a commit, and SQLAlchemy 2 no longer commits by itself.
    """
    if not isinstance(storage, str) or storage.startswith("redis"):
        return
    optuna = version("optuna")
    sqlalchemy = version("sqlalchemy")
    if optuna.startswith("2.") and not sqlalchemy.startswith("1."):
        raise ConfigError(
            f"hydra.sweeper.storage needs SQLAlchemy 1 with Optuna {optuna}, but {sqlalchemy} is installed. "
            "Run pip install 'sqlalchemy<2' alembic. Or leave the storage out: a search also resumes from the store."
        )


def _check_keys(keys: Sequence[str]) -> None:
    for key in keys:
        if not may_be_chosen(key):
            raise ConfigError(
                f"A search cannot choose {key}: it defines the task, and the search would find the easiest one. "
                f"Give {key} one value; seed also takes a [list], which is averaged."
            )
        if not decides_results(key) and key not in ("depth", "norm.scale"):
            raise ConfigError(f"A search cannot choose {key}: it changes no result. Give it one value.")
