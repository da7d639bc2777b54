"""Reads text as numbers, however their decimals, thousands and units are written."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .spelling import has_value
from .table import Column, any_contains, as_numpy, matches

DecimalMarks = Mapping[str, set[str]]  # by file: the decimal marks that some number in it can only be read with

_OTHER_MARK = {".": ",", ",": "."}
_TRIAL_CELLS = 4

_INFINITE = r"(?i)[+-]?(?:inf|infinity|∞)"
_UNIT = r"(?:[A-Z]{0,2}\$|\p{Sc}|%)"  # \p{Sc} is any currency sign
_SPACE = r"[\s\p{Zs}]*"
_OPENING_SIGN = r"[(+\-−]?"

# These are the ways in which accountants write amounts.
_MAY_BE_AMOUNT = r"[^\w .,-]|-$"
_DASH_FOR_ZERO = rf"^(?:{_UNIT}{_SPACE}-|-{_SPACE}{_UNIT})$"  # $ -
_UNIT_BEFORE = rf"^({_OPENING_SIGN}){_SPACE}{_UNIT}{_SPACE}(.*)$"  # -$3.00
_UNIT_AFTER = rf"^(.*?){_SPACE}{_UNIT}(\)?)$"  # (3,00 €)
_LOSS = r"^\((.*)\)$|^(.*[.,]\d+)-$"  # (3.00) or 3.00-
_BRACKETS_WITHOUT_UNIT = r"\([^\p{Sc}%]*\)"

_COMMA_OR_POINT_WITH_CURRENCY = r",|\..*\p{Sc}|\p{Sc}.*\."
_LEADING_UNIT_WITHOUT_POINT = rf"{_OPENING_SIGN}{_UNIT}[^.%]*"  # $1,000


def _number_pattern(decimal_mark: str) -> str:
    """Returns the regular expression of a number that has this decimal mark, or none."""
    mark = re.escape(decimal_mark)
    thousands_separator = f"[{_OTHER_MARK[decimal_mark]} '\u00a0\u202f]"
    whole_part = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands_separator}\d{{3}})+)"
    digits = rf"(?:{whole_part}(?:{mark}\d*)?|{mark}\d+)"
    exponent = r"(?:[eE][+-]?\d+)?"
    return rf"[+\-−]?{digits}{exponent}"


_NUMBER_PATTERNS = {mark: _number_pattern(mark) for mark in _OTHER_MARK}


@dataclass(frozen=True, eq=False)
class NumericCells:
    """Looks at those cells of a column that hold a value, and reads them as numbers if they are."""

    whole_column: Column
    column: Column  # only the cells that hold a value
    present: np.ndarray  # for each row of the whole column, whether it is one of them
    missing_values: Sequence[str]

    @classmethod
    def of(cls, column: Column, missing_values: Sequence[str]) -> "NumericCells":
        """Returns the cells of a column that are neither empty nor a word for a missing value."""
        present = has_value(column, missing_values) if column.is_text else column.filled
        return cls(whole_column=column, column=column.where(present), present=present, missing_values=missing_values)

    def where(self, kept: np.ndarray) -> "NumericCells":
        """Returns the cells of only those rows of the whole column for which `kept` holds."""
        if kept.all():
            return self
        column = self.column.where(kept[self.present])
        return replace(self, whole_column=self.whole_column.where(kept), column=column, present=self.present[kept])

    @cached_property
    def valid(self) -> np.ndarray:
        """Says for each cell whether it is a number, with either decimal mark."""
        return self._fits_mark["."] | self._fits_mark[","]

    @property
    def is_formatted(self) -> bool:
        """Says whether the cells are written with more than digits and a point."""
        return self._plain_numbers is None

    @property
    def mostly_numbers(self) -> bool:
        """Says whether at least half of the cells are numbers, infinite ones included."""
        is_number = self.valid | matches(self.column.cells, _INFINITE)
        return 2 * is_number.sum() >= len(is_number)

    @cached_property
    def proven_marks(self) -> list[str]:
        """Returns the decimal marks that some cell can only be read with, the more frequent first."""
        counts = {}
        for mark, other_mark in _OTHER_MARK.items():
            counts[mark] = (self._fits_mark[mark] & ~self._fits_mark[other_mark]).sum()
        proven = [mark for mark, count in counts.items() if count]
        return sorted(proven, key=lambda mark: -counts[mark])

    def check(self, hint: str) -> None:
        """Refuses a cell that is no finite number.

        Args:
            hint: The end of the sentence that says what to do about text among the numbers.
        """
        if self.valid.all():
            return
        infinite = matches(self.column.cells, _INFINITE)
        self.column.refuse(infinite, "{} is infinite. Give a finite number, or leave the cell empty.")
        self.column.refuse(~self.valid, "{} is text in a numeric column. Correct it or leave it empty" + hint)

    def find_unit(self) -> str | None:
        """Returns the cells' currency sign, "%" or None, and refuses a column that mixes units.

        A currency may be left off some amounts, but 5 beside 5% has two meanings.
        """
        if not self.is_formatted:
            return None
        units = [unit for unit in pc.unique(self._cell_units).to_pylist() if unit]
        if not units:
            return None

        unit = units[0]
        has_unit = as_numpy(pc.equal(self._cell_units, unit))
        if len(units) > 1:
            has_other_unit = ~has_unit & as_numpy(pc.not_equal(self._cell_units, ""))
            self.column.refuse(
                has_other_unit, f"{{}} is not in {unit}, as those above it are. Convert them to one unit."
            )
        if unit == "%" and not has_unit.all():
            self.column.refuse(has_unit, "{} is a percentage, and other cells are not. Write them all one way.")
        return unit

    def find_decimal_mark(self, given: str | None, marks: DecimalMarks, trained: str | None = None) -> str | None:
        """Returns the decimal mark, or None if nothing shows it and nothing depends on it.

        1,234 and 1.234 can each be read in two ways. The user decides, or else the column, or else the rest of the
        file, or else the model's own table. If none of them does, the column is refused.

        Args:
            given: The value of dataset.decimal.
            marks: The marks that the other columns show.
            trained: The mark that a model's own table had.
        """
        column = self.column
        if column.has_stored_numbers or not column.is_text:
            return "."
        if given:
            return given
        if self.proven_marks:
            return self.proven_marks[0]
        marks_in_file = marks.get(column.file, set())
        if len(marks_in_file) == 1:
            return next(iter(marks_in_file))

        # A point alone is a decimal mark, unless the file has signs of decimal commas.
        may_have_decimal_commas = bool(marks_in_file) or column.separator == ";"
        doubtful_pattern = "[.,]" if may_have_decimal_commas else _COMMA_OR_POINT_WITH_CURRENCY
        doubtful = as_numpy(pc.match_substring_regex(column.cells, doubtful_pattern))
        if not doubtful.any():
            return "." if any_contains(column.cells, r"\.") else None
        if trained:
            return trained
        # Where the unit comes first and cents follow a comma, they have two digits. So $1,000 is a thousand.
        if matches(column.cells.filter(doubtful), _LEADING_UNIT_WITHOUT_POINT).all():
            return "."
        column.refuse(
            doubtful, "{} may have decimals or thousands. Set \"dataset.decimal=','\" or \"dataset.decimal='.'\"."
        )
        return None

    def values(self, decimal_mark: str | None, unit: str | None) -> np.ndarray:
        """Returns a float64 for each row of the whole column, with NaN where it is missing."""
        return with_missing_rows(self.column, self.present, self.numbers(decimal_mark, unit))

    def numbers(self, decimal_mark: str | None, unit: str | None) -> np.ndarray:
        """Returns a float64 for each cell that holds a value. 25% becomes 0.25."""
        numbers = self._plain_numbers
        if numbers is None or decimal_mark == ",":
            numbers = self._parse(decimal_mark or ".")
        missing_codes = [float(word) for word in self.missing_values if re.fullmatch(r"-?\d+(\.\d*)?", word)]
        if missing_codes:
            numbers = np.where(np.isin(numbers, missing_codes), np.nan, numbers)
        if unit == "%":
            numbers = numbers / 100
        return numbers

    def _parse(self, mark: str) -> np.ndarray:
        self.column.refuse(
            ~self._fits_mark[mark],
            f"{{}} is not a number with the decimal mark '{mark}'. Correct it, or set dataset.decimal.",
        )
        text = self._without_units
        decoration = rf"[^\deE+\-{mark}]"
        if any_contains(text, decoration):  # looking is much quicker than replacing
            text = pc.replace_substring(text, "−", "-")
            text = pc.replace_substring_regex(text, decoration, "")
        return pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy()

    @cached_property
    def _plain_numbers(self) -> np.ndarray | None:
        """Returns the numbers if Arrow can read them all, as when a program wrote them with no unit or grouping."""
        values = self.column.cells if self.column.is_text else self.column.values
        try:
            values[:_TRIAL_CELLS].cast(pa.float64(), safe=False)  # a column of words fails much sooner on a few
            return values.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowInvalid:
            return None

    @cached_property
    def _cell_units(self) -> pa.Array:
        """Returns each cell's unit, or "" for a cell without one."""
        found = pc.extract_regex(self.column.cells, f"(?P<unit>{_UNIT})")
        return pc.struct_field(found, "unit").fill_null("")

    @cached_property
    def _without_units(self) -> pa.Array:
        """Returns the cells without their units, and with an accountant's zeros and losses written as usual."""
        text = self.column.cells
        if not self.is_formatted or not any_contains(text, _MAY_BE_AMOUNT):
            return text
        text = pc.replace_substring_regex(text, _DASH_FOR_ZERO, "0")
        text = pc.replace_substring_regex(text, f"{_UNIT_BEFORE}|{_UNIT_AFTER}", r"\1\2\3\4")
        if matches(self.column.cells, _BRACKETS_WITHOUT_UNIT).all():  # (1,2) is then a pair, and no loss
            return text
        return pc.replace_substring_regex(text, _LOSS, r"-\1\2")

    @cached_property
    def _fits_mark(self) -> dict[str, np.ndarray]:
        """Says, by decimal mark, which cells are numbers if that is the mark."""
        if self.column.is_text and self.is_formatted:
            return {mark: matches(self._without_units, pattern) for mark, pattern in _NUMBER_PATTERNS.items()}
        # All are plain numbers. Only one with a point can fail to be a number with a decimal comma as well.
        everywhere = np.ones(len(self.column.rows), bool)
        if self.column.is_text and any_contains(self._without_units, r"\."):
            return {".": everywhere, ",": matches(self._without_units, _NUMBER_PATTERNS[","])}
        return {".": everywhere, ",": everywhere}


def decimal_marks(columns: Iterable[NumericCells]) -> DecimalMarks:
    """Returns, for each file, the decimal marks that its wholly numeric columns prove."""
    marks = defaultdict(set)
    for cells in columns:
        if cells.column.is_text and cells.valid.all():
            marks[cells.column.file].update(cells.proven_marks)
    return marks


def with_missing_rows(column: Column, present: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Returns the numbers in their rows of the whole column, with NaN in the other rows.

    Args:
        column: The cells that hold a value. One that is too large for float32 is refused.
        present: For each row of the whole column, whether it is one of those cells.
        numbers: The cells' numbers, as (cells,) or (cells, length).
    """
    too_large = np.abs(numbers) > np.finfo(np.float32).max
    if too_large.ndim > 1:
        too_large = too_large.any(axis=1)
    column.refuse(too_large, "{} is infinite in 32-bit floats. Give a smaller number, or leave the cell empty.")
    values = np.full((len(present), *numbers.shape[1:]), np.nan)
    values[present] = numbers
    return values
