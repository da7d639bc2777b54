"""What `run_trials` and `fit_model` tell their caller while they work. They print nothing themselves."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ..errors import Note
from ..plan.records import Record

if TYPE_CHECKING:
    from .planning import PlannedTrial
    from .store.manifest import PlannedJob


class EpochEnded(NamedTuple):
    """Says how far a trial has got. It may come from any thread."""

    key: str
    epoch: int
    epochs: int


class TrialEnded(NamedTuple):
    """Says that a trial has finished or failed, or that the store has answered for it."""

    planned: "PlannedTrial"
    record: Record
    is_reused: bool = False
    traceback: str = ""


class EnsemblesFitted(NamedTuple):
    """Holds one task's ensembles, as a run folder lists them, and their records."""

    job: "PlannedJob"
    records: list[Record]


Event = EpochEnded | TrialEnded | EnsemblesFitted | Note
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """Is the listener of a caller who wants no news."""
