"""`fit_model` makes a model of tables. It trains the candidates, and readies the one that validation chooses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..errors import PairNormError
from ..plan.records import Record
from ..plan.trial import Ensemble, Trial
from ..study.datasets import Datasets
from ..study.ensembles import fit_ensembles, fitted_ensemble, plan_ensembles
from ..study.events import Listener, ignore
from ..study.planning import PlannedTrial, manifest_of
from ..study.running import Executor, run_trials
from ..study.select.cells import best_trial
from ..study.select.results import Results, results_of
from ..study.store.assessment import Assessment
from ..study.store.trials import Store
from ..study.winners import other_seeds_of_winners
from ..train.machine import using_threads
from .chosen import Chosen
from .delivery import Delivery
from .reading.dataset import TableDataset
from .refit import refitted


class NoModel(PairNormError):
    """A sweep that was to give a model, and in which no candidate has finished."""


@dataclass(frozen=True)
class ChosenModel:
    """The model that validation chose, with all that is known of it."""

    delivery: Delivery  # the model itself, and its predictions for the dataset
    assessment: Assessment
    obstacle: str | None  # a clause that says why the model cannot score another graph
    results: Results  # of all the candidates
    records: Mapping[str, Record]


def fit_model(
    trials: Sequence[PlannedTrial],
    datasets: Datasets,
    store: Store | None = None,
    executor: Executor | None = None,
    on_event: Listener = ignore,
) -> ChosenModel | None:
    """Runs the trials, fits any ensembles, and returns the best of them all. The arguments are those of `run_trials`.

    Trials of several tasks get their ensembles too, but no one model is the best for them, so the result is None.
    """
    store = store or Store()
    config = trials[0].config
    records = run_trials(trials, datasets, store, executor, on_event)
    if other_seeds := other_seeds_of_winners(trials, records):
        records |= run_trials(other_seeds, datasets, store, executor, on_event)
        trials = [*trials, *other_seeds]
    by_key = {planned.key: planned for planned in trials}
    manifest = manifest_of(trials)
    results = results_of([manifest], [records])

    ensembles: list[Ensemble] = []
    if config.ensemble:
        for of_task in plan_ensembles(results.cells, by_key):
            fitted = fit_ensembles(of_task, by_key, datasets, store)
            on_event(fitted)
            ensembles += of_task
            manifest.jobs.append(fitted.job)
            records |= {record.key: record for record in fitted.records}
        results = results_of([manifest], [records])

    key = best_trial(results.cells)
    if key is None and config.keeps_model:
        raise NoModel("No model: no candidate finished with every seed.")
    if key is None or len({planned.trial.task for planned in trials}) > 1:
        return None
    if key in by_key and store.get_fit(key) is None:
        _train_again(by_key[key], records[key], datasets, store, executor, on_event)

    with using_threads(config.threads):
        chosen = _validated(key, by_key, ensembles, datasets, store)
        assessment = chosen.assessment(results, records, explain=config.explain)
        if config.writes_predictions:
            chosen.warn_unless_as_recorded(records[key], on_event)
        delivery = chosen.delivery()
        if config.refit and not chosen.obstacle:
            on_event("Training the chosen model again, on all labelled nodes.")
            delivery = refitted(delivery, by_key, records)
            assessment = replace(assessment, refit_nodes=len(delivery.split.train))
    return ChosenModel(delivery, assessment, chosen.obstacle, results, records)


def _train_again(
    planned: PlannedTrial,
    record: Record,
    datasets: Datasets,
    store: Store,
    executor: Executor | None,
    on_event: Listener,
) -> None:
    """Trains the chosen trial for its weights, since a sweep of several keeps them only for an ensemble's members.

    It runs on as many of torch's threads as it first did, so that it rounds alike.
    """
    on_event(f"Training the chosen trial once more, for its weights: {planned.trial}")
    threads = planned.config.threads
    if record.environment and not planned.expected.threadsafe:
        threads = record.environment.threads
    config = replace(planned.config, measure=False, diagnose=False, threads=threads)
    again = replace(planned, job=replace(planned.job, config=config), keeps_fit=True)
    for ended in run_trials([again], datasets, store, executor, on_event).values():
        if ended.error:
            raise NoModel(f"No model: {planned.trial} failed when it was trained again, with {ended.error}.")


def _validated(
    key: str, trials: Mapping[str, PlannedTrial], ensembles: Sequence[Ensemble], datasets: Datasets, store: Store
) -> Chosen:
    """Validates the trial or the ensemble that has this key."""
    ensemble = next((ensemble for ensemble in reversed(ensembles) if ensemble.key == key), None)
    planned = trials[ensemble.members[0].key if ensemble else key]
    return Chosen(
        name=ensemble.name if ensemble else planned.name,
        fitted=fitted_ensemble(ensemble, store) if ensemble else store.fitted_method(planned.trial),
        planned=planned,
        rivals=[store.fitted_method(rival) for rival in _rivals_of(planned.trial, ensembles)],
        trials=trials,
        dataset=TableDataset.of(datasets.get(planned.config).of_fold(planned.trial.repeat.fold)),
    )


def _rivals_of(trial: Trial, ensembles: Sequence[Ensemble]) -> list[Trial]:
    """Returns the members of the ensembles that have the same task, repeat and data as this trial."""
    rivals = {
        member.key: member
        for ensemble in ensembles
        for member in ensemble.members
        if (member.task, member.repeat, member.data) == (trial.task, trial.repeat, trial.data)
    }
    return list(rivals.values())
