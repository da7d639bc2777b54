"""Takes one command from its composed jobs to an outcome. It serves a single job, a grid and a search alike."""

import glob
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig, OmegaConf

from ..errors import ConfigError, MemberLeftOut, Note, PairNormError
from ..plan.checks import check_sweep
from ..plan.costs import Budget
from ..plan.job import Job
from ..plan.trial import ENSEMBLE
from ..study.store.claiming import claiming
from ..study.store.manifest import Manifest
from .composition import Composer
from .destination import hydras_files, input_files
from .engine import Engine
from .messages import Messages
from .outcome import Outcome
from .process import end_start_up
from .recipe import copies, recipe

if TYPE_CHECKING:  # they import torch, which is worth its two seconds only once the config is valid
    from ..study.datasets import Datasets
    from ..study.planning import PlannedTrial
    from ..study.store.trials import Store
    from .launch import Task
    from .rerun import Original
    from .sweep import Sweep

MANY_JOBS = 50  # Hydra takes about ten seconds to compose so many
_UNKNOWN_MEMORY = Budget(math.inf, limit="", remedy="")  # a cluster's worker checks the job against its own


class JobFailed(PairNormError):
    """Gives Hydra a single job's true status."""


class Invocation:
    """One command as it runs.

    Args:
        typed: the command as the user typed it.
        data: the graph that `run()` was given, if any.
        original: the run that `--rerun` repeats, if any.
    """

    def __init__(
        self, composer: Composer, typed: str, data: Any, original: "Original | None", messages: Messages
    ) -> None:
        self.composer = composer
        self.typed = typed
        self.data = data
        self.original = original
        self.messages = messages
        self.directory = original.directory if original else Path.cwd()
        self.searcher: str | None = None  # the `_target_` of the sweeper that proposes the jobs, unless they are a grid
        self.engine = Engine()
        self.outcome = Outcome()
        self.folder_lock = ExitStack()  # it is closed once Hydra has been left
        self._jobs: list[Job] = []  # those that have been checked
        self._left_out: list[str] = []  # a sentence for each member that an ensemble has to do without
        self._held_error: BaseException | None = None

    @contextmanager
    def holding_errors(self) -> Iterator[None]:
        """Holds back an error until Hydra has been left, so that Hydra gets to its callbacks' last events."""
        try:
            yield
        except (PairNormError, KeyboardInterrupt) as error:
            self._held_error = error

    def raise_held_error(self) -> None:
        if self._held_error:
            raise self._held_error

    def configure(self, cfg: DictConfig, folder: str) -> Path:
        """Takes the launcher from Hydra's config, and returns the run folder as a checked, absolute path."""
        launcher: Any = OmegaConf.to_container(cfg.hydra.launcher, resolve=True)
        self.engine = Engine.of(launcher)
        self.cfg = cfg
        path = Path(os.path.abspath(str(folder)))
        if "${" in str(path):
            raise ConfigError(f"Hydra would read the ${{ in {path} as an interpolation. Set hydra.run.dir=/ELSEWHERE.")
        if self.original and path.resolve() == self.original.folder:
            raise ConfigError(f"--rerun would overwrite {path}. Choose another hydra.run.dir.")
        return path

    @cached_property
    def datasets(self) -> "Datasets":
        from ..study.datasets import Datasets

        return Datasets(self.data, self.directory)

    @cached_property
    def store(self) -> "Store":
        """The store of the jobs that have been checked."""
        from ..study.store.trials import open_store

        return open_store(self._jobs[0].config.store, self.messages.tell)

    def compose(self, overrides: Sequence[Sequence[str]]) -> list[Job]:
        """Returns the jobs for these overrides, or raises for the first that is not valid. No data is loaded."""
        if len(overrides) >= MANY_JOBS:
            self.messages.say(f"Checking {len(overrides)} jobs before the first one trains...")
        jobs = [self.composer.job(lines) for lines in overrides]
        check_sweep(jobs)
        return jobs

    def plan(self, jobs: list[Job], jobs_at_once: int) -> list["PlannedTrial"]:
        """Loads the data, and returns the jobs' trials. It raises for the first job that cannot run.

        Args:
            jobs_at_once: how many jobs the launcher will get in one call.
        """
        from ..study.planning import plan_trials

        if jobs[0].config.logger:
            from .logger import check_logger

            check_logger(jobs[0].config.logger)
        self._jobs += jobs
        jobs = self.composer.completed(jobs, self.datasets, self._tell)
        memory = self.engine.memory(jobs_at_once) or _UNKNOWN_MEMORY
        trials = plan_trials(jobs, self.datasets, memory, here=self.engine.local, tell=self._tell)
        if self.original:
            self.original.check_data(trials)
        report = jobs[0].config.report
        if not self.searcher and report.needs_checking:
            _check_layout(trials)
        return trials

    def _tell(self, note: Note) -> None:
        if isinstance(note, MemberLeftOut):  # the report repeats this
            self._left_out.append(str(note))
        self.messages.tell(note)

    def announce(self, trials: Sequence["PlannedTrial"]) -> None:
        """Tells the user about the data, and about all that may be unexpected in the plan."""
        from .banner import describe_columns, describe_data
        from .remarks import remarks

        end_start_up()
        first = trials[0].job
        self.messages.say(describe_data(trials))
        if first.config.dry_run:
            for block in describe_columns(self.datasets):
                self.messages.say(block)
        for remark in remarks(trials, self.engine.local):
            self.messages.tell(remark)
        if first.names["dataset"] in ("files", "graph") and not first.config.ensemble:
            self.messages.say("For the best predictions on your own tables, add experiment=auto.")

    def announce_work(self, trials: Sequence["PlannedTrial"], jobs_at_once: int) -> None:
        """Tells the user which of a grid's trials are stored, and what the others need."""
        from ..study.planning import check_gpu_has_room, manifest_of
        from ..study.running import look_up
        from .banner import describe_memory, describe_time, describe_work
        from .reuse import notes_on_reuse

        is_dry_run = trials[0].config.dry_run
        reused, missing = look_up(trials, self.store)
        if not is_dry_run:
            check_gpu_has_room(missing)
        self.messages.say(describe_work(len(reused), len(missing)))
        if other_seeds := max(len(planned.other_seeds) for planned in trials):
            self.messages.say(f"Further trials follow: each split's winner gets {other_seeds} more of the seeds.")
        if missing:
            jobs_at_once = min(jobs_at_once, len({tuple(planned.job.overrides) for planned in missing}))
            self.messages.say(describe_memory(missing, self.engine, jobs_at_once))
            if is_dry_run:
                both_rounds = 1 + other_seeds / (trials[0].config.tune or 1)
                self.messages.say(describe_time(missing, self.datasets, self.engine, jobs_at_once, both_rounds))
        warnings = list(notes_on_reuse(reused, self.engine.local))
        if self.original:
            warnings += self.original.changes(manifest_of(trials).jobs)
        for warning in warnings:
            self.messages.warn(warning)

    def new_sweep(self, folder: Path, multirun: bool) -> "Sweep":
        """Claims the folder, and returns a sweep that has no trials yet and whose outcome is this command's."""
        from .sweep import Sweep

        self.engine.check()
        written_by_hydra = hydras_files(self.cfg, multirun=multirun, searching=bool(self.searcher))
        copied_files = map(glob.escape, copies(self.composer, self.cfg, self._jobs))
        inputs = input_files(self.composer, self._jobs, self.directory)
        configs = [job.config for job in self._jobs]
        self.folder_lock.enter_context(claiming(folder, configs, [*written_by_hydra, *copied_files], inputs))

        first = self._jobs[0]
        manifest = Manifest(
            command=self.typed,
            report=first.config.report,
            select_over=list(first.config.select_over),
            swept=[],
            jobs=[],
            config_flags=self.composer.command.config_flags(),
            rerun=recipe(self.composer, first, self.directory),
            left_out=self._left_out,
        )
        just_written = () if multirun else written_by_hydra
        sweep = Sweep(folder, manifest, just_written, self.datasets, self.store, self.engine, self.messages)
        self.outcome = sweep.outcome
        return sweep

    def run_rounds(
        self, sweep: "Sweep", trials: Sequence["PlannedTrial"], every_job: bool, at_once: int | None = None
    ) -> None:
        """Adds trials to the sweep, and runs them. With `tune`, it then does so for the winners' other seeds."""
        from ..study.planning import by_job
        from ..study.winners import other_seeds_of_winners

        sweep.add(trials, copies(self.composer, self.cfg, [alike[0].job for alike in by_job(trials)]))
        other_seeds = other_seeds_of_winners(trials, sweep.compute(trials, every_job, at_once))
        if other_seeds:
            sweep.add(other_seeds, copies={})
            sweep.compute(other_seeds, every_job, at_once)

    def run_alone(self, sweep: "Sweep", trials: Sequence["PlannedTrial"]) -> float | None:
        """Runs a single job as a sweep of one, and returns its validation score. Or it raises `JobFailed`."""

        def launch(task: "Task", overrides: Any) -> list[BaseException]:
            try:
                task(0, sweep.folder)
            except Exception as error:
                return [error]
            return []

        with self.holding_errors(), sweep.running(launch):
            self.run_rounds(sweep, trials, every_job=True)
        if self._held_error or self.outcome.problems:
            raise JobFailed(" ".join(self.outcome.problems) or str(self._held_error))
        return sweep.validation_score(trials)


def _check_layout(trials: Sequence["PlannedTrial"]) -> None:
    """Refuses a key or a row that the report's settings name now, if the finished results would not have it."""
    from ..report import arrange
    from ..study.planning import manifest_of
    from ..study.select.results import results_of

    config = trials[0].config
    report = config.report
    later_rows = {ENSEMBLE, *config.portfolios} if config.ensemble else set()
    named = {report.baseline, *report.rows, *(value for values in report.only.values() for value in values)}
    if not later_rows.isdisjoint(named):
        report = replace(report, baseline=None, rows=(), only={})
    arrange(results_of([manifest_of(trials)], [{}]), report)
