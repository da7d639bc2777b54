"""Shows a sweep's progress. It watches the run folder's journals, so it works wherever the jobs run."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tqdm import tqdm

from ..study.planning import Awaited
from ..study.store.runfolder import Records
from .heartbeat import Beat, Heartbeats
from .messages import Messages

_POLL = 0.2  # seconds
_LINE_EVERY = 10.0  # seconds
_LINE_OF_EPOCHS_EVERY = 30.0  # seconds, while no trial ends
_MOST_BEATS_SHOWN = 3
_TRUST_IN_FORECAST = 0.03  # the pace is estimated as if this share of the work had already gone as forecast


def duration(seconds: float) -> str:
    """Writes a time in a fitting unit."""
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


@contextmanager
def showing_progress(
    records: Records, heartbeats: Heartbeats, awaited: Mapping[str, Awaited], messages: Messages, in_lines: bool
) -> Iterator[None]:
    """Shows a bar while the block runs, and tells of failed trials as they arrive.

    Args:
        awaited: the trials that are to be trained, by key.
        in_lines: whether to print the progress in lines where there is no terminal for a bar.
    """
    stop = threading.Event()
    progress = _Progress(records=records, heartbeats=heartbeats, awaited=awaited, messages=messages, in_lines=in_lines)
    watcher = threading.Thread(target=progress.watch, args=(stop,))
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


class _Progress:
    def __init__(
        self,
        records: Records,
        heartbeats: Heartbeats,
        awaited: Mapping[str, Awaited],
        messages: Messages,
        in_lines: bool,
    ) -> None:
        self.records = records
        self.heartbeats = heartbeats
        self.beats: dict[str, Beat] = {}  # of the trials that have been running for a while
        self.awaited = awaited
        self.messages = messages
        self.in_lines = in_lines
        self.trials_done = 0
        # These two are in the forecast's seconds.
        self.total_cost = sum(trial.seconds for trial in awaited.values())
        self.cost_done = 0.0
        self.began = time.monotonic()

    def watch(self, stop: threading.Event) -> None:
        layout = "{percentage:3.0f}%|{bar}| {desc}"
        last_printed = self.began
        with tqdm(total=self.total_cost, bar_format=layout, file=self.messages.err, disable=None, leave=False) as bar:
            is_last_look = False
            while not is_last_look:
                is_last_look = stop.wait(_POLL)
                has_news = self._read_news()
                self.beats = {key: beat for key, beat in self.heartbeats.read().items() if self._is_running(key)}
                if self.awaited and (has_news or self.beats or not self.trials_done):
                    bar.n = min(self._cost_so_far(), self.total_cost)
                    bar.set_description_str(self._line())
                silence = time.monotonic() - last_printed
                if has_news:
                    is_due = self.trials_done == len(self.awaited) or silence > _LINE_EVERY
                else:
                    is_due = bool(self.beats) and silence > _LINE_OF_EPOCHS_EVERY
                if self.in_lines and bar.disable and is_due:
                    self.messages.warn(self._line())
                    last_printed = time.monotonic()

    def _read_news(self) -> bool:
        """Counts the trials that have ended since the last look, and says whether there were any."""
        ended = [record for record in self.records.refresh() if record.key in self.awaited]
        for record in ended:
            trial = self.awaited[record.key]
            self.trials_done += 1
            self.cost_done += trial.seconds
            if record.status != "ok":
                self.messages.warn(f"Trial failed: {trial.description}: {record.error}")
        return bool(ended)

    def _is_running(self, key: str) -> bool:
        return key in self.awaited and key not in self.records

    def _cost_so_far(self) -> float:
        running = sum(self.awaited[key].seconds * beat.epoch / beat.epochs for key, beat in self.beats.items())
        return self.cost_done + running

    def _line(self) -> str:
        elapsed = time.monotonic() - self.began
        line = f"{self.trials_done}/{len(self.awaited)} trials in {duration(elapsed)}"
        if self.trials_done == len(self.awaited):
            return line
        prior = _TRUST_IN_FORECAST * self.total_cost  # without it, the start-up would dominate the first estimates
        cost_so_far = self._cost_so_far()
        pace = (elapsed + prior) / (cost_so_far + prior)
        time_left = duration(pace * (self.total_cost - cost_so_far))
        if not self.beats:
            return f"{line}, about {time_left} left"
        shown = list(self.beats.values())[:_MOST_BEATS_SHOWN]
        epochs = " and ".join(f"epoch {beat.epoch} of {beat.epochs}" for beat in shown)
        return f"{line}, at {epochs}; about {time_left} left without an early stop"
