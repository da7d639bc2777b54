"""One command's way from composed jobs to an outcome, for a single job, a grid and a search alike."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig, OmegaConf

from ..errors import ConfigError, PairNormError
from ..plan.job import Job, check_sweep
from ..plan.trial import ENSEMBLE
from ..runner.outcome import Outcome
from ..runner.workers import Engine
from ..store.manifest import Manifest
from .composition import Composer
from .process import started
from .rerun import Original, copies, recipe

if TYPE_CHECKING:  # they import torch, which is worth its two seconds only once the config is valid
    from ..runner.planning import Planned, Planner
    from ..runner.sweep import Sweep

MANY_JOBS = 50  # Hydra takes about ten seconds to compose so many


class Invocation:
    def __init__(
        self, composer: Composer, typed: str, data: Any, original: Original | None, searcher: str | None
    ) -> None:
        """searcher: the `_target_` of the sweeper that proposes the jobs, unless they are a grid."""
        self.composer, self.typed, self.data, self.original, self.searcher = composer, typed, data, original, searcher
        self.directory = original.directory if original else Path.cwd()
        self.engine, self.outcome = Engine(), Outcome()
        self.error: BaseException | None = None

    def entering(self, hydra_main: Callable[[], None]) -> None:
        """The sweeper and the task keep what they would raise, so that Hydra gets to its callbacks' last events."""
        with suppress(_JobFailed):
            hydra_main()
        if self.error:
            raise self.error

    def configure(self, cfg: DictConfig, folder: str) -> Path:
        launcher: Any = OmegaConf.to_container(cfg.hydra.launcher, resolve=True)
        self.engine, self.cfg, path = Engine.of(launcher), cfg, Path(str(folder)).absolute()
        if "${" in str(path):
            raise ConfigError(f"Hydra would read the ${{ in {path} as an interpolation. Set hydra.run.dir=/ELSEWHERE.")
        if self.original and path.resolve() == self.original.folder:
            raise ConfigError(f"--rerun would overwrite {path}. Choose another hydra.run.dir.")
        return path

    @cached_property
    def planner(self) -> "Planner":
        from ..runner.datasets import Datasets
        from ..runner.planning import Planner

        return Planner(Datasets(self.data, self.directory), self.engine.local)

    def check(self, overrides: Sequence[Sequence[str]]) -> list["Planned"]:
        """Composes every job, and only then loads the data and plans. Raises for the first that cannot run."""
        if len(overrides) >= MANY_JOBS:
            print(f"Checking {len(overrides)} jobs before the first one trains...", flush=True)
        jobs = [self.composer.job(lines) for lines in overrides]
        check_sweep(jobs)
        planned = self.planner.plan_all(jobs)
        if self.original:
            self.original.check_data(self.planner.summaries)
        if not self.searcher and (jobs[0].config.report.columns or jobs[0].config.report.baseline):
            self._check_layout(planned)
        return planned

    def _check_layout(self, planned: Sequence["Planned"]) -> None:
        from ..report import arrange
        from ..runner.planning import enter
        from ..select.results import results_of

        config, manifest = planned[0].job.config, self._manifest(planned[0].job)
        enter(manifest, planned)
        later = config.ensemble and config.report.baseline in (ENSEMBLE, *config.portfolios)
        arrange(results_of([manifest], [{}]), replace(config.report, baseline=None) if later else config.report)

    def _manifest(self, first: Job) -> Manifest:
        return Manifest(self.typed, first.config.report, list(first.config.select_over), self.composer.space.swept, [])

    def announce(self, planned: Sequence["Planned"], work: str | None = None) -> None:
        from ..runner.banner import describe_columns, describe_data, describe_work
        from ..runner.progress import warn
        from ..runner.remarks import remarks

        started()
        print(describe_data(self.planner.summaries), flush=True)
        if planned[0].job.config.dry_run:
            print(describe_columns(self.planner.layouts), end="")
        print(work or describe_work(planned, self.engine), flush=True)
        changes = self.original.changes(planned) if self.original and not self.searcher else ()
        for line in (*remarks(planned, self.composer.space.swept, self.engine.local), *changes):
            warn(line)
        if planned[0].job.names["dataset"] in ("files", "graph") and not planned[0].job.config.ensemble:
            print("For the best predictions on your own tables, add experiment=auto.", flush=True)

    def new_sweep(self, first: Job, folder: Path, multirun: bool) -> "Sweep":
        from ..runner.sweep import Sweep

        manifest = self._manifest(first)
        manifest.rerun = recipe(self.composer, first, self.directory)
        manifest.searched = manifest.swept if self.searcher else []
        sweep = Sweep(manifest, self.planner, self.engine, folder, multirun)
        self.outcome = sweep.outcome
        return sweep

    def add(self, sweep: "Sweep", planned: Sequence["Planned"]) -> None:
        sweep.add(planned, copies(self.composer, self.cfg, [one.job for one in planned]))

    def prepare_alone(self, cfg: DictConfig) -> bool:
        """Whether there is anything to run."""
        self.configure(cfg, cfg.hydra.run.dir)
        [self.alone] = self.check([self.composer.space.first])
        self.announce([self.alone])
        return not self.alone.job.config.dry_run

    def run_alone(self, folder: Path) -> float | None:
        sweep = self.new_sweep(self.alone.job, folder, multirun=False)

        def launch(_: Any, number: int) -> list[BaseException]:
            try:
                sweep.queue.work(number, folder)
            except Exception as error:
                return [error]
            return []

        try:
            with sweep.running(launch):
                self.add(sweep, [self.alone])
                sweep.compute([self.alone], every_job=True)
        except (PairNormError, KeyboardInterrupt) as error:
            self.error = error
        if self.error or self.outcome.problems:
            raise _JobFailed(" ".join(self.outcome.problems) or str(self.error))
        return sweep.assignment(self.alone).validation_score(sweep.records)


class _JobFailed(PairNormError):
    """Gives Hydra a single job's true status."""
