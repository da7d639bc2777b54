"""`report.baseline`: the rows that it names, and every other row against them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from ..errors import ConfigError
from ..select.cells import Cell
from ..select.columns import comparable
from ..select.comparisons import Difference, holm, paired_difference
from ..select.ranking import References
from ..select.results import Results
from .main_table import row_label
from .naming import label, method_name, missing_text, panel_of, panels, score_text, traits, unit
from .notes import coverage
from .tables import Table, interval_text, plain_row

_NAMES = ("method", "model", "norm")


class Comparison(NamedTuple):
    cell: Cell
    baseline: Cell
    difference: Difference
    p_value: float  # corrected for all the comparisons of the report


def references(results: Results) -> References | None:
    """None without a baseline. A name that fits several rows gives each row the one that is otherwise like it."""
    if (wanted := results.report.baseline) is None:
        return None
    for reading in zip(*(_readings(cell, results) for cell in results.cells), strict=True):
        named = {
            cell: keys
            for cell, names in zip(results.cells, reading, strict=True)
            if (keys := names.get(_plain(wanted)))
        }
        if named:
            return _paired(results, named)
    rows = list(dict.fromkeys(row_label(cell, results) for cell in results.cells))
    raise ConfigError(f"report.baseline={wanted} names no row. Use one of: {', '.join(rows[:30])}.")


def _plain(name: str) -> str:
    return "".join(name.casefold().split())


def _readings(cell: Cell, results: Results) -> list[dict[str, tuple[str, ...]]]:
    """The names that fit a cell, the most exact first, each with the settings that it fixes."""
    fixed, own = cell.fixed, traits(cell.fixed, results)
    readings: list[dict[str, tuple[str, ...]]] = [
        {label(fixed, results): (*_NAMES, *own)},
        {row_label(cell, results): (*_NAMES, *own.keys() - {results.column})},
        {method_name(fixed, results): _NAMES},
        {f"{prefix}{fixed[key]}": (key, "method") for key in _NAMES if key in fixed for prefix in ("", f"{key}=")},
        {name: (key,) for key, text in own.items() for name in (text, f"model.{text}", text.partition("=")[2])},
    ]
    return [{_plain(name): keys for name, keys in reading.items()} for reading in readings]


def _paired(results: Results, named: dict[Cell, tuple[str, ...]]) -> References:
    pinned, found = {key for keys in named.values() for key in keys}, References()

    def contest(cell: Cell) -> object:
        column = None if results.column in pinned else comparable(cell.fixed[results.column])
        return panel_of(cell), cell.task, cell.metric, column

    def rest(cell: Cell) -> list[str]:
        own = {key: f"{key}={cell.fixed.get(key)}" for key in _NAMES} | traits(cell.fixed, results)
        return [text for key, text in own.items() if key not in pinned]

    rivals: dict[object, list[Cell]] = {}
    for cell in named:
        rivals.setdefault(contest(cell), []).append(cell)
    for cell in results.cells:
        fitting = [] if cell in named else rivals.get(contest(cell), [])
        fitting = [one for one in fitting if len(fitting) == 1 or set(rest(one)) <= set(rest(cell))]
        found |= {cell: fitting[0]} if len(fitting) == 1 else {}
    return found


def compare(pairs: References) -> list[Comparison]:
    found = [(cell, other, one) for cell, other in pairs.items() if (one := paired_difference(cell, other))]
    return [Comparison(*one, p) for one, p in zip(found, holm([one.p_value for *_, one in found]), strict=True)]


def comparison_rows(results: Results, comparisons: list[Comparison]) -> pd.DataFrame:
    """comparisons.csv"""
    more = ["baseline", "metric", "difference", "low", "high", "p_value", "p_uncorrected", "pairs"]
    rows = [
        [*cell.fixed.values(), label(other.fixed, results), cell.metric.name, *one[:3], p, one.p_value, one.pairs]
        for cell, other, one, p in comparisons
    ]
    return pd.DataFrame(rows, columns=[*results.cells[0].fixed, *more])


def baseline_tables(results: Results, comparisons: list[Comparison]) -> Iterator[Table]:
    tests = sum(not math.isnan(one.p_value) for one in comparisons)
    for panel in panels(results):
        if not (here := [one for one in comparisons if panel_of(one.cell) == panel]):
            continue
        rates = len({missing_text(one.cell) for one in here}) > 1
        rows = []
        for cell, _, one, p in here:
            verdict = one.verdict if p < 0.05 else ""
            p_text = "" if math.isnan(p) else f"{p:.3f}" if p >= 0.001 else "<0.001"
            mean = score_text(one.mean, results, cell.metric, "+")
            rows.append(
                plain_row(results, cell, rates, mean, interval_text(one, results, cell.metric), p_text, verdict)
            )
        header = ["method", *["missing"] * rates, "difference", "95 % interval", "p", ""]
        corrected = "p, and the verdict at 0.05, are" if any(row[-1].text for row in rows) else "p is"
        notes = [f"{corrected} Holm-corrected for {tests} tests; the intervals are not."] * (tests > 1)
        metrics = " or ".join(dict.fromkeys(one.cell.metric.title + unit(results, one.cell.metric) for one in here))
        title = f"Against {results.report.baseline}, paired, in test {metrics}: {panel}"
        yield Table(title, header, rows, [*notes, *coverage([one.difference for one in here])], caption="".join(notes))
