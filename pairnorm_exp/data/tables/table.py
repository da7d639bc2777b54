"""A CSV, TSV or Parquet file as a table whose cells remember their row."""

import csv
import gzip
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow
import pyarrow.parquet

from ...errors import DataError

MAX_CELLS = 50_000_000
MAX_CHARACTERS = 2**30  # after decompression
_HEADER_WITHIN = 50  # lines
_SEPARATORS = (",", ";", "\t", "|", " ")

Source = Any  # a path, or a DataFrame


def canonical(name: Any) -> str:
    """Column names match whatever their case and spacing."""
    return re.sub(r"[\s_]+", " ", str(name)).strip().casefold()


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame  # text, stripped; Parquet's numbers stay numbers. The index holds the row numbers
    separator: str | None
    notes: list[str]

    def find(self, name: str) -> str | None:
        return next((column for column in self.cells if canonical(column) == canonical(name)), None)

    def require(self, name: str, key: str) -> str:
        column = self.find(name)
        if column is None:
            raise _no_column(self.path, name, key, list(self.cells))
        return column

    def text(self, column: str) -> pd.Series:
        values = self.cells[column]
        if not pd.api.types.is_numeric_dtype(values):
            return values
        # Parquet's whole numbers turn into floats when one is missing.
        return values.astype("string").fillna("").str.replace(r"\.0$", "", regex=True)

    def refuse(self, bad: pd.Series, column: str, problem: str) -> None:
        """Raises for the first row where `bad` holds. A {} in `problem` becomes the cell."""
        if bad.any():
            row = bad.idxmax()
            cell = repr(self.text(column)[row][:60])
            raise DataError(f"{self.path}, row {row}, column {column!r}: {problem.replace('{}', cell, 1)}")


def _no_column(path: Path, name: str, key: str, columns: list[str]) -> DataError:
    seen = ", ".join(repr(column[:30]) for column in columns[:12])
    return DataError(f"{path} has no column {name!r}; it has {seen}. Add a header row, or set dataset.{key}.")


def read_table(source: Source, required: Mapping[str, str], separator: str | None, encoding: str) -> Table:
    """required: the names that mark the header row, by the config key that sets each."""
    path = Path("the DataFrame") if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    try:
        if isinstance(source, pd.DataFrame):
            cells, separator = _from_frame(source.copy()), None
        elif path.suffix.lower() in (".parquet", ".pq"):
            cells, separator = _read_parquet(path), None
        elif path.suffix.lower() == ".npz":
            raise DataError(f"{path} is not a table. Write dataset=npz dataset.path={path}.")
        elif path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise DataError(f"{path} is a workbook. Save the sheet as CSV UTF-8.")
        else:
            cells, separator = _read_text(path, required, separator, encoding)
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as CSV UTF-8, or set dataset.encoding "
            "(Excel on Windows writes cp1252 or utf-16)."
        ) from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        if found := re.search(r"in line (\d+)", cause):
            cause = f"row {found[1]} has more cells than the header"
        raise DataError(
            f"{path}: {cause}. Put quotes around cells that hold the separator, and close each quote."
        ) from error
    except (OSError, EOFError, zlib.error, pyarrow.ArrowException) as error:
        raise DataError(
            f"{path} cannot be read: {getattr(error, 'strerror', None) or error}. Check the path and the file."
        ) from error
    table = _tidy(path, cells, separator)
    for key, name in required.items():
        table.require(name, key)
    if table.cells.empty:
        raise DataError(f"{path} is empty below its header. Add at least one row.")
    return table


def _check_size(path: Path, rows: int, columns: int, characters: int = 0) -> None:
    if rows * columns > MAX_CELLS or characters > MAX_CHARACTERS:
        raise DataError(
            f"{path} is over the limit of {MAX_CELLS:,} cells or {MAX_CHARACTERS // 2**20:,} MiB of text. "
            "Use dataset=npz, or pass a Data object to run()."
        )


def _read_parquet(path: Path) -> pd.DataFrame:
    shape = pyarrow.parquet.read_metadata(path)
    _check_size(path, shape.num_rows, shape.num_columns)
    return _from_frame(pd.read_parquet(path, dtype_backend="numpy_nullable"))


