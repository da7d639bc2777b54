"""A column of ids and an edge table → numbered nodes and their edges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from ..data.dataset import undirected
from ..errors import DataError
from .advice import short_list
from .id_spelling import check_id_spelling, check_unlisted_ids
from .numbers import NumericCells
from .table import Column, as_numpy, is_in, matches


class NumberedGraph(NamedTuple):
    ids: list[str]  # as the user wrote them
    edge_index: Tensor
    edge_weight: Tensor


def link_nodes(listed: Column, ends: Sequence[Column], weights: np.ndarray | None, notes: list[str]) -> NumberedGraph:
    """Nodes are numbered in the node table's order, then those known only from edges, sorted."""
    for end in ends:
        end.refuse(~end.filled, "the id is empty. Give every edge both ends.")
    both = pa.concat_arrays([end.cells for end in ends])
    mentioned = pc.unique(both)
    unlisted = mentioned.filter(~is_in(mentioned, listed.cells)).sort()
    for column in (listed, *ends) if len(unlisted) else ():
        rounded = "the id {} was rounded by a spreadsheet. Export the ids again, as text."
        column.refuse(matches(column.cells, r"\d[.,]\d+E\+\d\d"), rounded)
    check_id_spelling(listed, unlisted, mentioned, ends[0].file, notes)
    check_unlisted_ids(unlisted, ends[0].file, notes)
    if len(unlisted) == len(mentioned):
        raise DataError(
            f"No id in {ends[0].file} (such as {mentioned[0].as_py()!r}) is in {listed.file} (such as "
            f"{listed.cells[0].as_py()!r}). Ids are compared as text, so write them the same way in both."
        )
    numbers = as_numpy(pc.index_in(both, pa.concat_arrays([listed.cells, unlisted])))
    ids = listed.written.to_pylist()
    if len(unlisted):
        ids += pa.concat_arrays([end.written for end in ends]).take(pc.index_in(unlisted, both)).to_pylist()
        notes.append(f"{len(unlisted):,} nodes appear only among the edges: {short_list(ids[len(listed.rows) :])}.")
    source, target = np.split(numbers, 2)
    edge_index, edge_weight = undirected(source, target, weights, len(ids))
    if loops := int((source == target).sum()):
        notes.append(f"{loops:,} self-loops were dropped.")
    if isolated := len(ids) - len(edge_index[0].unique()):
        notes.append(f"{isolated:,} nodes have no edge.")
    return NumberedGraph(ids, edge_index, edge_weight)


def read_weights(column: Column | None, decimal: str | None) -> np.ndarray | None:
    if column is None or not column.filled.any():
        return None
    other_way = ", or set dataset.weight_column=null."
    problem = "{} is not a weight. Give a number of 0 or more" + other_way
    numerals = NumericCells.of(column, ())
    numerals.column.refuse(~numerals.valid, problem)
    weights = numerals.values(numerals.find_decimal_mark(decimal, {}), numerals.find_unit())
    column.refuse(~(weights >= 0), problem)
    return weights
