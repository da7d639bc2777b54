"""Picks and orders the rows that `report.rows` names."""

import pandas as pd

from ..errors import ConfigError
from ..study.select.cells import Cell
from ..study.select.results import Results
from ..wording import loosely
from .display_names import with_display_names
from .naming import method_name, row_label


def with_named_rows(results: Results) -> Results:
    """Returns the results of those rows alone, in their order."""
    cells = dict.fromkeys(cell for name in results.report.rows for cell in _cells_named(name, results))
    return results.narrowed_to(pd.concat([cell.trials for cell in cells]))


def _cells_named(name: str, results: Results) -> list[Cell]:
    """Returns the cells of the row with this typed or displayed label, or else of all the rows of this method."""
    displayed = with_display_names(results)
    kinds_of_names = [
        [row_label(cell, results) for cell in results.cells],
        [row_label(cell, displayed) for cell in results.cells],
        [method_name(cell.fixed, results) for cell in results.cells],
    ]
    for is_same in (str.__eq__, lambda one, other: loosely(one) == loosely(other)):
        for names in kinds_of_names:
            if cells := [cell for cell, own in zip(results.cells, names, strict=True) if is_same(own, name)]:
                return cells
    rows = ", ".join(dict.fromkeys(kinds_of_names[0]))
    raise ConfigError(f"report.rows has {name}, which names no row. Use any of: {rows}.")
