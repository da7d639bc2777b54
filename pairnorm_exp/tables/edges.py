"""A column of ids and an edge table → numbered nodes and their edges."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from ..data.dataset import undirected
from ..errors import DataError
from .advice import short_list
from .numbers import NumericCells
from .spelling import NO_VALUE_WORDS
from .table import Column, as_numpy, is_in, matches, strings

_POINT, _ZEROS = "a trailing .0", "leading zeros"
_MISMATCHES: dict[str, Callable[[pa.Array], pa.Array]] = {
    _POINT: lambda ids: pc.replace_substring_regex(ids, r"^([+-]?\d+)\.0+$", r"\1"),
    "letter case": pc.utf8_lower,
    "Unicode width": lambda ids: strings(unicodedata.normalize("NFKC", one) for one in ids.to_pylist()),
    "separators of thousands": lambda ids: pc.if_else(
        matches(ids, r"\d{1,3}(?:[, ']\d{3})+"), pc.replace_substring_regex(ids, r"\D", ""), ids
    ),
    _ZEROS: lambda ids: pc.replace_substring_regex(ids, r"^0*(\d+)(?:\.0+)?$", r"\1"),
}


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
    _doubt_newcomers(unlisted, ends[0].file, notes)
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


def check_id_spelling(listed: Column, unlisted: pa.Array, mentioned: pa.Array, file: str, notes: list[str]) -> None:
    """Refuses ids of another file that are listed ones written otherwise.

    Where listed ids differ from each other in just that way, it is a difference that counts.
    """
    for difference, plain in _MISMATCHES.items() if len(unlisted) else ():
        keys = plain(listed.cells)
        twins = pc.index_in(plain(unlisted), keys)
        if twins.null_count == len(twins) or len(pc.unique(keys)) < len(keys):
            continue
        written, meant = unlisted.filter(twins.is_valid()), listed.cells.take(twins.drop_null())
        problem = f"No id in {file} is in {listed.file}. " * (len(unlisted) == len(mentioned)) + (
            f"{written[0].as_py()!r} in {file} differs from {meant[0].as_py()!r} in {listed.file} only in {difference}"
            + (f", and {len(written) - 1:,} more ids do likewise." if len(written) > 1 else ".")
        )
        # A program that drops zeros drops them all, so 7 beside a 007 that is in use is another node.
        if difference != _ZEROS or len(written) > 1 or not is_in(meant, mentioned).all():
            raise DataError(f"{problem} Write them the same way in both. If they are other nodes, list them too.")
        notes.append(f"Warning: {problem} They are read as two nodes.")


def _doubt_newcomers(unlisted: pa.Array, file: str, notes: list[str]) -> None:
    pointed = unlisted.filter(matches(unlisted, r"[+-]?\d+\.0+"))
    if len(twins := pointed.filter(is_in(_MISMATCHES[_POINT](pointed), unlisted))):
        raise DataError(
            f"{file} has the id {twins[0].as_py()!r} both with and without {_POINT}. Write it one way. "
            "If they are two nodes, list them among the nodes."
        )
    if len(blanks := unlisted.filter(is_in(pc.utf8_lower(unlisted), strings(NO_VALUE_WORDS)))):
        notes.append(
            f"Warning: {blanks[0].as_py()!r} in {file} is read as a node, and joins all edges that name it. "
            "If it means that an edge has no such end, delete those rows."
        )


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
