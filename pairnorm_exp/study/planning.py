"""Turns jobs into trials, checks them against the data, and looks them up in the store. Nothing is written here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..cli.logger import check_logger
from ..cli.messages import Messages
from ..cli.workers import Engine
from ..data.dataset import Dataset
from ..errors import ConfigError, TooLarge, Unsuited
from ..plan.config import Config
from ..plan.costs import Budget
from ..plan.job import Job
from ..plan.metrics import main_metric
from ..plan.records import DataSummary, Record
from ..plan.trial import Trial
from ..tabular.reading.layout import Layout
from ..train.forecast import Forecast, forecast
from ..train.machine import GPU, check_device
from ..train.scoring import guessing
from .datasets import Datasets
from .memory import budget_for
from .store.entries import Store
from .store.fits import Fits
from .store.manifest import Manifest, PlannedJob

_UNKNOWN_MEMORY = Budget(math.inf, limit="", remedy="")  # the worker checks the job against its own


@dataclass(frozen=True)
class Part:
    """A job's trials for one split seed and one point of its grid."""

    job: Job
    data: DataSummary
    trials: list[Trial]
    expected: Forecast

    def for_manifest(self) -> PlannedJob:
        return PlannedJob.of(self.job, self.data, self.trials, plain_depths=self.expected.plain_depths)


@dataclass(frozen=True)
class JobPlan:
    """A job that has passed every check."""

    job: Job
    parts: list[Part]
    stored: dict[str, Record]  # by key, for those of its trials that need no training

    @property
    def trials(self) -> dict[str, Trial]:
        """All its trials, by key."""
        return {trial.key: trial for part in self.parts for trial in part.trials}


class Planner:
    """Plans the jobs of one command, and remembers what it has learned of their datasets."""

    def __init__(self, datasets: Datasets, engine: Engine, messages: Messages) -> None:
        self.datasets = datasets
        self.engine = engine
        self.messages = messages
        self.summaries: dict[tuple[str, str], DataSummary] = {}  # by the dataset's name and fingerprint
        self.layouts: list[Layout] = []  # of the datasets that came from tables
        self.left_out: list[str] = []  # a sentence for each member of an ensemble that would not fit in memory

    def plan_all(self, jobs: Sequence[Job], jobs_at_once: int | None = None) -> list[JobPlan]:
        """Plans every job.

        A job that would not fit in memory, or whose method cannot do the task, is refused. If it is a member of an
        ensemble, it is left out instead, as long as at least one member remains. So is one above its `most_seconds`.

        Args:
            jobs_at_once: how many jobs the launcher will get in one call, if not just these.
        """
        share = self.engine.memory(jobs_at_once or len(jobs)) or _UNKNOWN_MEMORY
        plans: list[JobPlan] = []
        for job in jobs:
            try:
                plan = self._plan(job, budget_for(job.config, share))
                if job.config.ensemble and plans:
                    _check_is_quick(plan)
                plans.append(plan)
            except (TooLarge, Unsuited) as error:
                none_remains = job is jobs[-1] and not plans
                if none_remains or not job.config.ensemble:
                    raise
                self._leave_out(job, error)
        _check_folds([part for plan in plans for part in plan.parts])
        return plans

    def _leave_out(self, job: Job, error: TooLarge | Unsuited) -> None:
        """Tells why an ensemble does without a member.

        A lack of memory is a warning, which the report repeats, unless the member was to run only if it is quick.
        """
        sentence = f"{job.names.get('method', 'A member')} is left out of the ensemble"
        if isinstance(error, Unsuited):
            self.messages.warn(f"Note: {sentence}: {error.cause}.")
        elif job.most_seconds is not None:
            self.messages.warn(f"Note: {sentence}. {error}")
        else:
            self.left_out.append(f"{sentence}. {error}")
            self.messages.warn(f"Warning: {self.left_out[-1]}")

    def _plan(self, job: Job, budget: Budget) -> JobPlan:
        """Plans one job, or raises the reason why it cannot run."""
        if self.engine.local:  # a cluster's nodes may have a GPU that this machine lacks
            check_device(job.config.device)
        if job.config.logger:
            check_logger(job.config.logger)
        parts = [self._plan_part(part, budget) for part in job.parts()]
        keys = dict.fromkeys(trial.key for part in parts for trial in part.trials)
        plan = JobPlan(job, parts, self._stored(list(keys), job.config))
        _check_gpu_has_room(plan)
        return plan

    def _plan_part(self, job: Job, budget: Budget) -> Part:
        dataset = self.datasets.get(job.config)
        _check_kind_of_task(job.config, dataset)
        folds = len(dataset.splits)
        # This comes before the fingerprint, which takes seconds for a large dataset, so that a refusal need not wait.
        expected = forecast(job.config, dataset, job.trials("", folds), budget, here=self.engine.local)
        data = self._summary(job, dataset)
        if job.config.select_by == "auto":
            can_rank = data.classes == 2 and all(guess["val_roc_auc"] for guess in data.guess)
            job = job.selecting_by("val_roc_auc" if can_rank else main_metric(data.is_regression).select_by)
        _check_select_by(job, data)
        overflows = job.config.dataset.feature_norm == "none" and dataset.overflows_float32
        trials = job.trials(dataset.fingerprint, folds, overflows=overflows, is_shuffled=dataset.is_shuffled)
        return Part(job=job, data=data, trials=trials, expected=expected)

    def _summary(self, job: Job, dataset: Dataset) -> DataSummary:
        identity = (job.names["dataset"], dataset.fingerprint)
        if identity not in self.summaries:
            guess = [guessing(dataset.y, split) for split in dataset.splits]
            self.summaries[identity] = dataset.summary(self.datasets.source(job.config).fingerprint, guess)
            if dataset.layout:
                self.layouts.append(dataset.layout)
        summary = self.summaries[identity]
        own_metrics = job.config.own_metrics
        if not own_metrics:
            return summary
        # This also tries the user's metrics before anything trains.
        guesses = []
        for built_in_scores, split in zip(summary.guess, dataset.splits, strict=True):
            own_scores = guessing(dataset.y, split, own_metrics)
            # A None would blank that score in every trial, and a user's metric may be undefined for a guess alone.
            guesses.append(built_in_scores | {name: score for name, score in own_scores.items() if score is not None})
        return replace(summary, guess=guesses)

    def _stored(self, keys: Sequence[str], config: Config) -> dict[str, Record]:
        if config.store is None:
            return {}
        stored = {}
        for key in keys:
            record = Store(config.store).get(key, self.messages.warn)
            if record is None or not record.answers(config):
                continue
            if config.ensemble and Fits(config.store).get(key) is None:  # a member's score is not enough
                continue
            stored[key] = record.for_run(config)
        return stored


