"""Finds where a table starts among the first lines of a file or sheet, and which separator it has."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from .table import Column, Table, as_numpy, canonical_name, is_position, position_names

HEADER_SEARCH_LINES = 50  # not counting comments
COMMENT_MARKS = "#%"

Row = list[str]
RowsBySeparator = Mapping[str | None, Sequence[Row]]  # the same lines, as each possible separator splits them


class WantedNames(NamedTuple):
    """Holds the column names by which the header row is known."""

    needed: Sequence[str]
    likely: Sequence[str] = ()

    def count_in(self, row: Row) -> int:
        """Returns how many of the needed and likely names the row has."""
        wanted = {canonical_name(name) for name in [*self.needed, *self.likely]}
        return len(wanted & _canonical_names(row))

    def all_needed_in(self, row: Row) -> bool:
        """Says whether the row has every needed name."""
        needed = {canonical_name(name) for name in self.needed}
        return needed <= _canonical_names(row)

    def without_positions(self) -> "WantedNames":
        """Returns only the names that are no positions."""
        return WantedNames(
            needed=[name for name in self.needed if not is_position(name)],
            likely=[name for name in self.likely if not is_position(name)],
        )


class TableStart(NamedTuple):
    """Says where a table's data begin, and what stands above them."""

    lines_above: int  # before the first row of data
    separator: str | None  # None in a sheet
    names: Row  # without a header, the positions
    has_header: bool
    title: list[tuple[int, Row]]  # the rows above the header, with their numbers


def has_comment_mark(row: Row) -> bool:
    """Says whether a row starts as a comment does. It may yet be a row whose id is a hashtag."""
    return bool(row) and row[0].lstrip().startswith(tuple(COMMENT_MARKS))


def is_prose(row: Row, separator: str | None) -> bool:
    """Says whether a row starts with a comment mark, and is unlike a row whose id is a hashtag."""
    if not has_comment_mark(row):
        return False
    if separator == " ":
        return True
    space_or_only_marks = rf"\s|^[{COMMENT_MARKS}]+$"
    return bool(re.search(space_or_only_marks, row[0].strip()))


def find_start(rows_by_separator: RowsBySeparator, wanted: WantedNames, header: bool | None) -> TableStart:
    """Returns where the table starts. The header is the line that holds the wanted names, which tells the separator.

    Args:
        rows_by_separator: The first lines, as each possible separator splits them. The least ambiguous separator
            comes first.
        wanted: The names that the header should have.
        header: If it is False, a table without the wanted names has no header. Otherwise its likeliest line stands in
            as one.
    """
    if header is False:
        wanted = wanted.without_positions()  # a cell of data may well equal a position
    if wanted.needed:
        start = _start_below_wanted_names(rows_by_separator, wanted)
        if start is not None:
            return start

    separator = max(rows_by_separator, key=lambda candidate: _rows_with_several_cells(rows_by_separator[candidate]))
    rows = rows_by_separator[separator]
    filled = [index for index, row in enumerate(rows) if any(row)]
    unmarked = [index for index in filled if not has_comment_mark(rows[index])]
    without_plain_comments = [index for index in filled if not _is_plainly_comment(rows[index])]
    body = unmarked or without_plain_comments or [0]

    if header is False:
        starts_with_wanted_name = bool(wanted.needed) and wanted.count_in(rows[body[0]]) > 0
        if not starts_with_wanted_name:
            return TableStart(
                lines_above=without_plain_comments[0] if without_plain_comments else 0,
                separator=separator,
                names=position_names(max(len(rows[index]) for index in body)),
                has_header=False,
                title=[],
            )

    header_index = _likeliest_header(rows, body, wanted)
    return _start_below_header(rows, header_index=header_index, separator=separator, names=rows[header_index])


def table_below(start: TableStart, file: str, columns: Sequence[Column]) -> Table:
    """Returns the table that the header's names and the cells below it make.

    Args:
        start: Where the table starts.
        file: The name that messages give the table.
        columns: The cells below the start. Any column beyond the header's is left unnamed.
    """
    names = start.names + [""] * (len(columns) - len(start.names))
    table = Table(
        file=file,
        columns=[replace(column, name=name) for column, name in zip(columns, names, strict=True)],
        has_header=start.has_header,
        header_row=start.lines_above if start.has_header else None,
        title=start.title,
    )
    if not start.has_header or all(is_position(name) for name in start.names):
        return table
    return _without_repeated_header(table)


