"""Takes one command from its composed jobs to an outcome. It serves a single job, a grid and a search alike."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig, OmegaConf

from ..errors import ConfigError, PairNormError
from ..plan.checks import check_sweep
from ..plan.job import Job
from ..plan.trial import ENSEMBLE
from ..study.store.claiming import claiming
from ..study.store.manifest import Manifest
from .composition import Composer
from .destination import hydras_files, input_files
from .messages import Messages
from .outcome import Outcome
from .process import end_start_up
from .rerun import Original, copies, recipe
from .workers import Engine

if TYPE_CHECKING:  # they import torch, which is worth its two seconds only once the config is valid
    from ..study.planning import JobPlan, Planner
    from .sweep import Sweep

MANY_JOBS = 50  # Hydra takes about ten seconds to compose so many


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
        self, composer: Composer, typed: str, data: Any, original: Original | None, messages: Messages
    ) -> None:
        self.composer = composer
        self.typed = typed
        self.data = data
        self.original = original
        self.messages = messages
        self.directory = original.directory if original else Path.cwd()
        self.searcher: str | None = None  # the `_target_` of the sweeper that proposes the jobs, unless they are a grid
        self.large_graph_overrides: list[tuple[str, list[str]]] = []  # for each job that got any, with its method
        self.engine = Engine()
        self.outcome = Outcome()
        self.folder_lock = ExitStack()  # it is closed once Hydra has been left
        self._jobs: list[Job] = []  # those that have been checked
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
    def planner(self) -> "Planner":
        from ..study.datasets import Datasets
        from ..study.planning import Planner

        return Planner(Datasets(self.data, self.directory), self.engine, self.messages)

    def check(self, overrides: Sequence[Sequence[str]], jobs_at_once: int | None = None) -> list["JobPlan"]:
        """Composes every job, and only then loads the data and plans. It raises for the first job that cannot run.

        Args:
            jobs_at_once: how many jobs the launcher will get in one call, if not just these.
        """
        if len(overrides) >= MANY_JOBS:
            self.messages.say(f"Checking {len(overrides)} jobs before the first one trains...")
        jobs = [self.composer.job(lines) for lines in overrides]
        check_sweep(jobs)
        plans = self.planner.plan_all([self._for_its_graph(job) for job in jobs], jobs_at_once)
        self._jobs += [plan.job for plan in plans]
        if self.original:
            self.original.check_data(self.planner.summaries)
        report = jobs[0].config.report
        if not self.searcher and (report.columns or report.baseline or report.x):
            self._check_layout(plans)
        return plans

    def _for_its_graph(self, job: Job) -> Job:
        """Returns the job with what `for_large_graphs` adds to it. Tables that get `for_relations` get nothing."""
        if job.for_large_graphs is None or self.composer.added_methods:
            return job
        method = job.names.get("method", "")
        nodes = len(self.planner.datasets.get(job.parts()[0].config).y)
        added = job.for_large_graphs.overrides_for(method, nodes, given=job.overrides)
        if not added:
            return job
        self.large_graph_overrides.append((method, added))
        try:
            return self.composer.job([*job.overrides, *added])
        except ConfigError as error:
            raise ConfigError(f"In for_large_graphs.overrides.{method}: {error}") from error

    def _check_layout(self, plans: Sequence["JobPlan"]) -> None:
        """Refuses a key or a row that the report's settings name now, if the finished results would not have it."""
        from ..report import arrange
        from ..study.planning import add_to_manifest
        from ..study.select.results import results_of

        config = plans[0].job.config
        manifest = self._manifest(plans[0].job)
        add_to_manifest(manifest, plans)
        report = config.report
        if config.ensemble and report.baseline in (ENSEMBLE, *config.portfolios):  # its row is added later
            report = replace(report, baseline=None)
        arrange(results_of([manifest], [{}]), report)

    def _manifest(self, first: Job) -> Manifest:
        return Manifest(
            command=self.typed,
            report=first.config.report,
            select_over=list(first.config.select_over),
            swept=self.composer.space.swept,
            jobs=[],
        )

    def announce(self, plans: Sequence["JobPlan"], work: str | None = None) -> None:
        """Tells the user about the data and the work ahead. `work` takes the place of the count of trials."""
        from .banner import describe_columns, describe_data, describe_large_graph, describe_work
        from .remarks import remarks
        from .reuse import notes_on_reuse

        end_start_up()
        first = plans[0].job
        self.messages.say(describe_data(self.planner.summaries))
        if first.config.dry_run and self.planner.layouts:
            self.messages.say(describe_columns(self.planner.layouts))
        if self.large_graph_overrides:
            self.messages.say(describe_large_graph(self.large_graph_overrides))
        self.messages.say(work or describe_work(plans, self.engine))
        warnings = list(remarks(plans, self.composer.space.swept, self.engine.local))
        if not self.searcher:  # a search knows only at its end which trials it has reused
            warnings += notes_on_reuse(plans, self.engine.local)
        if self.original and not self.searcher:
            warnings += self.original.changes(plans)
        for warning in warnings:
            self.messages.warn(warning)
        if first.names["dataset"] in ("files", "graph") and not first.config.ensemble:
            self.messages.say("For the best predictions on your own tables, add experiment=auto.")

    def new_sweep(self, first: Job, folder: Path, multirun: bool) -> "Sweep":
        """Claims the folder, and returns a sweep that has no jobs yet and whose outcome is this command's."""
        from .sweep import Sweep

        self.engine.check()
        written_by_hydra = hydras_files(self.cfg, multirun=multirun, searching=bool(self.searcher))
        copied_files = map(glob.escape, copies(self.composer, self.cfg, self._jobs))
        inputs = input_files(self.composer, self._jobs, self.directory)
        configs = [job.config for job in self._jobs]
        other_outputs = [*written_by_hydra, *copied_files]
        self.folder_lock.enter_context(claiming(folder, configs, other_outputs, inputs))

        manifest = self._manifest(first)
        manifest.rerun = recipe(self.composer, first, self.directory)
        manifest.left_out = self.planner.left_out
        manifest.searched = manifest.swept if self.searcher else []
        sweep = Sweep(manifest, self.planner, folder, just_written=() if multirun else written_by_hydra)
        self.outcome = sweep.outcome
        return sweep

    def add(self, sweep: "Sweep", plans: Sequence["JobPlan"]) -> None:
        """Adds jobs to the sweep, with copies of the user's files that they need."""
        sweep.add(plans, copies(self.composer, self.cfg, [plan.job for plan in plans]))

    def run_alone(self, sweep: "Sweep", plan: "JobPlan") -> float | None:
        """Runs a single job as a sweep of one, and returns its validation score. Or it raises `JobFailed`."""

        def launch(overrides: Any, number: int) -> list[BaseException]:
            try:
                sweep.dispatcher.queue.run(number, sweep.folder)
            except Exception as error:
                return [error]
            return []

        with self.holding_errors(), sweep.running(launch):
            self.add(sweep, [plan])
            sweep.compute([plan], every_job=True)
        if self._held_error or self.outcome.problems:
            raise JobFailed(" ".join(self.outcome.problems) or str(self._held_error))
        return sweep.validation_score(plan)
