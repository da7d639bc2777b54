"""Leaves out the edges that were not yet known when their rows were predicted."""

from collections.abc import Sequence

import numpy as np

from ...errors import DataError, DataWarning, Note
from .edges import EdgeList
from .layout import Feature
from .numbers import NumericCells
from .options import Options
from .table import Column
from .times import KINDS_OF_TIME, read_time_cells


def without_later_edges(
    edge_lists: Sequence[EdgeList], times: np.ndarray, written: Feature, options: Options, notes: list[Note]
) -> tuple[list[EdgeList], Feature | None]:
    """Leaves out each edge that is dated after both its rows. Returns the rest, and how their times were written.

    Args:
        times: Each row's time.
        written: How the rows' times were written.
    """
    kept_lists = []
    found = None
    for edges in edge_lists:
        column = edges.columns.time
        if column is None or not column.filled.any():
            kept_lists.append(edges)
            continue
        edge_times, found = read_edge_times(column, written, options)
        kept_lists.append(known_in_time(edges, edge_times, times, options, notes))
    return kept_lists, found


def known_in_time(
    edges: EdgeList, edge_times: np.ndarray, times: np.ndarray, options: Options, notes: list[Note]
) -> EdgeList:
    """Returns those of one table's edges that are not dated after both their rows."""
    assert edges.columns.time is not None
    end_times = times[edges.source] if options.bipartite else np.maximum(times[edges.source], times[edges.target])
    is_later = edge_times > end_times
    notes.append(_note(edges.columns.time, is_later))
    return edges.where(~is_later)


def read_edge_times(column: Column, written: Feature, options: Options) -> tuple[np.ndarray, Feature]:
    """Returns each edge's time or NaN, and how they were written. Each different cell is read only once."""
    different, place_of_row = column.first_mentions
    cells = NumericCells.of(different, options.missing_values)
    times = np.full(len(different.rows), np.nan)
    if not cells.present.any():
        return times[place_of_row], written
    times[cells.present], found = read_time_cells(cells, options, written)
    if found.date != written.date:
        raise DataError(
            f"{column.place} has {KINDS_OF_TIME[found.date]}, and the rows' times are {KINDS_OF_TIME[written.date]}. "
            "Convert it or, if it is not the edges' time, rename it."
        )
    return times[place_of_row], found


def _note(column: Column, is_later: np.ndarray) -> Note:
    count = int(is_later.sum())
    note = f"{column.place}: {count:,} of {len(is_later):,} edges are dated after both their rows, and are left out."
    if 2 * count <= len(is_later):
        return note
    return DataWarning(
        f"{note} They were not known when those rows were predicted. Check that each row's time is that of "
        "its prediction, and that the edges' times are no finer than the rows'."
    )