def _without_repeated_header(table: Table) -> Table:
    """Drops the rows that equal the header. Exports that were joined end to end have such rows."""
    equals_header = np.ones(len(table), bool)
    for column in table.columns:
        if not equals_header.any():
            break
        equals_header &= as_numpy(pc.equal(column.cells, column.name))
    return table.where(~equals_header)


def _canonical_names(row: Row) -> set[str]:
    # One call for the whole row is much quicker in a wide table than one for each cell.
    names = canonical_name("\0".join(row)).split("\0")
    return {name.strip() for name in names}


def _is_plainly_comment(row: Row) -> bool:
    """Says whether a row starts with comment marks that stand alone, as no hashtag does."""
    return bool(re.match(rf"[{COMMENT_MARKS}]+(\s|$)", row[0]))


def _rows_with_several_cells(rows: Sequence[Row]) -> tuple[int, int]:
    """Returns how many unmarked rows a separator has split and, to break a tie at none, how many marked ones."""
    split_rows = [row for row in rows if len(row) > 1]
    unmarked_count = sum(not has_comment_mark(row) for row in split_rows)
    if unmarked_count:
        return unmarked_count, 0
    return 0, len(split_rows)  # all ids may be hashtags


def _likeliest_header(rows: Sequence[Row], body: Sequence[int], wanted: WantedNames) -> int:
    """Returns the index of the row with the most wanted names. Of equals, the first that is as full as usual wins."""
    filled_cells = {index: sum(bool(cell) for cell in rows[index]) for index in body}
    [(usual_width, _)] = Counter(filled_cells.values()).most_common(1)
    return max(body, key=lambda index: (wanted.count_in(rows[index]), filled_cells[index] >= usual_width))


class _HeaderRank(NamedTuple):
    """Orders the lines that have the needed names. The lowest is the header."""

    minus_wanted_names: int
    split_at_spaces: bool  # a title has spaces too
    is_comment: bool
    line: int


def _start_below_wanted_names(rows_by_separator: RowsBySeparator, wanted: WantedNames) -> TableStart | None:
    """Returns the start below the best line that has all needed names, or None if no line has them."""
    candidates = []
    for separator, rows in rows_by_separator.items():
        for index, row in enumerate(rows):
            next_row = rows[index + 1] if index + 1 < len(rows) else None
            for names in _readings_as_header(row, next_row, separator):
                if not wanted.all_needed_in(names):
                    continue
                rank = _HeaderRank(
                    minus_wanted_names=-wanted.count_in(names),
                    split_at_spaces=separator == " ",
                    is_comment=has_comment_mark(row),
                    line=index,
                )
                start = _start_below_header(rows, header_index=index, separator=separator, names=names)
                candidates.append((rank, start))
    if not candidates:
        return None
    _, best_start = min(candidates, key=lambda candidate: candidate[0])
    return best_start


def _readings_as_header(row: Row, next_row: Row | None, separator: str | None) -> list[Row]:
    """Returns the lists of names that a row may stand for.

    NumPy and SNAP write the header as the last comment. But a column may be named # too, so a row that starts with
    a comment mark is tried both with the mark and without it.
    """
    is_marked = has_comment_mark(row)
    without_mark = row
    if is_marked:
        without_mark = [row[0].lstrip(f"{COMMENT_MARKS} "), *row[1:]]
    if separator == " " and without_mark and not without_mark[0]:
        without_mark = without_mark[1:]  # the mark was a cell of its own

    readings = []
    if len(without_mark) == len(row):
        readings.append(row)
    if is_marked and (next_row is None or len(next_row) <= len(without_mark)):
        readings.append(without_mark)
    if is_marked and separator == " " and next_row is not None:
        # Spaces also split a sentence, so such a comment is a header only if it is as wide as the row below it.
        return [names for names in readings if len(names) == len(next_row)]
    return readings


def _start_below_header(rows: Sequence[Row], header_index: int, separator: str | None, names: Row) -> TableStart:
    return TableStart(
        lines_above=header_index + 1,
        separator=separator,
        names=[name.strip() for name in names],
        has_header=True,
        title=[(number, row) for number, row in enumerate(rows[:header_index], start=1) if any(row)],
    )
