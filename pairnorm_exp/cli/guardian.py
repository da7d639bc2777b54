"""Ends a sweep's local workers when their parent ends, even by kill -9 and even while they are still starting.

Run as a script, it waits for its input to close. The workers are the processes that inherited the sweep's mark.
"""

import os
import sys
from contextlib import suppress

import psutil

MARK = "PAIRNORM_SWEEP"


def workers(mark: str, among: list[psutil.Process]) -> list[psutil.Process]:
    """Returns the processes that have the mark. It leaves out resource trackers, which clean up after all."""
    found = []
    for process in among:
        with suppress(psutil.Error):
            if process.environ().get(MARK) == mark and "resource_tracker" not in " ".join(process.cmdline()):
                found.append(process)
    return found


def end(processes: list[psutil.Process]) -> None:
    """Kills those of the processes that are still there."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == "__main__":
    if not sys.stdin.read():  # a parent that ends in good order says so
        for _ in range(2):  # a worker may start one of its own between the look and the kill
            others = [process for process in psutil.process_iter() if process.pid != os.getpid()]
            end(workers(sys.argv[1], others))
