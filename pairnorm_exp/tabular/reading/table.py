"""A `Table` is a list of columns whose cells remember their file and row, so that an error can point to them.

Columns are Arrow arrays: an operation on one costs a tenth of what it does on a Series, which counts in a wide table.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError, Note

QUOTED_CHARACTERS = 60  # a message quotes at most so many of a cell

_FEWEST_CELLS_TO_SHOW_UNIQUENESS = 10
_NEARLY_UNIQUE_SHARE = 0.9
_PANDAS_UNNAMED = r"Unnamed: [\d.]+"

Source = Any  # a path, or a DataFrame
TableKind = Literal["nodes", "edges"]


def canonical_name(name: str) -> str:
    """Returns the form in which column names are compared, so that they match whatever their case and spacing."""
    composed = unicodedata.normalize("NFC", name)
    return re.sub(r"[\s_]+", " ", composed).strip().casefold()


def is_position(name: str) -> bool:
    """Says whether a column's name is a whole number, such as 0 or -1."""
    return bool(re.fullmatch(r"-?[0-9]+", name))


def position_names(count: int) -> list[str]:
    """Returns "0", "1" and so on, which are the names of the columns of a table without a header."""
    return [str(position) for position in range(count)]


def text_array(texts: Iterable[str]) -> pa.Array:
    """Returns the texts as an Arrow array of the type that all text columns have."""
    return pa.array(list(texts), pa.large_string())


def comparable_texts(texts: pa.Array) -> pa.Array:
    """Returns the form in which texts are compared: with no spaces around them, and with accents composed."""
    texts = pc.utf8_trim_whitespace(texts)
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    # Composing runs in Python, so each different text is composed only once.
    encoded = texts.dictionary_encode()
    composed = text_array(unicodedata.normalize("NFC", word) for word in encoded.dictionary.to_pylist())
    return composed.take(encoded.indices)


