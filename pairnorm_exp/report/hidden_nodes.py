"""Writes the notes on what a missing rate meant for the test nodes, which depends on the missing pattern."""

from collections.abc import Callable, Iterator

from ..plan.task import may_be_chosen
from ..study.select.cells import Cell
from ..study.select.distances import share_cut_off, share_without_features
from ..study.select.results import Results
from .naming import missing_text, traits

_NOTES_BY_PATTERN = {
    "entries": "the rate is of single values, not of nodes",
    "by_value": "the rate is of single values, not of nodes",
    "test_only": "the rate is of the test nodes, whose features are hidden only when they are scored",
}


def hidden_node_notes(results: Results, finished: list[Cell]) -> Iterator[str]:
    """Yields the shares of test nodes without features, and without a path to any, for each pattern of one panel."""
    patterns = {results.chosen_job(cell).settings.get("missing_pattern._target_") for cell in finished if cell.rate}
    for name, note in _NOTES_BY_PATTERN.items():
        if f"pairnorm_exp.data.missing.{name}" in patterns:
            yield f"With missing_pattern={name}, {note}."
    if any(results.chosen_job(cell).settings.get("dataset.inductive") for cell in finished):
        yield "With dataset.inductive=true, the test nodes and their edges are absent from training and validation."

    hides_any = any(cell.rate for cell in results.cells)
    for qualifier, columns in _by_pattern_and_heading(results, finished).items():
        without_features = []
        cut_off = []
        for heading, cells in columns.items():
            where = f" at {heading} missing" if hides_any else ""
            shares = _range_text([share_without_features(cell) for cell in cells], _whole_percent)
            if shares != _share_in_heading(cells[0]):
                without_features.append(shares + where)
            shares_cut_off = [share_cut_off(cell) for cell in cells]
            if any(shares_cut_off) and cells[0].trials.own_missing.iloc[0] < 1:
                cut_off.append(_range_text(shares_cut_off, _percent_to_a_tenth) + where)
        if without_features:
            yield f"Test nodes that had no features{qualifier}: {', '.join(without_features)}."
        if cut_off:
            yield f"Test nodes with no path to any features{qualifier}: {', '.join(cut_off)}. No depth can help those."


def _by_pattern_and_heading(results: Results, cells: list[Cell]) -> dict[str, dict[str, list[Cell]]]:
    """Groups the cells by the words that tell their pattern and data from the others', and then by rising rate."""
    grouped: dict[str, dict[str, list[Cell]]] = {}
    for cell in sorted(cells, key=lambda cell: cell.rate):
        cell_traits = traits(cell.fixed, results)
        texts = [text for key, text in cell_traits.items() if not may_be_chosen(key) and key != "select_by"]
        qualifier = f", with {' '.join(texts)}" if texts else ""
        grouped.setdefault(qualifier, {}).setdefault(missing_text(cell), []).append(cell)
    return grouped


def _share_in_heading(cell: Cell) -> str | None:
    """Returns the share of nodes that the cell's heading states, or None if it states two shares that overlap."""
    own_missing = cell.trials.own_missing.iloc[0]
    if 0 < own_missing < 1 and 0 < cell.rate < 1:
        return None
    return _whole_percent(max(own_missing, cell.rate))


def _percent_to_a_tenth(share: float) -> str:
    return f"{100 * share:.1f} %"


def _whole_percent(share: float) -> str:
    """Returns a share in whole percent. Only none is "0 %", and only all is "100 %"."""
    if 0 < share < 0.01:
        return "under 1 %"
    if 0.99 < share < 1:
        return "over 99 %"
    return f"{100 * share:.0f} %"


def _range_text(shares: list[float], share_text: Callable[[float], str]) -> str:
    """Returns the share that all rows have or, if their seeds or splits give them different ones, the range."""
    least = share_text(min(shares))
    most = share_text(max(shares))
    return least if least == most else f"{least} to {most}"
