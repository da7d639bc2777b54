"""`run_trials` is the way into the runner. It trains the trials that the store lacks, and stores each as it ends."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing

from ..kernels.allowance import allowing
from ..plan import numerics
from ..plan.records import Record
from .datasets import Datasets
from .events import EpochEnded, Listener, TrialEnded, ignore
from .interrupts import remembering_signals
from .planning import PlannedTrial
from .store.fits import StoredFit
from .store.trials import Store
from .training import train

# An executor gets trials trained and stored somewhere else, as by a launcher's workers, and returns their records.
Executor = Callable[[Sequence[PlannedTrial]], Mapping[str, Record]]


def run_trials(
    trials: Sequence[PlannedTrial],
    datasets: Datasets,
    store: Store | None = None,
    executor: Executor | None = None,
    on_event: Listener = ignore,
) -> dict[str, Record]:
    """Returns the trials' records by key. A failed trial has a record too, and does not stop the others.

    Args:
        store: where finished trials are looked for, and kept.
        executor: gets the trials that the store lacks. Without one, they train in this process.
        on_event: is told of each trial that is reused, and of each epoch and trial that ends in this process.
    """
    store = store or Store()
    reused, missing = look_up(trials, store)
    for ended in reused:
        on_event(ended)
    records = {ended.record.key: ended.record for ended in reused}
    if executor is None:
        return records | _train_here(missing, datasets, store, on_event)

    trained = executor(missing)
    for planned in missing:
        if planned.key in trained:  # a job on a cluster may have run out of time
            records[planned.key] = trained[planned.key]
            if records[planned.key].result is None:  # the workers have stored the others
                store.put(planned.trial, records[planned.key])
    return records


def look_up(trials: Sequence[PlannedTrial], store: Store) -> tuple[list[TrialEnded], list[PlannedTrial]]:
    """Returns the trials that the store answers for, and those that have to be trained. Each key comes only once.

    While a sweep lasts, its store remembers failures too, so that no trial fails twice.
    """
    by_key: dict[str, PlannedTrial] = {}
    for planned in sorted(trials, key=lambda planned: not planned.config.measure):  # measures serve the others too
        by_key.setdefault(planned.key, planned)
    reused = []
    missing = []
    for planned in by_key.values():
        record = store.get(planned.key)
        if record and (record.result is None or _is_enough(record, planned, store)):
            reused.append(TrialEnded(planned, record.for_run(planned.config), is_reused=True))
        else:
            missing.append(planned)
    return reused, missing


def _is_enough(record: Record, planned: PlannedTrial, store: Store) -> bool:
    return record.answers(planned.config) and (not planned.keeps_fit or store.get_fit(planned.key) is not None)


def _train_here(
    trials: Sequence[PlannedTrial], datasets: Datasets, store: Store, on_event: Listener
) -> dict[str, Record]:
    def on_epoch(key: str, epoch: int, epochs: int) -> None:
        on_event(EpochEnded(key, epoch, epochs))

    records = {}
    numerics.check_imported_code()
    outcomes = train(trials, datasets)
    with remembering_signals() as raise_if_signalled, allowing(on_epoch=on_epoch), closing(outcomes):
        for ended, fit in outcomes:
            if ended.record.result is None:
                raise_if_signalled()  # a signal may have caused this failure, which is then no failure
            numerics.check_imported_code()
            record = _keep(ended, fit, store)
            records[record.key] = record
            on_event(ended._replace(record=record))
    return records


def _keep(ended: TrialEnded, fit: StoredFit | None, store: Store) -> Record:
    """Stores a trial, and returns the record that counts. If only its fit was missing, that is the earlier record."""
    planned = ended.planned
    if fit:
        store.put_fit(planned.key, fit)
    earlier = store.get(planned.key)
    if ended.record.result and earlier and earlier.answers(planned.config):
        return earlier.for_run(planned.config)
    store.put(planned.trial, ended.record.completed_by(earlier))
    return ended.record