def _check_gpu_has_room(plan: JobPlan) -> None:
    """Raises before anything trains if the GPU is too busy for a trial that is to be trained there."""
    for part in plan.parts:
        on_gpu = [trial for trial in part.trials if part.expected.device(trial) == GPU and trial.key not in plan.stored]
        if on_gpu and not plan.job.config.dry_run:
            part.expected.spare_gpu_memory(on_gpu)


def _check_is_quick(plan: JobPlan) -> None:
    limit = plan.job.most_seconds
    repeats = len({trial.repeat for part in plan.parts for trial in part.trials})
    seconds = sum(part.expected.seconds(trial) for part in plan.parts for trial in part.trials) / repeats
    if limit is not None and seconds > limit:
        raise Unsuited(f"it would take about {seconds:,.0f} s, and for_relations.others_seconds={limit:g}")


def _check_kind_of_task(config: Config, dataset: Dataset) -> None:
    if config.dataset.is_regression != dataset.is_regression:
        raise ConfigError(
            "A regression needs dataset.task=regression, with dataset=files, dataset=graph or a networkx graph. "
            f"dataset={config.dataset.loader.name} cannot have one."
        )


def _check_select_by(job: Job, data: DataSummary) -> None:
    select_by = job.config.select_by
    if job.config.metric.built_in and any(guess[select_by] is None for guess in data.guess):
        raise ConfigError(
            f"select_by={select_by}, but the validation nodes are all of one class, so "
            f"{job.config.metric.title} is undefined. Change the split, or use select_by=val_loss."
        )


def _check_folds(parts: Sequence[Part]) -> None:
    """Refuses a fold that a dataset lacks. A dataset with a single split is excused if another has several."""
    with_several = [part for part in parts if part.data.folds > 1]
    for part in with_several or parts:
        for fold in part.job.config.dataset.folds or ():
            if fold >= part.data.folds:
                raise ConfigError(
                    f"dataset.folds has {fold}, and dataset={part.job.names['dataset']} has only 0 to "
                    f"{part.data.folds - 1} here. dataset.split_seed draws other splits."
                )


def add_to_manifest(manifest: Manifest, batch: Sequence[JobPlan]) -> None:
    for plan in batch:
        manifest.jobs += [part.for_manifest() for part in plan.parts]
        grids = [f"impute.{name}" for name in plan.job.grid]
        manifest.grids += [key for key in grids if key not in manifest.grids]


class Awaited(NamedTuple):
    """A trial that is still to be trained."""

    description: str
    seconds: float


def work_to_do(batch: Sequence[JobPlan], finished: Mapping[str, Record]) -> list[tuple[JobPlan, dict[str, Awaited]]]:
    """Returns the jobs that have something to train, each with those of its trials that no job before it has.

    The jobs that take measures come first, since their results serve the others too.
    """
    work = []
    claimed: set[str] = set()
    for plan in sorted(batch, key=lambda plan: not plan.job.config.measure):
        awaited = {}
        for part in plan.parts:
            for trial in part.trials:
                has_finished = trial.key in finished and finished[trial.key].answers(plan.job.config)
                if not (has_finished or trial.key in plan.stored or trial.key in claimed):
                    description = f"dataset={plan.job.names['dataset']} {trial}"
                    awaited[trial.key] = Awaited(description, part.expected.seconds(trial))
        claimed.update(awaited)
        if awaited:
            work.append((plan, awaited))
    return work
