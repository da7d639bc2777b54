"""Finds the second round of a tuned sweep, in which each split's winner trains with the other seeds."""

from collections.abc import Mapping, Sequence

from ..plan.records import Record
from .planning import PlannedTrial, manifest_of
from .select.columns import COLUMN_OF
from .select.results import results_of


def other_seeds_of_winners(trials: Sequence[PlannedTrial], records: Mapping[str, Record]) -> list[PlannedTrial]:
    """Returns the winners' trials that are not among these yet. The first seed alone has chosen the winners."""
    waiting: dict[str, list[PlannedTrial]] = {}  # two rows may have a candidate in common
    for planned in trials:
        if planned.other_seeds:
            waiting.setdefault(planned.key, []).extend(planned.other_seeds)
    if not waiting:
        return []
    report = trials[0].config.report
    results = results_of([manifest_of(trials)], [records])
    if report.columns:
        results = results.without_choosing([COLUMN_OF.get(report.columns, report.columns)])
    cells = [*results.cells, *results.only(report.only).cells]  # a saved model is chosen without that filter
    winners = dict.fromkeys(key for cell in cells for key in cell.winners)
    known = {planned.key for planned in trials}
    return [other for key in winners for other in waiting.get(key, ()) if other.key not in known]