def as_numpy(array: pa.Array) -> np.ndarray:
    """Returns an Arrow array as a NumPy array, which is a copy where it has to be."""
    return array.to_numpy(zero_copy_only=False)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Says for each text whether the whole of it matches the regular expression."""
    return as_numpy(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def any_contains(texts: pa.Array, pattern: str) -> bool:
    """Says whether a part of any text matches the regular expression."""
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def is_in(texts: pa.Array, known: pa.Array) -> np.ndarray:
    """Says for each text whether it is one of the known texts."""
    if not len(texts):  # Arrow would still index all the known ones
        return np.zeros(0, bool)
    return as_numpy(pc.is_in(texts, known))


class DistinctCells(NamedTuple):
    """Holds the different cells of a column, so that each of them needs to be looked at only once."""

    words: list[str]
    word_of_row: np.ndarray  # (rows,): each row's place in `words`


class FirstMentions(NamedTuple):
    """Holds a column without its repeats. An edge table names each node many times, so this is much shorter."""

    column: "Column"  # only the first row of each value
    place_of_row: np.ndarray  # (rows,): each original row's place in `column`


@dataclass(frozen=True, eq=False)
class Column:
    """Holds the cells of one column, and where each of them came from."""

    name: str
    values: pa.Array  # text, with "" for an empty cell; or numbers or lists of numbers, with null
    file: str
    rows: np.ndarray  # as a spreadsheet numbers them
    separator: str | None = None  # None unless the file is text
    has_stored_numbers: bool = False  # some of its text was stored as numbers, so the decimal mark is known
    stored_type: str | None = None  # the type that its cells came in, as `stored_types` names it; None for text
    unusable_type: str | None = None  # its type in a Parquet file, if no feature can be made of that
    is_category: bool = False  # its dtype says so
    number: int | None = None  # its place in the file, from 1, if it has no name

    @property
    def is_text(self) -> bool:
        return pa.types.is_large_string(self.values.type)

    @property
    def is_list(self) -> bool:
        return pa.types.is_large_list(self.values.type)

    @cached_property
    def written(self) -> pa.Array:
        """Returns the cells as text, as the user's own programs see them."""
        if self.is_text:
            return self.values
        if self.is_list:
            return text_array(str(cell) if cell else "" for cell in self.values.to_pylist())
        if pa.types.is_integer(self.values.type):
            return self.values.cast(pa.large_string()).fill_null("")
        numbers = as_numpy(self.values)
        # Whole numbers turn into floats when one is missing, and the user never wrote that ".0".
        texts = pd.Series(numbers.astype(str)).str.removesuffix(".0")
        return text_array(np.where(np.isnan(numbers), "", texts))

    @cached_property
    def cells(self) -> pa.Array:
        """Returns the cells as text, in the form in which they are compared."""
        return comparable_texts(self.written)

    @cached_property
    def filled(self) -> np.ndarray:
        """Says for each row whether its cell is not empty."""
        if not self.is_text:
            return as_numpy(self.values.is_valid())
        return as_numpy(pc.binary_length(self.cells)) > 0

    @cached_property
    def distinct(self) -> DistinctCells:
        """Returns the different cells, and each row's place among them."""
        encoded = self.cells.dictionary_encode()
        return DistinctCells(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())

    @cached_property
    def first_mentions(self) -> FirstMentions:
        """Returns the rows whose value no earlier row has. Numbers are compared without being turned into text."""
        values = self.written if self.is_list else self.values
        places = values.dictionary_encode(null_encoding="encode").indices.to_numpy()
        # Values are numbered as they first appear, so each new one raises the highest number so far.
        is_first = np.diff(np.maximum.accumulate(places), prepend=np.int32(-1)) > 0
        return FirstMentions(replace(self, values=self.values.filter(is_first), rows=self.rows[is_first]), places)

    @property
    def nearly_unique(self) -> bool:
        """Says whether nearly every filled cell differs from all others, as names do."""
        filled_count = int(self.filled.sum())
        if filled_count < _FEWEST_CELLS_TO_SHOW_UNIQUENESS:
            return False
        different_count = len(pc.unique(self.cells.filter(self.filled)))
        return different_count >= _NEARLY_UNIQUE_SHARE * filled_count

    @property
    def place(self) -> str:
        """Returns the words with which a message points to this column."""
        return f"{self.file}, column {self.name!r}"

    def where(self, kept: np.ndarray) -> "Column":
        """Returns the column with only the rows for which `kept` holds."""
        if kept.all():
            return self
        return replace(self, values=self.values.filter(kept), rows=self.rows[kept])

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raises a `DataError` for the first row where `bad` holds, if there is one.

        Args:
            bad: For each row, whether it is at fault.
            problem: What is wrong and how to mend it. A {} in it is replaced by the cell.
        """
        if not bad.any():
            return
        first = int(bad.argmax())
        # Only this one cell is turned into text, which is slow for a whole column of numbers.
        cell = replace(self, values=self.values[first : first + 1]).cells[0].as_py()
        problem = problem.replace("{}", repr(cell[:QUOTED_CHARACTERS]), 1)
        raise DataError(f"{self.file}, row {self.rows[first]}, column {self.name!r}: {problem}")


@dataclass(frozen=True, eq=False)
class Table:
    """Holds the columns of one file, sheet or DataFrame. Its length is its number of rows."""

    file: str
    columns: Sequence[Column]
    has_header: bool = True  # if not, the columns' names are their positions
    header_row: int | None = None  # None unless the header was a row like any other
    title: Sequence[tuple[int, list[str]]] = ()  # the rows above the header, with their numbers
    notes: Sequence[Note] = field(default_factory=list)
    index: Column | None = None  # an unnamed first column, which is not among `columns`
    has_only_data: bool = False  # it is a DataFrame, a Parquet file or a graph, and so has no comments or totals
    is_undirected: bool = False  # it holds the edges of a graph that says that they have no direction

    def __len__(self) -> int:
        return len(self.columns[0].rows) if self.columns else 0

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {canonical_name(column.name): column for column in self.columns}

    def find(self, name: str | None) -> Column | None:
        """Returns the column of that name, or None. In a table without a header, "-1" names the last column."""
        if name is None:
            return None
        if not self.has_header and is_position(name) and -len(self.columns) <= int(name) < 0:
            return self.columns[int(name)]
        return self._by_name.get(canonical_name(name))

    def __getitem__(self, name: str) -> Column:
        return self._by_name[canonical_name(name)]

    def where(self, kept: np.ndarray) -> "Table":
        """Returns the table with only the rows for which `kept` holds."""
        if kept.all():
            return self
        return replace(self, columns=[column.where(kept) for column in self.columns])


def find_in_any(tables: Iterable[Table], name: str | None) -> Column | None:
    """Returns the column of that name from the first table that has one, or None."""
    for table in tables:
        column = table.find(name)
        if column is not None:
            return column
    return None


def all_columns(tables: Iterable[Table]) -> list[Column]:
    """Returns the columns of all the tables, in order."""
    return [column for table in tables for column in table.columns]


def distinct_texts(columns: Sequence[Column]) -> pa.Array:
    """Returns the different filled cells of all the columns together. Columns of lists are skipped."""
    without_repeats = [column.first_mentions.column for column in columns if not column.is_list]
    cells = [column.cells.filter(column.filled) for column in without_repeats]
    return pc.unique(pa.concat_arrays([text_array([]), *cells]))


def without_blanks(table: Table) -> Table:
    """Returns the table without blank rows, blank unnamed columns and a leading index column.

    Names that repeat or are absent are left for `check_names`: the row may turn out to be no header.
    """
    row_is_filled = np.zeros(len(table), bool)
    for column in table.columns:
        row_is_filled |= column.filled
    table = table.where(row_is_filled)

    kept: list[Column] = []
    notes = list(table.notes)
    index = None
    for number, column in enumerate(table.columns, start=1):
        if column.name and not re.fullmatch(_PANDAS_UNNAMED, column.name):
            kept.append(column)
        elif not kept and column.filled.all():
            notes.append(f"{table.file}: the unnamed first column was taken for an index and left out.")
            index = column
        elif column.filled.any():
            kept.append(replace(column, name="", number=number))
    return replace(table, columns=kept, notes=notes, index=index)


def check_names(table: Table) -> None:
    """Refuses a table in which a column has no name, or two columns have the same."""
    for column in table.columns:
        if not column.name:
            first_filled_row = column.rows[column.filled.argmax()]
            raise DataError(
                f"{table.file}, row {first_filled_row}, column {column.number}: this cell has no "
                "header. Name its column, or put quotes around cells that hold the separator."
            )
        namesake = table[column.name]
        if namesake is not column:
            raise DataError(f"{table.file} has two columns named {namesake.name!r}. Rename or delete one.")
