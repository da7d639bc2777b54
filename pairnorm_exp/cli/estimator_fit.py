"""Fits an estimator's model. Hydra only composes its members, and nothing is written unless it has a store."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import MemberFailed, Note, PairNormError, PairNormWarning
from ..plan.checks import check_sweep
from ..plan.job import Job
from ..plan.records import Record
from ..report.assessment import assessment_lines
from ..study.datasets import Datasets
from ..study.events import Event, TrialEnded
from ..study.planning import PlannedTrial, failures_among, plan_trials
from ..study.running import look_up
from ..study.store.trials import open_store
from ..tabular.fitting import ChosenModel, NoModel, fit_model
from ..tabular.reading.given import GivenTables
from .arguments import parse_command
from .banner import describe_data, describe_work
from .composition import Composer
from .estimator_overrides import all_overrides, dataset_values
from .isolation import own_hydra
from .logger import TrialLogger, check_logger
from .remarks import remarks


def fit_tables(tables: GivenTables, parameters: Mapping[str, Any], task: str, notes: list[Note]) -> ChosenModel:
    """Returns the model for these tables, or raises if there is none that can score new rows.

    Args:
        parameters: the estimator's, with the names that the ids and the labels have in the tables.
        notes: gets all that the user may be told.
    """
    datasets = Datasets(tables)
    jobs = _jobs(tables, parameters, task, datasets, notes)
    trials = plan_trials(jobs, datasets, tell=notes.append)
    config = trials[0].config
    folder = config.store or parameters["store"]
    store = open_store(Path(folder).expanduser().absolute() if folder else None, notes.append)
    reused, missing = look_up(trials, store)
    notes += [describe_data(trials, with_notes=False), *datasets.get(config).notes, *remarks(trials, local=True)]
    notes.append(describe_work(len(reused), len(missing)))
    records: dict[str, Record] = {}

    def on_event(event: Event) -> None:
        if isinstance(event, TrialEnded):
            records[event.record.key] = event.record
        elif isinstance(event, str | PairNormWarning):
            notes.append(event)

    try:
        chosen = fit_model(trials, datasets, store, on_event=on_event)
    except NoModel as error:
        raise PairNormError("\n".join(map(str, [error, *_failures(trials, records)]))) from None
    assert chosen, "the trials are of one task"
    if chosen.obstacle:
        raise PairNormError(f"No model is saved: {chosen.obstacle}.")
    notes += [*_failures(trials, records), *assessment_lines(chosen.assessment)]
    if config.logger:
        logger = TrialLogger(config.logger, Path.cwd(), notes.append)
        logger.catch_up(chosen.results.manifests[0].jobs, chosen.records)
        logger.close()
    return chosen


def _jobs(
    tables: GivenTables, parameters: Mapping[str, Any], task: str, datasets: Datasets, notes: list[Note]
) -> list[Job]:
    """Returns a checked job for each member."""
    command = parse_command(all_overrides(parameters))
    with own_hydra(command, notes.append) as loader:
        composer = Composer(loader, command, "files", dataset_values(parameters, task, tables))
        jobs = [composer.job(lines) for lines in composer.space.grid()]
        check_sweep(jobs)
        if jobs[0].config.logger:
            check_logger(jobs[0].config.logger)
        return composer.completed(jobs, datasets, notes.append)


def _failures(trials: Sequence[PlannedTrial], records: Mapping[str, Record]) -> list[MemberFailed]:
    """Returns a warning for each member of which a trial has failed, with the first error."""
    warnings = []
    for name in dict.fromkeys(planned.name for planned in trials):
        own = [planned for planned in trials if planned.name == name]
        errors = [record.error for record in failures_among(own, records)]
        if errors:
            warnings.append(MemberFailed(f"{name} failed in {len(errors)} of {len(own)} trials: {errors[0]}"))
    return warnings
