"""Rows that are not what their place says: comments and totals among the data, and data in place of a header."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError
from .advice import short_list
from .header import COMMENT_MARKS, Row, has_comment_mark
from .spelling import NO_VALUE_WORDS
from .table import Column, Table, is_in, matches, strings, tidied

_NUMBER = r"[+-]?\.?\d[\d.,]*(?:[eE][+-]?\d+)?"
_TOTAL = r"(?i)(grand )?(total|sum|mean|average):?"
_SAMPLE, _COMPARED = 1000, 20  # rows, and columns


def _like(cells: pa.Array, column: Column) -> np.ndarray:
    """Which of the cells the column has too, but for their numbers."""

    def shapes(texts: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(texts, _NUMBER, "0")

    sample = column.where(np.arange(len(column.rows)) < _SAMPLE)
    return is_in(shapes(cells), shapes(sample.cells.filter(sample.filled)))


def _likeness(row: Row, table: Table, ids: pa.Array) -> list[bool]:
    """For each cell that holds a value, whether it is like those of its column, or one of the ids."""
    cells = tidied(strings(row))
    pairs = [(cells[at : at + 1], column) for at, column in enumerate(table.columns[: min(len(row), _COMPARED)])]
    pairs = [(cell, column) for cell, column in pairs if cell[0].as_py().lower() not in ("", *NO_VALUE_WORDS)]
    return [bool(_like(cell, column)[0] or is_in(cell, ids)[0]) for cell, column in pairs]


def looks_like_data(row: Row, table: Table, ids: pa.Array) -> bool:
    """Whether a line is like the table's rows. ids: those that the tables have."""
    like = _likeness(row, table, ids)
    return len(like) > 1 and like[0] and 2 * sum(like) > len(like) and not any(row[len(table.columns) + 1 :])


def looks_like_data_but_for_its_id(row: Row, table: Table) -> bool:
    """An id that no other row has may look like a name. But columns are also named 0, 1, 2 or by year."""
    like, rest = _likeness(row, table, strings([]))[1:], row[1:_COMPARED]
    return len(like) > 1 and all(like) and not (all(map(str.isdigit, rest)) and len(set(rest)) == len(rest))


def first_row_and_sample(table: Table) -> tuple[Row, Table]:
    """And a sample of the rows below it."""
    sample = np.arange(len(table)) < _SAMPLE
    first = [column.where(sample).cells[0].as_py() for column in table.columns[:_COMPARED]]
    sample[0] = False
    return first, replace(table, columns=table.columns[:_COMPARED]).where(sample)


def starts_with_names(table: Table) -> bool:
    """Whether its first row has a word where all others have numbers, and is not otherwise like them."""
    row, below = first_row_and_sample(table)
    if len(table) < 3 or has_comment_mark(row) or looks_like_data_but_for_its_id(row, below):
        return False
    return any(
        cell.lower() not in ("", *NO_VALUE_WORDS)
        and not re.fullmatch(_NUMBER, cell)
        and matches(column.cells, _NUMBER).all()
        for cell, column in zip(row, below.columns, strict=True)
    )


def warn_of_odd_first_row(table: Table, ids: pa.Array, notes: list[str]) -> None:
    """Where all cells are words, only this tells a header. ids: those that the other tables have."""
    if not table.has_header and len(table) > 2:
        row, below = first_row_and_sample(table)
        if not any(_likeness(row, below, ids)):
            notes.append(
                f"Warning: {table.file}: the first row ({short_list(row)}) is read as data, but is unlike the others. "
                "If it is a header, name its columns in the dataset.*_column keys."
            )


def without_stray_nodes(table: Table, id_name: str, label_name: str | None, ends: pa.Array, notes: list[str]) -> Table:
    """A line of totals has no label and no edge; as a node it would skew every column's scale.

    A row that starts with # is a node if an edge names it, or if it has cells as the nodes have.
    """
    ids, label = table[id_name], table.find(label_name)
    stray = matches(ids.cells, _TOTAL) & ~(label.filled if label else np.zeros(len(table), bool))
    if (doubted := possible_comments(table)).any():
        rows, rest = table.where(doubted), table.where(~doubted)
        # Above a table without a header, a comment often names the columns.
        heading = np.logical_and.accumulate(doubted)[doubted] & (not table.has_header and len(rest) > 0)
        tag, filled, like = _is_tag(rows.columns[0]), np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        for column, others in zip(rows.columns[1:], rest.columns[1:], strict=True):
            filled |= column.filled
            like |= _like(column.cells, others) if not (like | (tag & ~heading)).all() else False
        node = (tag & filled & ~heading) | (like & ~_only_marks(rows.columns[0]))
        stray[doubted] = ~(node | (tag & ~heading & node.any()))
    stray[stray] = ~is_in(ids.cells.filter(stray), ends)
    return _without(table, stray, "nodes", notes)


def without_stray_edges(table: Table, end_names: Sequence[str], listed: pa.Array, notes: list[str]) -> Table:
    """A row that starts with # is an edge if it names a listed node, or if other rows show that ids start so."""
    if not (stray := possible_comments(table)).any():
        return table
    rows = table.where(stray)
    first, (source, target) = rows.columns[0], (rows[name] for name in end_names)
    disabled = is_in(pc.utf8_ltrim(first.cells, f"{COMMENT_MARKS} "), listed) | _only_marks(first)  # as in #3,4
    edge = is_in(first.cells, listed) | ((is_in(source.cells, listed) | is_in(target.cells, listed)) & ~disabled)
    if edge.any() or matches(listed, rf"[{COMMENT_MARKS}].*").any():
        edge |= _is_tag(first) & source.filled & target.filled
    stray[stray] = ~edge
    return _without(table, stray, "edges", notes)


def possible_comments(table: Table) -> np.ndarray:
    """Those that may be comments."""
    column = table.columns[0]
    return (
        matches(column.cells, rf"(?s)[{COMMENT_MARKS}].*|```") if column.is_text else np.zeros(len(column.rows), bool)
    )


def _is_tag(column: Column) -> np.ndarray:
    return matches(column.cells, rf"[{COMMENT_MARKS}]+[^\s{COMMENT_MARKS}]\S*")


def _only_marks(column: Column) -> np.ndarray:
    """Where spaces separate cells, this is how a comment starts."""
    return matches(column.cells, rf"[{COMMENT_MARKS}]+") & (column.separator == " ")


def _without(table: Table, stray: np.ndarray, part: str, notes: list[str]) -> Table:
    if stray.any():
        for column in table.where(stray).columns:
            column.refuse(matches(column.cells, r"(?s).*\n.*"), "a quote in this comment hides later rows. Delete it.")
        if stray.all():
            raise DataError(f"{table.file} has only comments or totals, and no {part}. Add at least one row.")
        first = table.columns[0].where(stray)
        rows = [f"row {row} ({cell[:30]!r})" for row, cell in zip(first.rows, first.cells.to_pylist(), strict=True)]
        notes.append(f"{table.file}: left out as comments or totals, not {part}: {short_list(rows)}.")
    return table.where(~stray)
