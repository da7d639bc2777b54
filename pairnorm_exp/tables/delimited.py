"""CSV and its kin → a table."""

import csv
import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError
from .header import COMMENT_MARKS, HEADER_SEARCH_LINES, Row, TableStart, WantedNames, find_start, is_prose, table_below
from .limits import check_table_size
from .options import Options
from .table import Column, Table

_SEPARATORS = ("\t", ";", "|", ",", " ")  # a comma or a space may also stand within a cell
_MOST_COMMENTS = 1000  # lines above the header


def open_maybe_gzipped(path: Path, mode: str, encoding: str | None = None) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, encoding=encoding)


def read_delimited(path: Path, part: str, wanted: WantedNames, options: Options) -> Table:
    with open_maybe_gzipped(path, "rt", options.encoding) as file:
        top = _top(file, str(path))
        if not "".join(top).strip():
            raise DataError(f"{path} is empty. It needs a header row with {' and '.join(wanted.needed)}.")
        if blanks := part == "edges" and options.separator in (None, " ") and _mixes_blanks(top):
            top = [line.replace("\t", " ") for line in top]
        readings = {mark: [_split(line, mark) for line in top] for mark in _separators(options.separator)}
        start = find_start(readings, wanted, options.header)  # type: ignore[arg-type]
        rows, characters, commented = len(top), 0, _has_marks("".join(top[start.lines_above :]))
        while block := file.read(2**22):
            rows, characters = rows + block.count("\n"), characters + len(block)
            commented = commented or _has_marks(block)
            check_table_size(str(path), rows * len(start.names), characters)
    if top[0].startswith("%%MatrixMarket"):
        raise DataError(f"{path} is a MatrixMarket file. Delete its first line, and the line with the matrix's size.")
    padded = blanks or _is_padded(top[max(0, start.lines_above - start.has_header) :], start.separator or ",")
    skipped = _wide_comments(path, start, options.encoding) if commented else []
    with _from_start(path, start, options.encoding) as file:
        try:
            frame = pd.read_csv(
                file,
                sep=r"\s+" if blanks else start.separator,
                header=None,
                names=range(len(start.names) + 1),  # one spare column takes a separator at the end of each row
                skiprows=skipped,
                dtype="string[pyarrow]",
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=padded,
            )
        except pd.errors.ParserError as error:
            found = re.search(r"in line (\d+)", str(error))
            raise _too_wide(path, int(found[1]) + start.lines_above) if found else error from None
    numbers = np.delete(np.arange(len(frame) + len(skipped)), skipped) + start.lines_above + 1
    if not isinstance(frame.index, pd.RangeIndex):  # pandas makes an index of what the first row has too many
        raise _too_wide(path, numbers[0])
    texts = (pa.chunked_array(column.array.__arrow_array__()).combine_chunks() for _, column in frame.items())
    cells = (text.cast(pa.large_string()).fill_null("") for text in texts)
    cells = (pc.utf8_trim_whitespace(text) if padded else text for text in cells)
    return table_below(start, str(path), [Column("", one, str(path), numbers, start.separator) for one in cells])


def _top(file: IO[str], name: str) -> list[str]:
    lines: list[str] = []
    comments = characters = 0
    while len(lines) < HEADER_SEARCH_LINES + min(comments, _MOST_COMMENTS) and (line := file.readline(2**24)):
        lines.append(line)
        comments, characters = comments + line.startswith(tuple(COMMENT_MARKS)), characters + len(line)
        check_table_size(name, 0, characters)
    return lines


def _is_padded(lines: list[str], separator: str) -> bool:
    """Whether spaces belong to the file's layout. If not, they are part of an id or label that has them."""
    mark = re.escape(separator)
    spaced = [bool(re.search(f" {mark}|{mark} ", line)) for line in lines if line.strip()]
    opens_quote = any(re.search(f'(^|{mark}) +"', line) for line in lines)
    return separator == " " or opens_quote or any(spaced[:1]) or all(spaced[1:])


def _mixes_blanks(lines: list[str]) -> bool:
    """Whether both spaces and tabs stand between numbers, as in some of KONECT's files."""
    data = "".join(line for line in lines if not line.startswith(tuple(COMMENT_MARKS)))
    return bool(re.fullmatch(r"[\d\s.eE+-]+", data) and re.search(r"\d +\d", data)) and "\t" in data


def _separators(given: str | None) -> tuple[str, ...]:
    separator = {"tab": "\t", "\\t": "\t"}.get(given or "", given)
    if separator is not None and len(separator) != 1:
        raise DataError(f"dataset.separator={separator} is not one character or the word tab.")
    return (separator,) if separator else _SEPARATORS


def _split(line: str, separator: str) -> Row:
    try:
        return next(csv.reader([line.rstrip(" \n")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a cell too long for this module, as the whole line of a wide table is
        return line.rstrip(" \n").split(separator)


def _has_marks(text: str) -> bool:
    return text.startswith(tuple(COMMENT_MARKS)) or any(f"\n{mark}" in text for mark in COMMENT_MARKS)


def _from_start(path: Path, start: TableStart, encoding: str) -> IO[str]:
    file = open_maybe_gzipped(path, "rt", encoding)
    for _ in range(start.lines_above):
        file.readline()
    return file


def _wide_comments(path: Path, start: TableStart, encoding: str) -> list[int]:
    """The comments that have more cells than a row can. Whether another marked row is one, only the ids tell."""
    with _from_start(path, start, encoding) as file:
        rows: Iterator[Row] = csv.reader(file, delimiter=start.separator or ",", skipinitialspace=True)
        return [n for n, row in enumerate(rows) if any(row[len(start.names) :]) and is_prose(row, start.separator)]


def _too_wide(path: Path, row: int) -> Exception:
    return pd.errors.ParserError(f"row {row} has more cells than the header")
