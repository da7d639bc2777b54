"""Shows a sweep's progress. It watches the run folder's journals, so it works wherever the jobs run."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tqdm import tqdm

from ..store.runfolder import Records
from .messages import Messages
from .planning import Awaited

_POLL = 0.2  # seconds
_LINE_EVERY = 10.0  # seconds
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
    records: Records, awaited: Mapping[str, Awaited], messages: Messages, in_lines: bool
) -> Iterator[None]:
    """Shows a bar while the block runs, and tells of failed trials as they arrive.

    Args:
        awaited: the trials that are to be trained, by key.
        in_lines: whether to print the progress in lines where there is no terminal for a bar.
    """
    stop = threading.Event()
    watcher = threading.Thread(target=_Progress(records, awaited, messages, in_lines).watch, args=(stop,))
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


class _Progress:
    def __init__(self, records: Records, awaited: Mapping[str, Awaited], messages: Messages, in_lines: bool) -> None:
        self.records = records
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
                if self.awaited and (has_news or not self.trials_done):
                    bar.n = min(self.cost_done, self.total_cost)
                    bar.set_description_str(self._line())
                is_due = self.trials_done == len(self.awaited) or time.monotonic() - last_printed > _LINE_EVERY
                if self.in_lines and bar.disable and has_news and is_due:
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

    def _line(self) -> str:
        elapsed = time.monotonic() - self.began
        line = f"{self.trials_done}/{len(self.awaited)} trials in {duration(elapsed)}"
        if self.trials_done == len(self.awaited):
            return line
        prior = _TRUST_IN_FORECAST * self.total_cost  # without it, the start-up would dominate the first estimates
        pace = (elapsed + prior) / (self.cost_done + prior)
        return f"{line}, about {duration(pace * (self.total_cost - self.cost_done))} left"
