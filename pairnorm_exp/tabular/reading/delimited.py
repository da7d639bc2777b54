"""Reads a CSV file, or any other text with a separator between its cells, into a table."""

import csv
import gzip
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...data.limits import check_table_size
from ...errors import DataError
from .header import (
    COMMENT_MARKS,
    HEADER_SEARCH_LINES,
    Row,
    RowsBySeparator,
    TableStart,
    WantedNames,
    find_start,
    is_prose,
    table_below,
)
from .options import Options
from .table import Column, Table, TableKind

_SEPARATORS = ("\t", ";", "|", ",", " ")  # a comma or a space may also stand within a cell, so they come last
_NAMES_OF_TAB = ("tab", "\\t")
_MOST_COMMENTS = 1000  # lines above the header
_LONGEST_LINE = 2**24  # characters that are read before the size is checked
_BLOCK_CHARACTERS = 2**22


def open_maybe_gzipped(path: Path, mode: str, encoding: str | None = None) -> IO[Any]:
    """Opens a file, and decompresses it while it is read if its name ends in .gz."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, encoding=encoding)


def read_delimited(path: Path, kind: TableKind, wanted: WantedNames, options: Options) -> Table:
    """Returns the table in a text file, with every cell as text."""
    with open_maybe_gzipped(path, "rt", options.encoding) as file:
        first_lines = _read_first_lines(file, path)
        if not "".join(first_lines).strip():
            raise DataError(f"{path} is empty. It needs a header row with {' and '.join(wanted.needed)}.")

        splits_at_any_blank = (
            kind == "edges" and options.separator in (None, " ") and _mixes_spaces_and_tabs(first_lines)
        )
        if splits_at_any_blank:
            first_lines = [line.replace("\t", " ") for line in first_lines]
        start = find_start(_split_in_every_way(first_lines, options.separator), wanted, options.header)
        rest_has_marks = _scan_rest(file, path=path, rows_read=len(first_lines), width=len(start.names))
    if first_lines[0].startswith("%%MatrixMarket"):
        raise DataError(f"{path} is a MatrixMarket file. Delete its first line, and the line with the matrix's size.")

    first_table_line = start.lines_above - 1 if start.has_header else start.lines_above
    padded = splits_at_any_blank or _is_padded(first_lines[first_table_line:], start.separator or ",")
    skipped_rows = []
    if rest_has_marks or _has_marked_line("".join(first_lines[start.lines_above :])):
        skipped_rows = _wide_comments(path, start, options.encoding)

    with _open_below_start(path, start, options.encoding) as file:
        frame = _parse(
            file,
            start=start,
            separator=r"\s+" if splits_at_any_blank else start.separator,
            skipped_rows=skipped_rows,
            padded=padded,
        )
    row_numbers = np.delete(np.arange(len(frame) + len(skipped_rows)), skipped_rows) + start.lines_above + 1
    if not isinstance(frame.index, pd.RangeIndex):  # pandas makes an index of what the first row has too many
        raise _too_many_cells(row_numbers[0])

    columns = [
        Column(name="", values=_as_arrow(cells, padded), file=str(path), rows=row_numbers, separator=start.separator)
        for _, cells in frame.items()
    ]
    return table_below(start, str(path), columns)


def _read_first_lines(file: IO[str], path: Path) -> list[str]:
    """Returns the lines among which the header is looked for."""
    lines: list[str] = []
    comments = 0
    characters = 0
    while len(lines) < HEADER_SEARCH_LINES + min(comments, _MOST_COMMENTS):
        line = file.readline(_LONGEST_LINE)
        if not line:
            break
        lines.append(line)
        if line.startswith(tuple(COMMENT_MARKS)):
            comments += 1
        characters += len(line)
        check_table_size(str(path), cells=0, characters=characters)
    return lines


def _scan_rest(file: IO[str], path: Path, rows_read: int, width: int) -> bool:
    """Refuses a file that is too large to parse, and says whether any line of its rest starts with a comment mark."""
    rows = rows_read
    characters = 0
    has_marks = False
    while block := file.read(_BLOCK_CHARACTERS):
        rows += block.count("\n")
        characters += len(block)
        has_marks = has_marks or _has_marked_line(block)
        check_table_size(str(path), cells=rows * width, characters=characters)
    return has_marks


def _has_marked_line(text: str) -> bool:
    return any(text.startswith(mark) or f"\n{mark}" in text for mark in COMMENT_MARKS)


def _mixes_spaces_and_tabs(lines: list[str]) -> bool:
    """Says whether both spaces and tabs stand between numbers, as in some of KONECT's files."""
    data = "".join(line for line in lines if not line.startswith(tuple(COMMENT_MARKS)))
    has_only_numbers = bool(re.fullmatch(r"[\d\s.eE+-]+", data))
    has_space_between_digits = bool(re.search(r"\d +\d", data))
    return has_only_numbers and has_space_between_digits and "\t" in data


