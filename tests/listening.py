"""Defines a Hydra callback that notes its events, from whichever process they happen in."""

import json
from pathlib import Path

from hydra.core.utils import JobStatus
from hydra.experimental.callback import Callback


class Listener(Callback):
    """Appends a line of JSON to a file for each event, with the status and score of a job that has ended."""

    def __init__(self, file):
        self.file = Path(file)

    def note(self, event, job=None):
        line = [event]
        if job:
            score = job.return_value if job.status == JobStatus.COMPLETED else None
            line += [job.status.name, score]
        with self.file.open("a") as file:
            file.write(json.dumps(line) + "\n")

    def on_run_start(self, config, **_):
        self.note("run_start")

    def on_run_end(self, config, **details):
        self.note("run_end", details["job_return"])

    def on_multirun_start(self, config, **_):
        self.note("multirun_start")

    def on_multirun_end(self, config, **_):
        self.note("multirun_end")

    def on_job_start(self, config, **_):
        self.note("job_start")

    def on_job_end(self, config, job_return, **_):
        self.note("job_end", job_return)
