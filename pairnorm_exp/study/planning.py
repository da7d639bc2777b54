"""Turns jobs into a list of trials, and checks them against the data. Nothing is trained or written here."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ..data.dataset import Dataset
from ..errors import ConfigError, MemberLeftOut, Note, TooLarge, Unsuited
from ..plan import key_of
from ..plan.config import Config
from ..plan.costs import Budget
from ..plan.job import Job
from ..plan.records import DataSummary, Record
from ..plan.trial import NO_NORM, Trial
from ..train.forecast import Forecast, forecast
from ..train.machine import GPU
from ..train.scoring import guessing
from .datasets import Datasets
from .events import ignore
from .memory import budget_for
from .store.manifest import Manifest, PlannedJob


@dataclass(frozen=True, eq=False)
class PlannedTrial:
    """A trial that has passed every check, with all that it takes to run it and to list it."""

    trial: Trial
    job: Job  # with one split seed, and one point of its grid
    data: DataSummary
    expected: Forecast
    keeps_fit: bool = False  # whether the store is to keep its fitted model too
    # Under `tune`, a candidate's first seed chooses, and its other seeds are trained only if it wins.
    chooses: bool = False
    other_seeds: tuple["PlannedTrial", ...] = ()

    def __str__(self) -> str:
        further = [line for line in self.job.chosen if key_of(line) not in ("depth", "norm.scale")]
        return " ".join([str(self.trial), *further])

    @property
    def key(self) -> str:
        return self.trial.key

    @property
    def config(self) -> Config:
        return self.job.config

    @property
    def name(self) -> str:
        """The name of its method: the option of `method`, or else its model and its norm."""
        method = self.trial.method
        if "method" in self.job.names:
            return self.job.names["method"]
        return method.model.name if method.norm == NO_NORM else f"{method.model.name} + {method.norm.name}"


def plan_trials(
    jobs: Sequence[Job],
    datasets: Datasets,
    memory: Budget | None = None,
    here: bool = True,
    tell: Callable[[Note], None] = ignore,
) -> list[PlannedTrial]:
    """Returns the trials of all the jobs.

    A job that would not fit in memory, or whose method cannot do the task, is refused. If it is a member of an
    ensemble, it is left out instead, as long as at least one member remains.

    Args:
        memory: what a job may use unless `memory_gb` says so. By default, that is all that this process may use.
        here: whether the trials will run on this machine, so that its GPU is the one to ask.
        tell: is told of the members that are left out.
    """
    trials: list[PlannedTrial] = []
    forecasts: dict[Hashable, Forecast] = {}
    told: set[str] = set()
    causes = {job.names["method"]: job.left_out_for for job in jobs if job.left_out_for}  # by the member's name
    wanted = [job for job in jobs if not job.left_out_for]
    if wanted:
        jobs = wanted
    else:
        causes = {}
    for job in jobs:
        budget = budget_for(job.config, memory)
        try:
            trials += [planned for part in job.parts() for planned in _plan(part, datasets, budget, here, forecasts)]
        except (TooLarge, Unsuited) as error:
            none_remains = job is jobs[-1] and not trials
            if none_remains or not job.config.ensemble:
                raise
            name = job.names.get("method", "A member")
            if isinstance(error, Unsuited):
                causes[name] = error.cause.removeprefix(f"model={job.names['model']} ")
            elif not (job.candidate and name in told):
                told.add(name)
                member = f"A candidate of {name}" if job.candidate else name
                tell(MemberLeftOut(f"{member} is left out of the ensemble. {error}"))
    if causes:
        tell(_note_on_members_left_out(causes))
    _check_folds(trials)

    config = jobs[0].config
    will_be_chosen = config.keeps_model and not jobs[0].searched and len({planned.key for planned in trials}) == 1
    if config.ensemble or will_be_chosen:
        trials = [replace(planned, keeps_fit=True) for planned in trials]
    return _first_round(trials)


def _note_on_members_left_out(causes: Mapping[str, str]) -> str:
    """Returns one line for all these members, given each one's cause by its name."""
    groups = []
    for cause in dict.fromkeys(causes.values()):
        groups.append(f"{', '.join(name for name in causes if causes[name] == cause)} ({cause})")
    return f"Note: left out of the ensemble: {'; '.join(groups)}."


def _first_round(trials: Sequence[PlannedTrial]) -> list[PlannedTrial]:
    """Returns the trials with only the first seed of each tuned candidate, which holds its other seeds."""
    by_candidate: dict[Hashable, dict[int, PlannedTrial]] = {}
    for planned in trials:
        if planned.job.candidate:
            by_seed = by_candidate.setdefault(_candidate_of(planned), {})
            by_seed.setdefault(planned.trial.repeat.seed, planned)
    first_round = []
    for planned in trials:
        if not planned.job.candidate:
            first_round.append(planned)
            continue
        first, *others = by_candidate[_candidate_of(planned)].values()
        if planned is first:
            first_round.append(replace(first, chooses=True, other_seeds=tuple(others)))
    return first_round


def _candidate_of(planned: PlannedTrial) -> Hashable:
    """Returns what is equal for the seeds of one row's candidate on one split."""
    trial = planned.trial
    return trial.task, trial.method, trial.data, trial.repeat.fold, planned.name, planned.config.tune


def failures_among(trials: Sequence[PlannedTrial], records: Mapping[str, Record]) -> list[Record]:
    """Returns the records of the failed trials. A tuned candidate that diverged has only lost, unless all have."""
    ended = {planned.key: planned for planned in trials if planned.key in records}
    failed = [planned for key, planned in ended.items() if records[key].result is None]

    def contest_of(planned: PlannedTrial) -> Hashable:
        is_depth_drawn = "depth" in map(key_of, planned.job.chosen)
        depth = None if is_depth_drawn else planned.trial.method.depth
        return tuple(planned.job.overrides), planned.trial.repeat, depth

    with_winner = {contest_of(planned) for key, planned in ended.items() if planned.chooses and records[key].result}
    return [
        records[planned.key]
        for planned in failed
        if not (records[planned.key].has_diverged and contest_of(planned) in with_winner)
    ]