def _split_in_every_way(lines: list[str], given_separator: str | None) -> RowsBySeparator:
    rows_by_separator: dict[str | None, list[Row]] = {}
    for separator in _possible_separators(given_separator):
        rows_by_separator[separator] = [_split_line(line, separator) for line in lines]
    return rows_by_separator


def _possible_separators(given: str | None) -> tuple[str, ...]:
    if given is None:
        return _SEPARATORS
    if given in _NAMES_OF_TAB:
        return ("\t",)
    if len(given) != 1:
        raise DataError(f"dataset.separator={given} is not one character or the word tab.")
    return (given,)


def _split_line(line: str, separator: str) -> Row:
    line = line.rstrip(" \n")
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a cell is too long for the csv module, as the whole line of a wide table is
        return line.split(separator)


def _is_padded(lines: list[str], separator: str) -> bool:
    """Says whether spaces around cells belong to the file's layout. If not, they are part of an id or a label."""
    if separator == " ":
        return True
    escaped = re.escape(separator)
    has_space_before_quote = any(re.search(f'(^|{escaped}) +"', line) for line in lines)
    is_spaced = [bool(re.search(f" {escaped}|{escaped} ", line)) for line in lines if line.strip()]
    first_is_spaced = any(is_spaced[:1])
    others_are_spaced = all(is_spaced[1:])
    return has_space_before_quote or first_is_spaced or others_are_spaced


def _open_below_start(path: Path, start: TableStart, encoding: str) -> IO[str]:
    file = open_maybe_gzipped(path, "rt", encoding)
    for _ in range(start.lines_above):
        file.readline()
    return file


def _wide_comments(path: Path, start: TableStart, encoding: str) -> list[int]:
    """Returns the rows, counted from the start, that are comments with more cells than a row of data can have.

    Whether any other row with a comment mark is a comment, only the ids can tell.
    """
    width = len(start.names)
    with _open_below_start(path, start, encoding) as file:
        rows = csv.reader(file, delimiter=start.separator or ",", skipinitialspace=True)
        return [index for index, row in enumerate(rows) if any(row[width:]) and is_prose(row, start.separator)]


def _parse(
    file: IO[str], start: TableStart, separator: str | None, skipped_rows: list[int], padded: bool
) -> pd.DataFrame:
    try:
        return pd.read_csv(
            file,
            sep=separator,
            header=None,
            names=range(len(start.names) + 1),  # one spare column takes a separator at the end of each row
            skiprows=skipped_rows,
            dtype="string[pyarrow]",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=padded,
        )
    except pd.errors.ParserError as error:
        line = re.search(r"in line (\d+)", str(error))
        if line is None:
            raise
        raise _too_many_cells(int(line[1]) + start.lines_above) from None


def _too_many_cells(row: int) -> Exception:
    """Returns an error of the parser's own class, so that it gets the same advice as the parser's errors."""
    return pd.errors.ParserError(f"row {row} has more cells than the header")


def _as_arrow(cells: pd.Series, padded: bool) -> pa.Array:
    texts = pa.chunked_array(cells.array.__arrow_array__()).combine_chunks()
    texts = texts.cast(pa.large_string()).fill_null("")
    return pc.utf8_trim_whitespace(texts) if padded else texts
