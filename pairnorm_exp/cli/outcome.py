"""How a command ended."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..plan.records import Record
    from ..report import Report


@dataclass
class Outcome:
    """The report of a sweep, and whatever kept it from being complete."""

    report: "Report | None" = None  # None after a dry run
    closing_lines: list[str] = field(default_factory=list)  # what a command says last
    problems: list[str] = field(default_factory=list)
    trained: dict[str, "Record"] = field(default_factory=dict)  # by key, the trials that the store did not have
    incomplete: bool = False  # something that was asked for is absent, other than a failed trial
    interrupted: bool = False
