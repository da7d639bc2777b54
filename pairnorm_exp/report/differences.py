"""Writes paired differences between rows, with their intervals."""

from collections.abc import Iterable, Iterator, Sequence

from ..plan.metrics import Metric
from ..study.select.cells import Cell
from ..study.select.differences import Difference, against_no_norm
from ..study.select.results import Results
from .naming import score_text, unit
from .tables import Table, method_header, method_row


def interval_text(difference: Difference, results: Results, metric: Metric) -> str:
    """Returns a difference's 95 % interval, or says why it has none."""
    if difference.pairs < 2:
        return "none from one run"
    if not difference.has_interval:
        return "no spread"
    low = score_text(difference.low, results, metric, sign="+")
    high = score_text(difference.high, results, metric, sign="+")
    return f"[{low}, {high}]"


def metrics_text(results: Results, cells: Iterable[Cell]) -> str:
    """Returns the metrics that these cells were selected by, such as "accuracy in % or loss"."""
    names = dict.fromkeys(cell.metric.title + unit(results, cell.metric) for cell in cells)
    return " or ".join(names)


def interval_notes(differences: Sequence[Difference]) -> Iterator[str]:
    """Yields sentences that say whether these differences' intervals cover other seeds or splits, or are absent."""
    kinds = {(difference.pairs, difference.over_splits) for difference in differences if difference.has_interval}
    for pairs, over_splits in sorted(kinds):
        if over_splits:
            yield f"The intervals are over {pairs} splits of this graph, each averaged over its seeds."
        else:
            yield f"The intervals are over {pairs} seeds on one split. Another split may give another result."
    yield from no_spread_notes(differences)


def no_spread_notes(differences: Sequence[Difference]) -> Iterator[str]:
    """Yields the meaning of "no spread", if any of these differences has several pairs and still no interval."""
    if any(difference.pairs > 1 and not difference.has_interval for difference in differences):
        yield "No spread: every pair differs by the same amount, so there is no interval, p-value or claim."


def norm_effect_table(results: Results, panel: str, cells: list[Cell]) -> Table:
    """Returns the table of each norm's paired difference from having no norm."""
    differences = dict(against_no_norm(cells))
    rows = []
    for cell, difference in differences.items():
        mean = score_text(difference.mean, results, cell.metric, sign="+")
        interval = interval_text(difference, results, cell.metric)
        rows.append(method_row(results, cell, [mean, interval, difference.verdict]))
    return Table(
        title=f"Norm against none, paired, in test {metrics_text(results, differences.keys())}: {panel}",
        header=method_header(["difference", "95 % interval", ""]),
        rows=rows,
        notes=list(interval_notes(list(differences.values()))),
        caption=" ".join(no_spread_notes(list(differences.values()))),
        key_columns=2,
    )
