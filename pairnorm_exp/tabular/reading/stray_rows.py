"""Leaves out the comments and totals that stand among the rows of data."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError, Note
from ...wording import short_list
from .header import COMMENT_MARKS
from .likeness import are_like_column
from .table import Column, Table, TableKind, is_in, matches

_TOTAL = r"(?i)(grand )?(total|sum|mean|average):?"
_QUOTED_COMMENT_CHARACTERS = 30


def possible_comments(table: Table) -> np.ndarray:
    """Says for each row whether it starts with a comment mark, or is the fence of a block of Markdown."""
    first_column = table.columns[0]
    if table.has_only_data or not first_column.is_text:
        return np.zeros(len(table), bool)
    return matches(first_column.cells, rf"(?s)[{COMMENT_MARKS}].*|```")


def without_stray_nodes(
    table: Table, id_name: str, label_name: str | None, edge_ends: pa.Array, notes: list[Note]
) -> Table:
    """Returns a node table without its comments and totals. A row that an edge names is always kept.

    A line of totals has no label. As a node, it would skew the scale of every column.
    """
    if table.has_only_data:
        return table
    ids = table[id_name]
    label = table.find(label_name)
    is_stray = matches(ids.cells, _TOTAL)
    if label is not None:
        is_stray &= ~label.filled

    is_marked = possible_comments(table)
    if is_marked.any():
        is_stray[is_marked] = ~_marked_rows_that_are_nodes(table, is_marked)
    is_stray[is_stray] = ~is_in(ids.cells.filter(is_stray), edge_ends)
    return _without_rows(table, is_stray=is_stray, kind="nodes", notes=notes)


def without_stray_edges(table: Table, end_names: Sequence[str], listed_ids: pa.Array, notes: list[Note]) -> Table:
    """Returns an edge table without its comments.

    A row that starts with # is an edge if it names a listed node, or if other rows show that ids start so.
    """
    is_marked = possible_comments(table)
    if not is_marked.any():
        return table
    marked = table.where(is_marked)
    first = marked.columns[0]
    source, target = [marked[name] for name in end_names]

    first_without_mark = pc.utf8_ltrim(first.cells, f"{COMMENT_MARKS} ")
    is_commented_out = is_in(first_without_mark, listed_ids) | _is_only_marks(first)  # as #3,4 is
    names_listed_node = is_in(source.cells, listed_ids) | is_in(target.cells, listed_ids)
    is_edge = is_in(first.cells, listed_ids) | (names_listed_node & ~is_commented_out)
    ids_may_be_hashtags = is_edge.any() or matches(listed_ids, rf"[{COMMENT_MARKS}].*").any()
    if ids_may_be_hashtags:
        is_edge |= _is_hashtag(first) & source.filled & target.filled

    is_stray = np.zeros(len(table), bool)
    is_stray[is_marked] = ~is_edge
    return _without_rows(table, is_stray=is_stray, kind="edges", notes=notes)


def _marked_rows_that_are_nodes(table: Table, is_marked: np.ndarray) -> np.ndarray:
    """Says for each marked row whether it has cells as the nodes have."""
    marked = table.where(is_marked)
    unmarked = table.where(~is_marked)
    has_hashtag_id = _is_hashtag(marked.columns[0])
    if not table.has_header and len(unmarked) > 0:
        # Above a table without a header, a comment such as #id,label often names the columns.
        is_above_all_data = np.logical_and.accumulate(is_marked)[is_marked]
        has_hashtag_id = has_hashtag_id & ~is_above_all_data

    has_other_cell = np.zeros(len(marked), bool)
    has_usual_cell = np.zeros(len(marked), bool)
    for column, unmarked_column in zip(marked.columns[1:], unmarked.columns[1:], strict=True):
        has_other_cell |= column.filled
        all_are_decided = (has_usual_cell | has_hashtag_id).all()
        if not all_are_decided:  # comparing is slow
            has_usual_cell |= are_like_column(column.cells, unmarked_column)

    is_node = (has_hashtag_id & has_other_cell) | (has_usual_cell & ~_is_only_marks(marked.columns[0]))
    if is_node.any():
        is_node |= has_hashtag_id  # ids do start with a mark, so a hashtag alone in its row is a node too
    return is_node


def _is_hashtag(column: Column) -> np.ndarray:
    return matches(column.cells, rf"[{COMMENT_MARKS}]+[^\s{COMMENT_MARKS}]\S*")


def _is_only_marks(column: Column) -> np.ndarray:
    """Says for each cell whether it is only the mark of a comment, which it can be where spaces separate cells."""
    if column.separator != " ":
        return np.zeros(len(column.rows), bool)
    return matches(column.cells, rf"[{COMMENT_MARKS}]+")


def _without_rows(table: Table, is_stray: np.ndarray, kind: TableKind, notes: list[Note]) -> Table:
    if not is_stray.any():
        return table
    strays = table.where(is_stray)
    for column in strays.columns:
        has_line_break = matches(column.cells, r"(?s).*\n.*")
        column.refuse(has_line_break, "a quote in this comment hides later rows. Delete it.")
    if is_stray.all():
        raise DataError(f"{table.file} has only comments or totals, and no {kind}. Add at least one row.")

    first = strays.columns[0]
    descriptions = [
        f"row {row} ({cell[:_QUOTED_COMMENT_CHARACTERS]!r})"
        for row, cell in zip(first.rows, first.cells.to_pylist(), strict=True)
    ]
    notes.append(f"{table.file}: left out as comments or totals, not {kind}: {short_list(descriptions)}.")
    return table.where(~is_stray)
