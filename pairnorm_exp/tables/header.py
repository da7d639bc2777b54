"""Where a table starts among the first lines of a file or sheet."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from .table import Column, Table, as_numpy, canonical_name, is_position

HEADER_SEARCH_LINES = 50  # lines, not counting comments
COMMENT_MARKS = "#%"  # what comments start with

Row = list[str]


class WantedNames(NamedTuple):
    """The names that mark the header row."""

    needed: Sequence[str]
    likely: Sequence[str] = ()

    def count_in(self, row: Row) -> int:
        return len({*map(canonical_name, [*self.needed, *self.likely])} & _as_names(row))

    def all_needed_in(self, row: Row) -> bool:
        return {*map(canonical_name, self.needed)} <= _as_names(row)


class TableStart(NamedTuple):
    lines_above: int  # the lines before the first row of data
    separator: str | None
    names: Row  # without a header, the positions
    has_header: bool
    title: list[tuple[int, Row]]


def _as_names(row: Row) -> set[str]:
    return {*map(str.strip, canonical_name("\0".join(row)).split("\0"))}  # at once, for a wide table's sake


def has_comment_mark(row: Row) -> bool:
    return bool(row) and row[0].lstrip().startswith(tuple(COMMENT_MARKS))


def is_prose(row: Row, separator: str | None) -> bool:
    """Marked, and unlike a row whose id is a hashtag."""
    return has_comment_mark(row) and (separator == " " or bool(re.search(rf"\s|^[{COMMENT_MARKS}]+$", row[0].strip())))


def _is_remark(row: Row) -> bool:
    return bool(re.match(rf"[{COMMENT_MARKS}]+(\s|$)", row[0]))


def find_start(readings: Mapping[str | None, Sequence[Row]], wanted: WantedNames, header: bool | None) -> TableStart:
    """The header is the first line that holds the wanted names; that also tells the separator.

    Args:
        readings: the first lines, as each possible separator splits them; the least ambiguous separator first.
        header: if False, a table without these names has no header. Otherwise its likeliest line stands in as one.
    """
    if header is False:  # a cell may well equal a position
        wanted = WantedNames(*([name for name in names if not is_position(name)] for names in wanted))
    if wanted.needed and (found := _named(readings, wanted)):
        return found

    def parted(separator: str | None) -> tuple[int, int]:
        rows = [row for row in readings[separator] if len(row) > 1]
        return sum(not has_comment_mark(row) for row in rows), len(rows) * all(
            map(has_comment_mark, rows)
        )  # all ids may be hashtags

    separator = max(readings, key=parted)
    rows = readings[separator]
    filled = [number for number, row in enumerate(rows) if any(row)]
    body = [n for n in filled if not has_comment_mark(rows[n])] or [n for n in filled if not _is_remark(rows[n])] or [0]
    if header is False and not (wanted.needed and wanted.count_in(rows[body[0]])):
        above = next((n for n in filled if not _is_remark(rows[n])), 0)
        return TableStart(above, separator, [*map(str, range(max(len(rows[n]) for n in body)))], False, [])
    [(width, _)] = Counter(sum(map(bool, rows[n])) for n in body).most_common(1)
    number = max(body, key=lambda n: (wanted.count_in(rows[n]), sum(map(bool, rows[n])) >= width))
    return _headed(rows, number, separator, rows[number])


def _named(readings: Mapping[str | None, Sequence[Row]], wanted: WantedNames) -> TableStart | None:
    candidates = []
    for separator, rows in readings.items():
        for number, row in enumerate(rows):
            # NumPy and SNAP write the header as the last comment. But a column may be named # too.
            bare = [row[0].lstrip(f"{COMMENT_MARKS} "), *row[1:]] if has_comment_mark(row) else row
            bare = bare[1:] if separator == " " and bare and not bare[0] else bare
            last = not any(len(below) > len(bare) for below in rows[number + 1 : number + 2])
            for names in [row] * (separator != " " or len(bare) == len(row)) + [bare] * (
                has_comment_mark(row) and last
            ):
                if wanted.all_needed_in(names) and (
                    separator != " " or not has_comment_mark(row) or _as_wide(rows, number, names)
                ):
                    rank = (
                        -wanted.count_in(names),
                        separator == " ",
                        has_comment_mark(row),
                        number,
                    )  # a title has spaces too
                    candidates.append((rank, _headed(rows, number, separator, names)))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _as_wide(rows: Sequence[Row], number: int, names: Row) -> bool:
    return all(len(below) == len(names) for below in rows[number + 1 : number + 2])


def _headed(rows: Sequence[Row], number: int, separator: str | None, names: Row) -> TableStart:
    title = [(at + 1, row) for at, row in enumerate(rows[:number]) if any(row)]
    return TableStart(number + 1, separator, [name.strip() for name in names], True, title)


def table_below(start: TableStart, file: str, columns: Sequence[Column]) -> Table:
    """columns: the cells below the start. Any beyond the header's are left unnamed."""
    names = start.names + [""] * (len(columns) - len(start.names))
    columns = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
    table = Table(file, columns, start.has_header, start.lines_above if start.has_header else None, start.title)
    # Joined exports repeat their header.
    again = np.full(len(table), start.has_header and not all(map(is_position, start.names)))
    for column in columns:
        if again.any():
            again &= as_numpy(pc.equal(column.cells, column.name))
    return table.where(~again)
