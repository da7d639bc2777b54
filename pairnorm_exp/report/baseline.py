"""Finds the rows that `report.baseline` names, and compares every other row with them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from ..errors import ConfigError
from ..study.select.cells import Cell
from ..study.select.columns import comparable
from ..study.select.differences import Difference, holm, paired_difference
from ..study.select.ranking import References
from ..study.select.results import Results
from .differences import interval_notes, interval_text, metrics_text, no_spread_notes
from .main_table import row_label
from .naming import label, method_name, missing_text, panel_of, panels, score_text, shown, traits
from .tables import Table, method_header, method_row

_METHOD_KEYS = ("method", "model", "norm")
_SIGNIFICANCE = 0.05
_LEAST_SHOWN_P = 0.001
_MOST_ROWS_LISTED = 30

_FixedKeys = tuple[str, ...]  # the settings whose values a name states


class Comparison(NamedTuple):
    """Holds one row's paired difference from its baseline."""

    cell: Cell
    baseline: Cell
    difference: Difference
    p_value: float  # corrected for all the comparisons of the report


@dataclass(frozen=True)
class Baseline:
    """How the rows of a report compare with those that `report.baseline` names."""

    references: References
    comparisons: list[Comparison]

    def rows(self, results: Results) -> pd.DataFrame:
        """Returns the rows of comparisons.csv."""
        columns = list(results.cells[0].fixed)
        columns += ["baseline", "metric", "difference", "low", "high", "p_value", "p_uncorrected", "pairs"]
        rows = []
        for cell, baseline, difference, p_value in self.comparisons:
            row = list(cell.fixed.values())
            row += [label(baseline.fixed, results), cell.metric.name]
            row += [difference.mean, difference.low, difference.high, p_value, difference.p_value, difference.pairs]
            rows.append(row)
        return pd.DataFrame(rows, columns=columns)

    def tables(self, results: Results) -> Iterator[Table]:
        """Yields a table of differences from the baseline for each panel that has any."""
        tests = sum(not math.isnan(comparison.p_value) for comparison in self.comparisons)
        for panel, cells in panels(results).items():
            in_panel = [comparison for comparison in self.comparisons if comparison.cell in cells]
            if in_panel:
                yield _baseline_table(results, panel, in_panel, tests=tests)


def compare_with_baseline(results: Results) -> Baseline:
    """Compares each row with its baseline, or raises a ConfigError if `report.baseline` names no row."""
    references = _references(results)
    return Baseline(references, _compare(references))


def _references(results: Results) -> References:
    """Returns the baseline cell of each other cell.

    A name that fits several rows gives each row the one that is otherwise like it.
    """
    wanted = _normalized(str(results.report.baseline))
    names_by_cell = [_names_of(cell, results) for cell in results.cells]
    # The most exact kind of name that fits any cell decides.
    for names_of_one_kind in zip(*names_by_cell, strict=True):
        baselines = {}
        for cell, names in zip(results.cells, names_of_one_kind, strict=True):
            if wanted in names:
                baselines[cell] = names[wanted]
        if baselines:
            return _pair_with_baselines(results, baselines)
    rows = list(dict.fromkeys(row_label(cell, results) for cell in results.cells))
    listed = ", ".join(rows[:_MOST_ROWS_LISTED])
    raise ConfigError(f"report.baseline={results.report.baseline} names no row. Use one of: {listed}.")


def _normalized(name: str) -> str:
    """Returns the name without case and spaces, which do not count."""
    return "".join(name.casefold().split())


def _names_of(cell: Cell, results: Results) -> list[dict[str, _FixedKeys]]:
    """Returns the names that fit a cell, a dict for each kind of name and the most exact kind first."""
    fixed = cell.fixed
    cell_traits = traits(fixed, results)
    row_traits = [key for key in cell_traits if key != results.column]

    # Such as "gcn" and "model=gcn".
    by_method_key: dict[str, _FixedKeys] = {}
    for key in _METHOD_KEYS:
        if key in fixed:
            by_method_key[f"{fixed[key]}"] = (key, "method")
            by_method_key[f"{key}={fixed[key]}"] = (key, "method")

    # Such as "hidden=16", "model.hidden=16" and "16".
    by_trait: dict[str, _FixedKeys] = {}
    for key, text in cell_traits.items():
        _, _, value = text.partition("=")
        for name in (text, f"model.{text}", value):
            by_trait[name] = (key,)

    kinds: list[dict[str, _FixedKeys]] = [
        {label(fixed, results): (*_METHOD_KEYS, *cell_traits)},
        {row_label(cell, results): (*_METHOD_KEYS, *row_traits)},
        {method_name(fixed, results): _METHOD_KEYS},
        by_method_key,
        by_trait,
    ]
    return [{_normalized(name): keys for name, keys in names.items()} for names in kinds]


