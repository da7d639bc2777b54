"""One display for a sweep, wherever its jobs run: it watches the run folder's journals."""

import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tqdm import tqdm

from ..store.runfolder import Records

_POLL, _LINE_EVERY = 0.2, 10.0  # seconds


def warn(line: str) -> None:
    tqdm.write(line, file=sys.stderr)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextmanager
def showing(records: Records, work: Mapping[str, tuple[str, float]], lines: bool) -> Iterator[None]:
    """work: each awaited trial's description and expected cost, by key. Failures are told as they arrive.

    lines: whether to print the progress where there is no terminal for a bar.
    """
    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=(records, work, lines, stop))
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()


def _watch(records: Records, work: Mapping[str, tuple[str, float]], lines: bool, stop: threading.Event) -> None:
    total = sum(cost for _, cost in work.values())
    began = printed = time.monotonic()
    done, spent, last = 0, 0.0, False
    with tqdm(total=total, bar_format="{percentage:3.0f}%|{bar}| {desc}", disable=None, leave=False) as bar:
        while not last:
            last = stop.wait(_POLL)
            fresh = [record for record in records.refresh() if record.key in work]
            for record in fresh:
                name, cost = work[record.key]
                done, spent = done + 1, spent + cost
                if record.status != "ok":
                    warn(f"Trial failed: {name}: {record.error}")
            now = time.monotonic()
            if work and (fresh or not done):
                # Seconds per unit of cost, leaning on the forecast while start-up would dominate.
                pace = (now - began + 0.03 * total) / (spent + 0.03 * total)
                left = f", about {duration(pace * (total - spent))} left" if done < len(work) else ""
                line = f"{done}/{len(work)} trials in {duration(now - began)}{left}"
                bar.n = min(spent, total)
                bar.set_description_str(line)
                if lines and bar.disable and fresh and (done == len(work) or now - printed > _LINE_EVERY):
                    warn(line)
                    printed = now
