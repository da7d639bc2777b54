"""Numbers the nodes, and reads the edge table into pairs of those numbers and their weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError
from .advice import short_list
from .id_spelling import check_id_spelling, check_unlisted_ids, refuse_spreadsheet_exponents
from .numbers import NumericCells
from .numeric_ids import check_no_listed_twin, refuse_ids_rounded_in_transit, spelled_as_listed
from .table import Column, as_numpy, is_in
from .undirected import undirected_edges


class NumberedGraph(NamedTuple):
    """Holds all nodes, and the edges between them."""

    ids: list[str]  # by node number, as the user wrote them
    edge_index: np.ndarray  # (2, edges), as `undirected_edges` returns it
    edge_weight: np.ndarray  # (edges,)


def link_nodes(listed: Column, ends: Sequence[Column], weights: np.ndarray | None, notes: list[str]) -> NumberedGraph:
    """Returns the graph. The listed nodes come first, in their order, and then those that only edges name, sorted.

    Args:
        listed: The id column of the node table.
        ends: The source column and the target column of the edge table.
        weights: Each edge's weight, or None.
        notes: The list that gets notes on new nodes, self-loops and nodes without an edge.
    """
    for end in ends:
        end.refuse(~end.filled, "the id is empty. Give every edge both ends.")
    ends = [spelled_as_listed(end, listed) for end in ends]
    end_ids = pa.concat_arrays([end.cells for end in ends])  # all sources, and then all targets
    unlisted = _find_unlisted(listed, ends=ends, mentioned=pc.unique(end_ids), notes=notes)
    end_numbers = as_numpy(pc.index_in(end_ids, pa.concat_arrays([listed.cells, unlisted])))

    ids = listed.written.to_pylist()
    if len(unlisted):
        first_mentions = pc.index_in(unlisted, end_ids)
        new_ids = pa.concat_arrays([end.written for end in ends]).take(first_mentions).to_pylist()
        ids += new_ids
        notes.append(f"{len(new_ids):,} nodes appear only among the edges: {short_list(new_ids)}.")

    source, target = np.split(end_numbers, 2)
    edge_index, edge_weight = undirected_edges(source=source, target=target, weight=weights, nodes=len(ids))
    loop_count = np.count_nonzero(source == target)
    if loop_count:
        notes.append(f"{loop_count:,} self-loops were dropped.")
    degree = np.bincount(edge_index[0], minlength=len(ids))
    isolated_count = np.count_nonzero(degree == 0)
    if isolated_count:
        notes.append(f"{isolated_count:,} nodes have no edge.")
    return NumberedGraph(ids, edge_index, edge_weight)


def read_weights(column: Column | None, given_decimal_mark: str | None) -> np.ndarray | None:
    """Returns each edge's weight, or None if the column is absent or empty."""
    if column is None or not column.filled.any():
        return None
    no_weight = "{} is not a weight. Give a number of 0 or more, or set dataset.weight_column=null."
    cells = NumericCells.of(column, missing_values=())
    cells.column.refuse(~cells.valid, no_weight)
    decimal_mark = cells.find_decimal_mark(given_decimal_mark, marks={})
    weights = cells.values(decimal_mark, cells.find_unit())
    column.refuse(np.isnan(weights) | (weights < 0), no_weight)
    return weights


def _find_unlisted(listed: Column, ends: Sequence[Column], mentioned: pa.Array, notes: list[str]) -> pa.Array:
    """Returns the ids that only the edges have, sorted, and refuses them if they look like a mistake."""
    file = ends[0].file
    unlisted = mentioned.filter(~is_in(mentioned, listed.cells)).sort()
    if len(unlisted):
        for column in (listed, *ends):
            refuse_spreadsheet_exponents(column)
        for end in ends:
            refuse_ids_rounded_in_transit(end, others=listed)
            refuse_ids_rounded_in_transit(listed, others=end)
        check_id_spelling(listed=listed, unlisted=unlisted, mentioned=mentioned, file=file, notes=notes)
        check_no_listed_twin(unlisted, listed, file)
        check_unlisted_ids(unlisted, file, notes)
    if len(mentioned) and len(unlisted) == len(mentioned):
        raise DataError(
            f"No id in {file} (such as {mentioned[0].as_py()!r}) is in {listed.file} (such as "
            f"{listed.cells[0].as_py()!r}). Ids are compared as text, so write them the same way in both."
        )
    return unlisted