def _plan(
    job: Job, datasets: Datasets, budget: Budget, here: bool, forecasts: dict[Hashable, Forecast]
) -> list[PlannedTrial]:
    """Plans a job that has one split seed. Candidates of one size share a forecast, which `forecasts` keeps."""
    dataset = datasets.get(job.config)
    _check_kind_of_task(job.config, dataset)
    folds = len(dataset.splits)
    # This comes before the fingerprint, which takes seconds for a large dataset, so that a refusal need not wait.
    drafts = job.trials("", folds)
    alike = (tuple(job.overrides), len(dataset.splits[0].train), job.config.depth, drafts[0].method.structure)
    if job.candidate is None or alike not in forecasts:
        forecasts[alike] = forecast(job.config, dataset, drafts, budget, here=here)
    expected = forecasts[alike]

    data = _with_guesses_of_own_metrics(datasets.summary(job), dataset, job.config)
    if job.config.select_by == "auto":
        can_rank = data.classes == 2 and all(guess["val_roc_auc"] for guess in data.guess)
        job = job.selecting_by("val_roc_auc" if can_rank else data.kind.main.select_by)
    _check_select_by(job, data)
    overflows = job.config.dataset.feature_norm == "none" and dataset.overflows_float32
    trials = job.trials(dataset.fingerprint, folds, overflows=overflows, is_shuffled=dataset.is_shuffled)
    return [PlannedTrial(trial, job, data, expected) for trial in trials]


def _with_guesses_of_own_metrics(summary: DataSummary, dataset: Dataset, config: Config) -> DataSummary:
    """Adds what guessing scores in the user's own metrics. That also tries them before anything trains."""
    own_metrics = config.own_metrics
    if not own_metrics:
        return summary
    guesses = []
    for built_in_scores, split in zip(summary.guess, dataset.splits, strict=True):
        own_scores = guessing(dataset.y, split, own_metrics)
        # A None would blank that score in every trial, and a user's metric may be undefined for a guess alone.
        guesses.append(built_in_scores | {name: score for name, score in own_scores.items() if score is not None})
    return replace(summary, guess=guesses)


def _check_kind_of_task(config: Config, dataset: Dataset) -> None:
    if config.dataset.kind is not dataset.target.kind:
        raise ConfigError(
            "A regression needs dataset.task=regression, with your own tables, graph or torch_geometric Data. "
            f"dataset={config.dataset.loader.name} cannot have one."
        )


def _check_select_by(job: Job, data: DataSummary) -> None:
    select_by = job.config.select_by
    if job.config.metric.built_in and any(guess[select_by] is None for guess in data.guess):
        raise ConfigError(
            f"select_by={select_by}, but the validation nodes are all of one class, so "
            f"{job.config.metric.title} is undefined. Change the split, or use select_by=val_loss."
        )


def _check_folds(trials: Sequence[PlannedTrial]) -> None:
    """Refuses a fold that a dataset lacks. A dataset with a single split is excused if another has several."""
    with_several = [planned for planned in trials if planned.data.folds > 1]
    for planned in with_several or trials:
        for fold in planned.config.dataset.folds or ():
            if fold >= planned.data.folds:
                own = f"splits 0 to {planned.data.folds - 1}" if with_several else "split 0"
                raise ConfigError(
                    f"dataset.folds names split {fold}, but dataset={planned.job.names['dataset']} has only {own} "
                    "here. To draw splits instead, add: dataset.folds=null dataset.split=stratified "
                    "'dataset.split_seed=[0,1,2,3,4]'"
                )


def check_gpu_has_room(trials: Sequence[PlannedTrial]) -> None:
    """Raises if the GPU is too busy now for any of these trials that is to be trained there."""
    for alike in by_job(trials):
        expected = alike[0].expected
        on_gpu = [planned.trial for planned in alike if expected.device(planned.trial) == GPU]
        if on_gpu:
            expected.spare_gpu_memory(on_gpu)


def by_job(trials: Sequence[PlannedTrial]) -> list[list[PlannedTrial]]:
    """Cuts a list of trials wherever their `job` changes."""
    return [list(alike) for _, alike in groupby(trials, lambda planned: id(planned.job))]


def manifest_of(trials: Sequence[PlannedTrial]) -> Manifest:
    """Describes a sweep of these trials, as selection and run.json need it."""
    groups = by_job(trials)
    jobs = [alike[0].job for alike in groups]
    return Manifest(
        command="",
        report=jobs[0].config.report,
        select_over=list(jobs[0].config.select_over),
        swept=list(dict.fromkeys(key for job in jobs for key in job.swept)),
        searched=list(dict.fromkeys(key for job in jobs for key in job.searched)),
        grids=list(dict.fromkeys(key_of(line) for job in jobs for line in job.chosen)),
        jobs=[_listed(alike) for alike in groups],
    )


def _listed(alike: Sequence[PlannedTrial]) -> PlannedJob:
    first = alike[0]
    job = PlannedJob.of(first.job, first.data, [planned.trial for planned in alike], first.expected.plain_depths)
    if not first.chooses:
        return job
    listed = [
        replace(trial, seeds_if_chosen=1 + len(planned.other_seeds))
        for trial, planned in zip(job.trials, alike, strict=True)
    ]
    return replace(job, trials=listed)
