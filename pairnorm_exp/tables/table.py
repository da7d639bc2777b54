"""A table whose cells remember their file and row.

Columns are Arrow arrays: an operation on one costs a tenth of what it does on a Series, which counts in a wide table.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError

MAX_CELLS = 50_000_000
MAX_CHARACTERS = 2**30  # after decompression

Source = Any  # a path, or a DataFrame


def check_table_size(file: str, cells: int, characters: int = 0) -> None:
    if cells > MAX_CELLS or characters > MAX_CHARACTERS:
        raise DataError(
            f"{file} is over the limit of {MAX_CELLS:,} cells or {MAX_CHARACTERS // 2**20:,} MiB of text. "
            "Use dataset=npz, or pass a Data object to run()."
        )


def canonical_name(name: Any) -> str:
    """Column names match whatever their case and spacing."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", str(name))).strip().casefold()


def is_position(name: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]+", name))


def strings(texts: Iterable[str]) -> pa.Array:
    return pa.array(list(texts), pa.large_string())


def tidied(texts: pa.Array) -> pa.Array:
    """The form in which texts are compared: no spaces around them, and accents composed."""
    texts = pc.utf8_trim_whitespace(texts)
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    words = texts.dictionary_encode()
    return strings(unicodedata.normalize("NFC", word) for word in words.dictionary.to_pylist()).take(words.indices)


def as_numpy(truths: pa.Array) -> np.ndarray:
    return truths.to_numpy(zero_copy_only=False)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return as_numpy(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def any_contains(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def is_in(texts: pa.Array, known: pa.Array) -> np.ndarray:
    return as_numpy(pc.is_in(texts, known))


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: pa.Array  # text, with "" for an empty cell; or numbers or lists of numbers, with null
    file: str
    rows: np.ndarray  # as a spreadsheet numbers them
    separator: str | None = None  # None unless the file is text
    has_stored_numbers: bool = (
        False  # text among which numbers were stored as such, so that their decimal mark is known
    )
    number: int | None = None  # from 1, if it has no name

    @property
    def is_text(self) -> bool:
        return pa.types.is_large_string(self.values.type)

    @property
    def is_list(self) -> bool:
        return pa.types.is_large_list(self.values.type)

    @cached_property
    def written(self) -> pa.Array:
        """The cells as the user's own programs see them."""
        if self.is_text:
            return self.values
        if self.is_list:
            return strings(str(cell) if cell else "" for cell in self.values.to_pylist())
        if pa.types.is_integer(self.values.type):
            return self.values.cast(pa.large_string()).fill_null("")
        # Whole numbers turn into floats when one is missing.
        numbers = self.values.to_numpy(zero_copy_only=False)
        return strings(np.where(np.isnan(numbers), "", pd.Series(numbers.astype(str)).str.removesuffix(".0")))

    @cached_property
    def cells(self) -> pa.Array:
        return tidied(self.written)

    @cached_property
    def filled(self) -> np.ndarray:
        if not self.is_text:
            return as_numpy(self.values.is_valid())
        return as_numpy(pc.binary_length(self.cells)) > 0

    @cached_property
    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different cells, and each row's place among them."""
        encoded = self.cells.dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    @property
    def nearly_unique(self) -> bool:
        """As names are. Fewer than ten cells cannot show it."""
        filled = int(self.filled.sum())
        return filled >= 10 and len(pc.unique(self.cells.filter(self.filled))) >= 0.9 * filled

    @property
    def place(self) -> str:
        return f"{self.file}, column {self.name!r}"

    def where(self, kept: np.ndarray) -> "Column":
        return self if kept.all() else replace(self, values=self.values.filter(kept), rows=self.rows[kept])

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raises for the first row where `bad` holds. A {} in `problem` becomes the cell."""
        if bad.any():
            at = int(bad.argmax())
            cell = repr(replace(self, values=self.values[at : at + 1]).cells[0].as_py()[:60])
            raise DataError(f"{self.file}, row {self.rows[at]}, column {self.name!r}: {problem.replace('{}', cell, 1)}")


@dataclass(frozen=True, eq=False)
class Table:
    file: str
    columns: Sequence[Column]
    has_header: bool = True  # if not, the columns' names are their positions
    header_row: int | None = None  # None unless the header was a row like any other
    title: Sequence[tuple[int, list[str]]] = ()  # the rows above the header, with their numbers
    notes: Sequence[str] = field(default_factory=list)
    index: Column | None = None  # an unnamed first column, which is not among `columns`

    def __len__(self) -> int:
        return len(self.columns[0].rows) if self.columns else 0

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {canonical_name(column.name): column for column in self.columns}

    def find(self, name: str | None) -> Column | None:
        if name and not self.has_header and is_position(name) and -len(self.columns) <= int(name) < 0:
            return self.columns[int(name)]
        return None if name is None else self._by_name.get(canonical_name(name))

    def __getitem__(self, name: str) -> Column:
        return self._by_name[canonical_name(name)]

    def where(self, kept: np.ndarray) -> "Table":
        return self if kept.all() else replace(self, columns=[column.where(kept) for column in self.columns])


def without_blanks(table: Table) -> Table:
    """Drops blank rows, blank unnamed columns and a leading index column.

    Names that repeat or are absent are left for `check_names`: the row may turn out to be no header.
    """
    filled = np.zeros(len(table), bool)
    for column in table.columns:
        filled |= column.filled
    table = table.where(filled)
    kept: list[Column] = []
    notes, index = list(table.notes), None
    for place, column in enumerate(table.columns, 1):
        if column.name and not re.fullmatch(r"Unnamed: [\d.]+", column.name):
            kept.append(column)
        elif not kept and column.filled.all():
            notes.append(f"{table.file}: the unnamed first column was taken for an index and left out.")
            index = column
        elif column.filled.any():
            kept.append(replace(column, name="", number=place))
    return replace(table, columns=kept, notes=notes, index=index)


def check_names(table: Table) -> None:
    for column in table.columns:
        if not column.name:
            raise DataError(
                f"{table.file}, row {column.rows[column.filled.argmax()]}, column {column.number}: this cell has no "
                "header. Name its column, or put quotes around cells that hold the separator."
            )
        if table[column.name] is not column:
            raise DataError(f"{table.file} has two columns named {table[column.name].name!r}. Rename or delete one.")
