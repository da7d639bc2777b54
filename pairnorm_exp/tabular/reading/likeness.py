"""Tells a row of data from a header, a title or a comment, by whether its cells are like those of the other rows."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .header import Row, has_comment_mark
from .spelling import NO_VALUE_WORDS
from .table import Column, Table, comparable_texts, is_in, matches, text_array

FEWEST_ROWS_TO_COMPARE = 3  # the first row, and two that show what is usual

_NUMBER = r"[+-]?\.?\d[\d.,]*(?:[eE][+-]?\d+)?"
_SAMPLED_ROWS = 1000
_COMPARED_COLUMNS = 20


def are_like_column(cells: pa.Array, column: Column) -> np.ndarray:
    """Says for each cell whether the column has one that differs from it at most in its numbers, as u7 from u12."""
    sample = column.where(np.arange(len(column.rows)) < _SAMPLED_ROWS)
    return is_in(_shapes(cells), _shapes(sample.cells.filter(sample.filled)))


def cell_likeness(row: Row, table: Table, ids: pa.Array) -> list[bool]:
    """Says for each cell of the row that holds a value whether it is like those of its column, or is one of the ids."""
    cells = comparable_texts(text_array(row))
    compared_columns = table.columns[: min(len(row), _COMPARED_COLUMNS)]
    likeness = []
    for position, column in enumerate(compared_columns):
        cell = cells[position : position + 1]
        if _holds_value(cell[0].as_py()):
            likeness.append(bool(are_like_column(cell, column)[0] or is_in(cell, ids)[0]))
    return likeness


def looks_like_data(row: Row, table: Table, ids: pa.Array) -> bool:
    """Says whether the first cell of a row and most of its cells are like the table's, or are among the ids."""
    likeness = cell_likeness(row, table, ids)
    if len(likeness) < 2:
        return False
    most_are_alike = 2 * sum(likeness) > len(likeness)
    is_too_wide = any(row[len(table.columns) + 1 :])  # the table may have lost an index column
    return likeness[0] and most_are_alike and not is_too_wide


def looks_like_data_but_for_its_id(row: Row, table: Table) -> bool:
    """Says whether all cells of a row after the first are like the table's. A lone id may well look like a name."""
    likeness = cell_likeness(row, table, ids=text_array([]))[1:]
    if len(likeness) < 2 or not all(likeness):
        return False
    # Columns are also named 0, 1, 2, or by year.
    rest = row[1:_COMPARED_COLUMNS]
    may_be_numbered_names = all(cell.isdigit() for cell in rest) and len(set(rest)) == len(rest)
    return not may_be_numbered_names


def first_row_and_sample(table: Table) -> tuple[Row, Table]:
    """Returns the first row, and a sample of the rows below it. Of a wide table, both have only the first columns."""
    columns = table.columns[:_COMPARED_COLUMNS]
    in_sample = np.arange(len(table)) < _SAMPLED_ROWS
    first_row = [column.where(in_sample).cells[0].as_py() for column in columns]
    in_sample[0] = False
    return first_row, replace(table, columns=columns).where(in_sample)


def starts_with_names(table: Table) -> bool:
    """Says whether the first row has a word where all others have numbers, and is not otherwise like them."""
    first_row, sample = first_row_and_sample(table)
    if len(table) < FEWEST_ROWS_TO_COMPARE or has_comment_mark(first_row):
        return False
    if looks_like_data_but_for_its_id(first_row, sample):
        return False
    for cell, column in zip(first_row, sample.columns, strict=True):
        is_word = _holds_value(cell) and not re.fullmatch(_NUMBER, cell)
        if is_word and matches(column.cells, _NUMBER).all():
            return True
    return False


def _shapes(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _NUMBER, "0")


def _holds_value(cell: str) -> bool:
    return cell != "" and cell.lower() not in NO_VALUE_WORDS
