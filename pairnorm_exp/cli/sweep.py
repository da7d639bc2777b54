"""Runs a whole sweep. It reuses what is stored, launches the rest, and writes the table whatever happens."""

import glob
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import PairNormError
from ..plan.config import Config
from ..plan.records import Record
from ..plan.trial import Ensemble, Trial
from ..report import write_report
from ..study.catalogue import Catalogue
from ..study.ensembles import fit_ensemble, plan_ensembles
from ..study.planning import JobPlan, Part, Planner, add_to_manifest, work_to_do
from ..study.select.cells import best_trial
from ..study.select.objective import chosen_validation_score
from ..study.select.results import Results, read_results
from ..study.store.assessment import write_assessment
from ..study.store.claiming import clear
from ..study.store.disk import write_whole
from ..study.store.entries import Store
from ..study.store.fits import Fits
from ..study.store.manifest import Manifest, PlannedJob, write_manifest
from ..study.store.outputs import MODEL_JSON, Outputs
from ..study.store.runfolder import LOG, MODEL, PREDICTIONS, Journal, Records
from ..tabular.chosen import Chosen
from ..tabular.refit import refitted
from ..train.machine import using_threads
from .assignment import Assignment, JobRun
from .heartbeat import Heartbeats
from .launching import Dispatcher, Launch
from .logger import TrialLogger
from .outcome import Outcome
from .progress import showing_progress