def _pair_with_baselines(results: Results, baselines: dict[Cell, _FixedKeys]) -> References:
    """Gives each other cell its baseline, if exactly one fits it."""
    named_keys = {key for keys in baselines.values() for key in keys}

    def contest(cell: Cell) -> object:
        """Returns what two cells must share to be compared."""
        column = None if results.column in named_keys else comparable(cell.fixed[results.column])
        return panel_of(cell), cell.task, column

    def unnamed_settings(cell: Cell) -> set[str]:
        settings = {key: f"{key}={cell.fixed.get(key)}" for key in _METHOD_KEYS} | traits(cell.fixed, results)
        return {text for key, text in settings.items() if key not in named_keys}

    baselines_by_contest: dict[object, list[Cell]] = {}
    for baseline in baselines:
        baselines_by_contest.setdefault(contest(baseline), []).append(baseline)

    references: References = {}
    for cell in results.cells:
        if cell in baselines:
            continue
        fitting = baselines_by_contest.get(contest(cell), [])
        if len(fitting) > 1:
            fitting = [baseline for baseline in fitting if unnamed_settings(baseline) <= unnamed_settings(cell)]
        if len(fitting) == 1:
            references[cell] = fitting[0]
    return references


def _compare(references: References) -> list[Comparison]:
    """Returns the comparison of each cell with its baseline, leaving out pairs that have no run in common."""
    uncorrected = []
    for cell, baseline in references.items():
        difference = paired_difference(cell, baseline)
        if difference:
            uncorrected.append(Comparison(cell, baseline, difference, p_value=difference.p_value))
    p_values = holm([comparison.p_value for comparison in uncorrected])
    return [comparison._replace(p_value=p) for comparison, p in zip(uncorrected, p_values, strict=True)]


def _baseline_table(results: Results, panel: str, comparisons: list[Comparison], tests: int) -> Table:
    """Returns one panel's table. `tests` counts the tests of the whole report."""
    cells = [comparison.cell for comparison in comparisons]
    with_rate = len({missing_text(cell) for cell in cells}) > 1
    rows = []
    for cell, _, difference, p_value in comparisons:
        texts = [
            score_text(difference.mean, results, cell.metric, sign="+"),
            interval_text(difference, results, cell.metric),
            _p_value_text(p_value),
            difference.verdict if p_value < _SIGNIFICANCE else "",
        ]
        rows.append(method_row(results, cell, texts, with_rate=with_rate))

    correction = ""
    if tests > 1:
        has_verdicts = any(row[-1].text for row in rows)
        correction = f"p is Holm-corrected for {tests} tests, and the intervals are not."
        if has_verdicts:
            correction += f" 'Better' and 'worse' mean that p is below {_SIGNIFICANCE}."
    notes = [correction] if correction else []
    differences = [comparison.difference for comparison in comparisons]
    notes += interval_notes(differences)
    baseline = shown(str(results.report.baseline), results)
    return Table(
        title=f"Against {baseline}, paired, in test {metrics_text(results, cells)}: {panel}",
        header=method_header(["difference", "95 % interval", "p", ""], with_rate=with_rate),
        rows=rows,
        notes=notes,
        caption=" ".join([correction, *no_spread_notes(differences)]).strip(),
        key_columns=2 if with_rate else 1,
    )


def _p_value_text(p_value: float) -> str:
    if math.isnan(p_value):
        return ""
    if p_value < _LEAST_SHOWN_P:
        return f"<{_LEAST_SHOWN_P}"
    return f"{p_value:.3f}"
