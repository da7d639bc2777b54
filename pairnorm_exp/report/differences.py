"""Writes paired differences between rows, with their intervals and verdicts."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ..study.select.cells import Cell
from ..study.select.differences import SIGNIFICANCE, Difference
from ..study.select.results import Results
from .naming import label, missing_text, score_text, shown, unit
from .tables import Table, method_header, method_row

_LEAST_SHOWN_P = 0.001


def comparison_rows(results: Results, differences: dict[Cell, Difference]) -> pd.DataFrame:
    """Returns the rows of comparisons.csv."""
    columns = list(results.cells[0].fixed)
    columns += ["baseline", "metric", "difference", "low", "high", "p_value", "p_uncorrected", "pairs"]
    rows = []
    for cell, difference in differences.items():
        row = [*cell.fixed.values(), label(difference.reference.fixed, results), cell.metric.name]
        row += [difference.mean, difference.low, difference.high]
        row += [difference.p_value, difference.p_uncorrected, difference.pairs]
        rows.append(row)
    return pd.DataFrame(rows, columns=columns)


def difference_table(results: Results, panel: str, cells: list[Cell], differences: dict[Cell, Difference]) -> Table:
    """Returns the table of one panel's differences. `differences` has those of the whole report."""
    compared = [cell for cell in cells if cell in differences]
    own = [differences[cell] for cell in compared]
    with_rate = len({missing_text(cell) for cell in compared}) > 1
    has_tests = any(difference.pairs > 1 for difference in own)
    rows = []
    for cell, difference in zip(compared, own, strict=True):
        texts = [score_text(difference.mean, results, cell.metric, sign="+")]
        if has_tests:
            texts += [_interval_text(difference, results), _p_value_text(difference), difference.verdict]
        rows.append(method_row(results, cell, texts, with_rate=with_rate))

    headings = ["difference", "95 % interval", "p", ""] if has_tests else ["difference"]
    notes = [*_test_notes(own, sum(one.has_interval for one in differences.values())), *interval_notes(own)]
    if not has_tests:
        notes.append("A difference from a single run may be chance. With more seeds, it gets a test.")
    baseline = results.report.baseline
    subject = f"Against {shown(baseline, results)}" if baseline else "Norm against none"
    metrics = dict.fromkeys(cell.metric.title + unit(results, cell.metric) for cell in compared)
    return Table(
        title=f"{subject}, paired, in test {' or '.join(metrics)}: {panel}",
        header=method_header(headings, with_rate=with_rate),
        rows=rows,
        notes=notes,
        caption=" ".join(notes),
        key_columns=2 if with_rate else 1,
    )


def _interval_text(difference: Difference, results: Results) -> str:
    """Returns a difference's 95 % interval, or says why it has none."""
    if difference.pairs < 2:
        return "none from one run"
    if not difference.has_interval:
        return "no spread"
    metric = difference.reference.metric
    low = score_text(difference.low, results, metric, sign="+")
    high = score_text(difference.high, results, metric, sign="+")
    return f"[{low}, {high}]"


def _p_value_text(difference: Difference) -> str:
    if not difference.has_interval:
        return ""
    return f"<{_LEAST_SHOWN_P}" if difference.p_value < _LEAST_SHOWN_P else f"{difference.p_value:.3f}"


def _test_notes(differences: Sequence[Difference], tests: int) -> Iterator[str]:
    """Yields what the p-values and the verdicts mean. `tests` counts those of the whole report."""
    if tests > 1:
        yield f"p is Holm-corrected for {tests} tests, and the intervals are not."
    if any(difference.verdict for difference in differences):
        yield f"A row is called better or worse if its p is below {SIGNIFICANCE}."


def interval_notes(differences: Sequence[Difference]) -> Iterator[str]:
    """Yields sentences that say whether these differences' intervals cover other seeds or splits, or are absent."""
    kinds = {(difference.pairs, difference.over_splits) for difference in differences if difference.has_interval}
    for pairs, over_splits in sorted(kinds):
        if over_splits:
            yield f"The intervals are over {pairs} splits of this graph, each averaged over its seeds."
        else:
            yield f"The intervals are over {pairs} seeds on one split. Another split may give another result."
    if any(difference.pairs > 1 and not difference.has_interval for difference in differences):
        yield "No spread: every pair differs by the same amount, so there is no interval, p-value or claim."
