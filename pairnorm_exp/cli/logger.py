"""Hands each finished trial to the class that `logger._target_` names."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import ConfigError, PairNormWarning, one_line
from ..kernels.randomness import seeded
from ..plan import targets
from ..plan.component import Component
from ..plan.records import Record
from ..study.store.manifest import ListedTrial, PlannedJob

_LOG_ARGUMENTS = ("settings", "scores", "curves")


def check_logger(plug_in: Component) -> None:
    """Refuses a class that could not be built or has no fitting `log`. Nothing is built."""
    logger_class = targets.locate(plug_in.target, key="logger._target_")
    targets.check_call("logger", plug_in, **_folder_if_asked_for(plug_in, Path()))
    try:
        targets.bind_arguments(getattr(logger_class, "log", None), ["self"], _LOG_ARGUMENTS)
    except TypeError as error:
        raise ConfigError(
            f"logger._target_={plug_in.target} has to be a class with a method log(self, settings, scores, curves), "
            f"which may leave out any of the three ({error})."
        ) from error


def _folder_if_asked_for(plug_in: Component, folder: Path) -> dict[str, Path]:
    is_asked_for = "folder" in targets.parameters(plug_in) and "folder" not in plug_in.options
    return {"folder": folder} if is_asked_for else {}


class TrialLogger:
    """Tells a user's logger of each trial once. It runs in the command's own process, while no trial trains there.

    If the logger fails, the user is warned, and the sweep goes on without it.
    """

    def __init__(self, plug_in: Component, folder: Path, warn: Callable[[PairNormWarning], None]) -> None:
        self.target = plug_in.target
        self.warn = warn
        self._logged: set[str] = set()
        self._has_failed = False
        try:
            with seeded(0):
                self._logger = targets.call(plug_in, **_folder_if_asked_for(plug_in, folder))
        except Exception as error:  # a user's class may raise anything
            raise ConfigError(f"logger._target_={self.target} cannot be built ({one_line(error)}).") from error

    def catch_up(self, jobs: Sequence[PlannedJob], records: Mapping[str, Record]) -> None:
        """Logs those of the jobs' trials that have finished since the last call."""
        for job in jobs:
            for trial in job.trials:
                record = records.get(trial.key)
                if record and record.result and trial.key not in self._logged and not self._has_failed:
                    self._logged.add(trial.key)
                    with self._guarded():
                        self._log(job, trial, record)

    def _log(self, job: PlannedJob, trial: ListedTrial, record: Record) -> None:
        assert record.result is not None
        own = {
            "key": trial.key,
            "depth": trial.depth,
            "norm.scale": trial.scale,
            "seed": trial.seed,
            "fold": trial.fold,
        }
        curves = None
        if record.diagnosis and record.diagnosis.history:
            curves = pd.DataFrame(record.diagnosis.history, columns=job.data.kind.curve_names)
            curves.insert(0, "epoch", curves.index + 1)
        at_hand: dict[str, Any] = {
            "settings": copy.deepcopy(job.settings) | own,
            "scores": {
                "best_epoch": record.result.best_epoch,
                "seconds": record.result.seconds,
                **record.result.scores,
            },
            "curves": curves,
        }
        self._logger.log(**{name: at_hand[name] for name in targets.asked_for(self._logger.log, _LOG_ARGUMENTS)})

    def close(self) -> None:
        if hasattr(self._logger, "close"):
            with self._guarded():
                self._logger.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with seeded(0):  # whatever it draws leaves the generators of a search as they were
                yield
        except Exception as error:  # a user's class may raise anything
            self._has_failed = True
            self.warn(
                PairNormWarning(
                    f"logger._target_={self.target} failed ({one_line(error)}), and gets no further trial. "
                    "Mend it and run the same command: stored trials are logged too."
                )
            )
