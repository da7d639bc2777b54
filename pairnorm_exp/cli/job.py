"""What happens inside one of Hydra's jobs: its trials are run, and written to the run folder's journal and its log."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..errors import PairNormError
from ..study.datasets import Datasets
from ..study.events import EpochEnded, Event, TrialEnded
from ..study.planning import PlannedTrial, failures_among
from ..study.running import run_trials
from ..study.select.objective import chosen_validation_score
from ..study.store.disk import writing_to
from ..study.store.runfolder import LOG, Journal
from ..study.store.trials import Store
from ..study.training import threads_of
from .heartbeat import Heartbeats


class TrialsFailed(PairNormError):
    """Ends a job in which some trials failed, after the others have finished."""


class JobRunner:
    """Runs jobs in this process, which is the command's own or a worker."""

    def __init__(self, datasets: Datasets, store: Store, journal: Journal, heartbeats: Heartbeats) -> None:
        self.datasets = datasets
        self.store = store
        self.journal = journal
        self.heartbeats = heartbeats
        # A job's trials may be trained before Hydra has made its folder, so its lines wait here, by its overrides.
        self._unwritten: dict[tuple[str, ...], list[str]] = defaultdict(list)

    def run(self, trials: Sequence[PlannedTrial], folder: Path, company: Sequence[PlannedTrial] = ()) -> float | None:
        """Returns the validation score of what the job chose, or raises if one of its trials failed.

        Args:
            company: trials of later jobs, which may be trained beside these.
        """
        job = tuple(trials[0].job.overrides)

        def on_event(event: Event) -> None:
            self._record(event)
            if isinstance(event, TrialEnded):
                self._write_log(folder, [job])

        self._unwritten[job].insert(0, _stamped(f"{len(trials)} trials; threads: {threads_of(trials[0])}"))
        self._write_log(folder, [job])
        try:
            records = run_trials([*trials, *company], self.datasets, self.store, on_event=on_event)
        except BaseException:
            self._write_log(folder, list(self._unwritten))  # the later jobs' turn will not come
            raise

        own = {planned.key: records[planned.key] for planned in trials}
        errors = [record.error for record in failures_among(trials, own)]
        if errors:
            raise TrialsFailed(f"{len(errors)} of {len(own)} trials failed, the first with {errors[0]}")
        return chosen_validation_score([planned.trial for planned in trials], own)

    def _record(self, event: Event) -> None:
        if isinstance(event, EpochEnded):
            self.heartbeats.beat(*event)
        elif isinstance(event, TrialEnded):
            self.heartbeats.end(event.record.key)
            self.journal.append(event.record)
            if not event.is_reused:
                self._unwritten[tuple(event.planned.job.overrides)].append(_stamped(_log_line(event)))

    def _write_log(self, folder: Path, jobs: Sequence[tuple[str, ...]]) -> None:
        text = "".join(line for job in jobs for line in self._unwritten.pop(job, []))
        if text:
            with writing_to(folder / LOG), (folder / LOG).open("a", encoding="utf-8") as file:
                file.write(text)


def _log_line(ended: TrialEnded) -> str:
    planned, result = ended.planned, ended.record.result
    if result is None:
        return f"failed: {planned}\n{ended.traceback}"
    column = planned.config.select_by
    return f"ok: {planned} {column}={result.scores[column]:.4f}"


def _stamped(line: str) -> str:
    return f"[{time.strftime('%Y-%m-%d %H:%M:%S')}] {line}\n"