def _from_frame(cells: pd.DataFrame) -> pd.DataFrame:
    cells = cells.reset_index(drop=cells.index.name is None or cells.index.name in cells)
    for column in cells:
        if not pd.api.types.is_numeric_dtype(cells[column]) or pd.api.types.is_bool_dtype(cells[column]):
            cells[column] = cells[column].astype("string").fillna("").str.strip().str.normalize("NFC")
    return cells.set_axis(range(1, len(cells) + 1)).rename(columns=str)


def _open(path: Path, encoding: str) -> IO[str]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=encoding)


def _read_text(
    path: Path, required: Mapping[str, str], separator: str | None, encoding: str
) -> tuple[pd.DataFrame, str]:
    with _open(path, encoding) as file:
        top = list(islice(iter(lambda: file.readline(2**24), ""), _HEADER_WITHIN))
        skipped, separator, width = _find_header(path, top, required, separator)
        rows, characters = len(top), 0
        while block := file.read(2**22):
            rows, characters = rows + block.count("\n"), characters + len(block)
            _check_size(path, rows, width, characters)
    with _open(path, encoding) as file:
        for _ in range(skipped):
            file.readline()
        try:
            # One spare column takes a separator at the end of each row.
            options: dict[str, Any] = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
            cells = pd.read_csv(file, sep=separator, header=None, names=range(width + 1), dtype="string", **options)
        except pd.errors.ParserError as error:
            counted = re.sub(r"(?<=in line )\d+", lambda found: str(int(found[0]) + skipped), str(error))
            raise pd.errors.ParserError(counted) from error
    cells = cells.apply(lambda column: column.fillna("").str.strip().str.normalize("NFC")).set_axis(
        cells.index + skipped + 1
    )
    header = cells.iloc[0]
    # Joined exports repeat their header.
    suspects = cells[cells[0] == header[0]]
    return cells.drop(suspects.index[(suspects == header).all(axis=1)]).set_axis(list(header), axis=1), separator


def _find_header(
    path: Path, lines: list[str], required: Mapping[str, str], separator: str | None
) -> tuple[int, str, int]:
    """The header is the first line that holds the required names; that also tells the separator."""
    if not "".join(lines).strip():
        raise DataError(f"{path} is empty. It needs a header row with {' and '.join(required.values())}.")
    separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator)
    if separator is not None and len(str(separator)) != 1:
        raise DataError(f"dataset.separator={separator} is not one character or the word tab.")
    wanted = {canonical(name) for name in required.values()}
    readings = [
        (number, mark, next(csv.reader([line], delimiter=mark, skipinitialspace=True), []))
        for marks in ([[separator]] if separator else [_SEPARATORS[:-1], _SEPARATORS[-1:]])  # a title has spaces too
        for number, line in enumerate(lines)
        for mark in marks
        if len(line) < 100_000 or mark in line
    ]
    number, mark, names = max(
        readings, key=lambda reading: len(wanted & set(map(canonical, reading[2]))), default=(0, ",", [])
    )
    for key, name in required.items():
        if canonical(name) not in map(canonical, names):
            guess = (
                names if wanted & set(map(canonical, names)) else max((r[2] for r in readings[:4]), key=len, default=[])
            )
            raise _no_column(path, name, key, guess)
    return number, mark, len(names)


def _tidy(path: Path, cells: pd.DataFrame, separator: str | None) -> Table:
    """Drops blank rows, blank unnamed columns and a leading index column."""
    filled = (cells.notna() & (cells.astype("string") != "") if separator is None else cells != "").to_numpy(
        bool, na_value=False
    )
    cells, filled = cells[filled.any(1)], filled[filled.any(1)]
    kept: dict[str, int] = {}
    notes = []
    for place, name in enumerate(cells.columns):
        if name and not re.fullmatch(r"Unnamed: [\d.]+", name):
            if kept.setdefault(canonical(name), place) != place:
                raise DataError(f"{path} has two columns named {name!r}. Rename or delete one.")
        elif not kept and filled[:, place].all():
            notes.append(f"{path.name}: the unnamed first column was taken for an index and left out.")
        elif filled[:, place].any():
            raise DataError(
                f"{path}, row {cells.index[filled[:, place].argmax()]}, column {place + 1}: this cell has no header. "
                "Name its column, or put quotes around cells that hold the separator."
            )
    return Table(path, cells.iloc[:, list(kept.values())], separator, notes)
