"""Shows a sweep's progress. It watches the run folder's journals, so it works wherever the jobs run."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean

from tqdm import tqdm

from ..study.planning import PlannedTrial
from ..study.store.runfolder import Records
from .heartbeat import Beat, Heartbeats
from .messages import Messages

_POLL = 0.2  # seconds
_LINE_EVERY = 10.0  # seconds
_LINE_OF_EPOCHS_EVERY = 30.0  # seconds, while no trial ends
_MOST_BEATS_SHOWN = 3


def duration(seconds: float) -> str:
    """Writes a time in a fitting unit."""
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


@contextmanager
def showing_progress(
    records: Records, heartbeats: Heartbeats, awaited: Sequence[PlannedTrial], messages: Messages
) -> Iterator[None]:
    """Shows a bar while the block trains the awaited trials, and tells of those that fail."""
    stop = threading.Event()
    watcher = threading.Thread(target=_Progress(records, heartbeats, awaited, messages).watch, args=(stop,))
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


_Kind = tuple[str, str, int]  # a trial's dataset, model and depth


def _kind_of(planned: PlannedTrial) -> _Kind:
    return planned.job.names["dataset"], planned.trial.method.model.name, planned.trial.method.depth


class _Progress:
    def __init__(
        self, records: Records, heartbeats: Heartbeats, awaited: Sequence[PlannedTrial], messages: Messages
    ) -> None:
        self.records = records
        self.heartbeats = heartbeats
        self.messages = messages
        self.total = len(awaited)
        self.in_lines = not any(planned.job.searched for planned in awaited)  # a search has a line for each job
        self.waiting = {planned.key: planned for planned in awaited}
        self.waiting_by_kind = Counter(map(_kind_of, awaited))
        self.seconds_by_kind: dict[_Kind, list[float]] = defaultdict(list)  # of the trials that have finished
        self.beats: dict[str, Beat] = {}  # of the trials that have been running for a while
        self.began = time.monotonic()

    def watch(self, stop: threading.Event) -> None:
        layout = "{percentage:3.0f}%|{bar}| {desc}"
        last_printed = self.began
        with tqdm(total=1, bar_format=layout, file=self.messages.err, disable=None, leave=False) as bar:
            is_last_look = False
            while not is_last_look:
                is_last_look = stop.wait(_POLL)
                has_news = self._read_news()
                self.beats = {key: beat for key, beat in self.heartbeats.read().items() if key in self.waiting}
                if self.total and (has_news or self.beats or len(self.waiting) == self.total):
                    bar.n = self._share_done()
                    bar.set_description_str(self._line())

                silence = time.monotonic() - last_printed
                if has_news:
                    is_due = not self.waiting or silence > _LINE_EVERY
                else:
                    is_due = bool(self.beats) and silence > _LINE_OF_EPOCHS_EVERY
                if self.in_lines and bar.disable and is_due:
                    self.messages.warn(self._line())
                    last_printed = time.monotonic()

    def _read_news(self) -> bool:
        """Counts the trials that have ended since the last look, and says whether there were any."""
        ended = [record for record in self.records.refresh() if record.key in self.waiting]
        for record in ended:
            planned = self.waiting.pop(record.key)
            self.waiting_by_kind[_kind_of(planned)] -= 1
            if record.result:
                self.seconds_by_kind[_kind_of(planned)].append(record.result.seconds)
            elif not (planned.chooses and record.has_diverged):
                self.messages.warn(f"Trial failed: dataset={planned.job.names['dataset']} {planned}: {record.error}")
        return bool(ended)

    def _share_done(self) -> float:
        """Returns the share of the work that is done, judged by the seconds of the trials so far."""
        seconds = {kind: self._likely_seconds(kind) for kind in self.waiting_by_kind}
        finished = sum(map(sum, self.seconds_by_kind.values()))
        running = sum(
            seconds[_kind_of(self.waiting[key])] * beat.epoch / beat.epochs for key, beat in self.beats.items()
        )
        waiting = sum(seconds[kind] * count for kind, count in self.waiting_by_kind.items())
        return (finished + running) / (finished + waiting) if waiting else 1.0

    def _likely_seconds(self, kind: _Kind) -> float:
        """Returns the mean seconds of the finished trials that are most like this kind."""
        for shared in (3, 2, 1, 0):
            means = [
                fmean(seconds) for other, seconds in self.seconds_by_kind.items() if other[:shared] == kind[:shared]
            ]
            if means:
                return fmean(means)
        return 1.0

    def _line(self) -> str:
        elapsed = time.monotonic() - self.began
        line = f"{self.total - len(self.waiting)}/{self.total} trials in {duration(elapsed)}"
        share_done = self._share_done()
        if not 0 < share_done < 1:
            return line
        time_left = duration(elapsed * (1 - share_done) / share_done)
        if not self.beats:
            return f"{line}, about {time_left} left"
        shown = list(dict.fromkeys(self.beats.values()))[:_MOST_BEATS_SHOWN]
        epochs = " and ".join(f"epoch {beat.epoch} of {beat.epochs}" for beat in shown)
        return f"{line}, at {epochs}; about {time_left} left without an early stop"