class Sweep:
    """Takes planned jobs in one batch or, from a search, in many. `add` and `compute` are called inside `running`.

    Args:
        folder: the run folder, which the caller has claimed.
        just_written: the files in it that are this run's own when the first job is added.
    """

    def __init__(self, manifest: Manifest, planner: Planner, folder: Path, just_written: Collection[str]) -> None:
        self.manifest = manifest
        self.datasets = planner.datasets
        self.engine = planner.engine
        self.messages = planner.messages
        self.folder = folder
        self.just_written = just_written
        self.dispatcher = Dispatcher(folder, self.datasets, self.engine, self.messages)
        self.plans: list[JobPlan] = []
        self.records = Records(folder)
        self.outcome = Outcome()
        self._logger: TrialLogger | None = None
        self._earlier_outputs: set[str] = set()  # an earlier run's model and predictions, while they are not replaced

    @contextmanager
    def running(self, launch: Launch) -> Iterator[None]:
        """Once a job has been added, whatever ends the block leads to a table, and is told in `outcome`."""
        self.launch = launch
        try:
            with self._noting_problems(), self.dispatcher.supervisor.watching():
                yield
                if self.plans and not self._count_unfinished():
                    self._conclude()
            with self._noting_problems():
                self.outcome.report = write_report([self.folder], self.folder)
                self._log_finished_trials()
            self._note_gaps()
            if self._earlier_outputs:
                names = ", ".join(sorted(self._earlier_outputs))
                self.messages.warn(f"Warning: in {self.folder}, these are still those of an earlier run: {names}.")
        finally:
            self.dispatcher.queue.clear()
            if self._logger:
                self._logger.close()

    def add(self, batch: Sequence[JobPlan], copies: Mapping[str, bytes]) -> None:
        """Writes the jobs and their stored trials to the run folder.

        Args:
            copies: the user's own files that the jobs need, by their path in the run folder.
        """
        stores = {plan.job.config.store for plan in batch if work_to_do([plan], {})}
        for store in filter(None, stores):
            Store(store).check_writable()
        if not self.plans:
            self._earlier_outputs = clear(self.folder, self.just_written)
            for store in filter(None, {plan.job.config.store for plan in batch}):
                Store(store).tidy()
            self.records = Records(self.folder)
            self._start_logger(batch[0].job.config)
        for name in sorted(copies.keys() - set(self.manifest.copies)):
            Outputs(self.folder).claim([glob.escape(name)])  # a search may bring files that were not known at its start
            write_whole(self.folder / name, copies[name])
            self.manifest.copies.append(name)
        add_to_manifest(self.manifest, batch)
        write_manifest(self.folder, self.manifest)
        Journal(self.folder).append(*(record for plan in batch for record in plan.stored.values()))
        self.plans += batch
        self.records.refresh()

    def _start_logger(self, config: Config) -> None:
        if config.logger:
            self._logger = TrialLogger(config.logger, self.folder, self.messages)
            self.dispatcher.queue.after_job = self._log_finished_trials

    def _log_finished_trials(self) -> None:
        if self._logger:
            self._logger.catch_up(self.manifest.jobs)

    def compute(self, batch: Sequence[JobPlan], every_job: bool, at_once: int | None = None) -> None:
        """Launches those of the jobs that have something to train.

        Args:
            every_job: whether a callback listens to each job's events. Then even a job with nothing to train is
                launched, and no job trains the trials of a later one.
            at_once: the most jobs that the launcher gets in one call.
        """
        work = work_to_do(batch, self.records)
        jobs = list(batch) if every_job else [plan for plan, _ in work]
        awaited = {key: trial for _, trials in work for key, trial in trials.items()}
        self.dispatcher.queue.may_train_ahead = not every_job
        size = at_once or max(len(jobs), 1)
        heartbeats = Heartbeats(self.dispatcher.queue.folder)
        with showing_progress(self.records, heartbeats, awaited, self.messages, in_lines=not self.manifest.searched):
            for first in range(0, len(jobs), size):
                chunk = jobs[first : first + size]
                assignments = [self._assignment(plan, jobs_at_once=len(chunk)) for plan in chunk]
                self.outcome.problems += self.dispatcher.run(self.launch, assignments)
                self._log_finished_trials()

    def validation_score(self, plan: JobPlan) -> float | None:
        """Returns the validation score of what a finished job chose, or None if it has no complete candidate."""
        return chosen_validation_score([trial for part in plan.parts for trial in part.trials], self.records)

    def _assignment(self, plan: JobPlan, jobs_at_once: int) -> Assignment:
        config = plan.job.config
        keeps_fits = config.ensemble or (config.keeps_model and self._has_one_trial())
        return Assignment(
            parts=plan.parts,
            folder=self.folder,
            heartbeats=self.dispatcher.queue.folder,
            threads=self.engine.threads(jobs_at_once),
            memory=self.engine.memory(jobs_at_once),
            fits=self._folder_for_fits(config) if keeps_fits else None,
        )

    def _has_one_trial(self) -> bool:
        """Says whether it is known before training which trial will be chosen."""
        return not self.manifest.searched and len({key for plan in self.plans for key in plan.trials}) == 1

    def _folder_for_fits(self, config: Config) -> Path:
        """Returns the store or, without one, a folder that lasts as long as the sweep."""
        return config.store or self.dispatcher.queue.folder

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (PairNormError, KeyboardInterrupt) as error:
            if not self.plans:
                raise
            self.outcome.incomplete = True
            if isinstance(error, KeyboardInterrupt):
                self.outcome.interrupted = True
                self.outcome.problems.append("Interrupted.")
            else:
                self.outcome.problems.append(str(error))

    def _count_unfinished(self) -> int:
        self.records.refresh()
        return len({key for plan in self.plans for key in plan.trials} - self.records.keys())

    def _note_gaps(self) -> None:
        """Tells the outcome of the trials that failed or never ended."""
        unfinished = self._count_unfinished()
        failed = sum(record.status != "ok" for record in self.records.values())
        if failed:
            self.outcome.problems.append(f"{failed} trials failed. Their errors are in {LOG} under {self.folder}.")
        if unfinished:
            has_store = self.plans[0].job.config.store is not None
            resume = "To resume, run the same command" if has_store else "With store=null nothing is kept; run"
            self.outcome.incomplete = True
            self.outcome.problems.append(
                f"{unfinished} trials are unfinished, so the table is partial. {resume}:\n  {self.manifest.command}"
            )

    def _conclude(self) -> None:
        """After the last job, this adds the ensembles, and writes what is made of the chosen model."""
        config = self.plans[0].job.config
        if not (config.ensemble or config.keeps_model):
            return
        catalogue = Catalogue(self.plans)
        fits = Fits(self._folder_for_fits(config))
        if config.ensemble:
            self._add_ensembles(catalogue, fits, config)
        results = read_results([self.folder])
        key = best_trial(results.cells)
        if key is None and config.keeps_model:
            kept = " The earlier run's model is still in place." if MODEL in self._earlier_outputs else ""
            raise PairNormError(f"No model: no candidate finished with every seed.{kept}")
        if key is None or len({trial.task for trial in catalogue.trials.values()}) > 1:
            return

        trial = catalogue.find(key)
        part = catalogue.part_of(trial)
        if isinstance(trial, Trial) and fits.get(key) is None:
            self._retrain(trial, part)
        dataset = self.datasets.get(part.job.config)
        with using_threads(config.threads):
            chosen = Chosen(trial=trial, catalogue=catalogue, fits=fits, dataset=dataset, messages=self.messages)
            self._write_chosen(chosen, results, config)

    def _write_chosen(self, chosen: Chosen, results: Results, config: Config) -> None:
        assessment = chosen.assessment(results, self.records, explain=config.explain)
        write_assessment(self.folder, assessment)
        if config.writes_predictions:
            chosen.warn_unless_as_recorded(self.records[chosen.trial.key])
        delivery = chosen.delivery
        if config.keeps_model and chosen.obstacle:
            self.messages.warn(f"No model is saved{' or refitted' if config.refit else ''}: {chosen.obstacle}.")
        elif config.keeps_model:
            if config.refit:
                self.messages.say("Training the chosen model again, on all labelled nodes.")
                delivery = refitted(delivery, chosen.catalogue, self.records)
                write_assessment(self.folder, replace(assessment, refit_nodes=len(delivery.split.train)))
            Outputs(self.folder).claim([MODEL_JSON])  # another file may have appeared while the trials trained
            delivery.write_model(self.folder)
            self._earlier_outputs.discard(MODEL)
            self._remove_earlier_predictions()
        if config.writes_predictions:
            Outputs(self.folder).claim(PREDICTIONS)
            delivery.write_predictions(self.folder, config.explain and not chosen.obstacle, self.messages)
            self._earlier_outputs -= set(PREDICTIONS)
            self.outcome.predictions = self.folder / PREDICTIONS[0]

    def _remove_earlier_predictions(self) -> None:
        """Removes the predictions of a model that has been replaced, unless new ones are about to replace them."""
        if self.plans[0].job.config.writes_predictions:
            return
        outputs = Outputs(self.folder)
        outputs.remove(outputs.ours(PREDICTIONS))
        self._earlier_outputs -= set(PREDICTIONS)

    def _add_ensembles(self, catalogue: Catalogue, fits: Fits, config: Config) -> None:
        cells = read_results([self.folder]).cells
        chosen = [catalogue.trials[key] for cell in cells for key in cell.chosen.key]
        names = {trial: catalogue.name_of(trial) for trial in chosen}
        for ensembles in plan_ensembles(names, config.portfolios):
            part = catalogue.part_of(ensembles[0])
            Journal(self.folder).append(*(self._ensemble_record(ensemble, part, fits) for ensemble in ensembles))
            member_names = [names[member] for member in ensembles[0].members]
            self.manifest.jobs.append(
                PlannedJob.of_ensembles(
                    ensembles, member_names, job=part.job, data=part.data, swept=self.manifest.swept
                )
            )
            write_manifest(self.folder, self.manifest)
            catalogue.ensembles |= {ensemble.key: ensemble for ensemble in ensembles}
        self.records.refresh()

    def _ensemble_record(self, ensemble: Ensemble, part: Part, fits: Fits) -> Record:
        """Returns an ensemble's record from the store, or else fits the ensemble and stores it."""
        config = part.job.config
        store = Store(config.store) if config.store else None
        record = store.get(ensemble.key) if store else None
        if record is None or not record.has_metrics_of(config) or fits.get(ensemble.key) is None:
            record = fit_ensemble(ensemble, self.datasets.get(config), fits, self.records)
            if store:
                store.put(ensemble, record)
        return record

    def _retrain(self, trial: Trial, part: Part) -> None:
        """Trains the chosen trial again, since a sweep of several keeps weights only for an ensemble's members.

        It runs where it first ran, and on as many of torch's threads, so that it rounds alike.
        """
        self.messages.say(f"Training the chosen trial once more, for its weights: {trial}")
        environment = self.records[trial.key].environment
        threads = environment.threads if environment and not part.expected.threadsafe else part.job.config.threads
        config = replace(part.job.config, measure=False, diagnose=False, threads=threads)
        alone = replace(part, job=replace(part.job, config=config), trials=[trial])
        assignment = Assignment(
            parts=[alone],
            folder=self.folder,
            heartbeats=self.dispatcher.queue.folder,
            memory=self.engine.memory(jobs=1),
            fits=self._folder_for_fits(config),
        )
        if self.engine.local:
            JobRun(assignment).run(self.datasets, self.folder / LOG)
        else:
            self.outcome.problems += self.dispatcher.run(self.launch, [assignment])
