"""Text → numbers, however their decimals, thousands and units are written."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .spelling import has_value
from .table import Column, any_contains, as_numpy, matches

_INFINITE = r"(?i)[+-]?(?:inf|infinity|∞)"
_UNIT, _SPACE = r"(?:[A-Z]{0,2}\$|\p{Sc}|%)", r"[\s\p{Zs}]*"
_OTHER = {".": ",", ",": "."}

DecimalMarks = Mapping[str, set[str]]  # by file: the decimal marks that some number in it can only be read with


def _grammar(decimal: str) -> str:
    mark, group = re.escape(decimal), f"[{_OTHER[decimal]} '\u00a0\u202f]"
    return rf"[+\-−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?"


_GRAMMARS = {mark: _grammar(mark) for mark in _OTHER}


@dataclass(frozen=True, eq=False)
class NumericCells:
    """The cells of a column that hold a value, seen as numbers."""

    column: Column  # only those cells
    present: np.ndarray  # which they are
    missing: Sequence[str]

    @classmethod
    def of(cls, column: Column, missing: Sequence[str]) -> "NumericCells":
        present = has_value(column, missing) if column.is_text else column.filled
        return cls(column.where(present), present, missing)

    @cached_property
    def _plain(self) -> np.ndarray | None:
        """The values, if Arrow can read them all: as a program wrote them, with no unit and no grouping."""
        with suppress(pa.ArrowInvalid):
            values = self.column.cells if self.column.is_text else self.column.values
            values[:4].cast(pa.float64(), safe=False)  # text fails sooner so
            return values.cast(pa.float64(), safe=False).to_numpy()
        return None

    @cached_property
    def units(self) -> pa.Array:
        found = pc.extract_regex(self.column.cells, f"(?P<unit>{_UNIT})")
        return pc.struct_field(found, "unit").fill_null("")

    @cached_property
    def _bare(self) -> pa.Array:
        """Without units, and without an accountant's brackets or trailing minus for a loss and dash for nought."""
        text = self.column.cells
        if self._plain is not None or not any_contains(text, r"[^\w .,-]|-$"):
            return text
        text = pc.replace_substring_regex(text, rf"^(?:{_UNIT}{_SPACE}-|-{_SPACE}{_UNIT})$", "0")
        around = rf"^([(+\-−]?){_SPACE}{_UNIT}{_SPACE}(.*)$|^(.*?){_SPACE}{_UNIT}(\)?)$"
        text = pc.replace_substring_regex(text, around, r"\1\2\3\4")
        if matches(self.column.cells, r"\([^\p{Sc}%]*\)").all():  # (1,2) is then a pair
            return text
        return pc.replace_substring_regex(text, r"^\((.*)\)$|^(.*[.,]\d+)-$", r"-\1\2")

    @cached_property
    def _fits(self) -> dict[str, np.ndarray]:
        """By decimal mark."""
        everywhere = np.ones(len(self.column.rows), bool)
        if not self.column.is_text or self._plain is not None:
            pointed = self.column.is_text and any_contains(self._bare, r"\.")
            return {".": everywhere, ",": matches(self._bare, _GRAMMARS[","]) if pointed else everywhere}
        return {mark: matches(self._bare, grammar) for mark, grammar in _GRAMMARS.items()}

    @cached_property
    def valid(self) -> np.ndarray:
        return self._fits["."] | self._fits[","]

    @property
    def is_formatted(self) -> bool:
        """Whether they are written with more than digits and a point."""
        return self._plain is None

    @property
    def mostly_numbers(self) -> bool:
        """Whether at least half are numbers."""
        return 2 * (self.valid | matches(self.column.cells, _INFINITE)).sum() >= len(self.valid)

    @cached_property
    def proven_marks(self) -> list[str]:
        """The decimal marks that some value can only be read with, the more frequent first."""
        counts = {mark: (self._fits[mark] & ~self._fits[_OTHER[mark]]).sum() for mark in _OTHER}
        return sorted((mark for mark in counts if counts[mark]), key=lambda mark: -counts[mark])

    def find_unit(self) -> str | None:
        """A currency may be left off some amounts, but 5 beside 5% has two meanings."""
        if self._plain is not None:
            return None
        units = [unit for unit in pc.unique(self.units).to_pylist() if unit]
        first = as_numpy(pc.equal(self.units, units[0] if units else ""))
        if len(units) > 1:
            other = ~first & as_numpy(pc.not_equal(self.units, ""))
            self.column.refuse(other, f"{{}} is not in {units[0]}, as those above it are. Convert them to one unit.")
        if units == ["%"] and not first.all():
            self.column.refuse(first, "{} is a percentage, and other cells are not. Write them all one way.")
        return units[0] if units else None

    def find_decimal_mark(self, given: str | None, marks: DecimalMarks, trained: str | None = None) -> str | None:
        """1,234 and 1.234 can be read two ways. The column decides, then the rest of the file, then the user.

        None if nothing shows the mark and nothing depends on it. trained: the mark that a model's own table had.
        """
        column, in_file = self.column, marks.get(self.column.file, set())
        if column.has_stored_numbers or not column.is_text:
            return "."
        if given or self.proven_marks or len(in_file) == 1:
            return given or (self.proven_marks or list(in_file))[0]
        doubted = "[.,]" if in_file or column.separator == ";" else r",|\..*\p{Sc}|\p{Sc}.*\."
        doubtful = as_numpy(pc.match_substring_regex(column.cells, doubted))
        if not doubtful.any():
            return "." if any_contains(column.cells, r"\.") else None
        if trained:
            return trained
        # Where the sign comes first and cents follow a comma, they have two digits.
        if matches(column.cells.filter(doubtful), rf"[(+\-−]?{_UNIT}[^.%]*").all():
            return "."
        column.refuse(
            doubtful, "{} may have decimals or thousands. Set \"dataset.decimal=','\" or \"dataset.decimal='.'\"."
        )
        return None

    def check(self, hint: str) -> None:
        """hint: what else to do about text among the numbers."""
        if not self.valid.all():
            infinite = matches(self.column.cells, _INFINITE)
            self.column.refuse(infinite, "{} is infinite. Give a finite number, or leave the cell empty.")
            self.column.refuse(~self.valid, "{} is text in a numeric column. Correct it or leave it empty" + hint)

    def values(self, decimal: str | None, unit: str | None) -> np.ndarray:
        """(rows,) for the whole column."""
        numbers, mark = self._plain, decimal or "."
        if numbers is None or mark == ",":
            self.column.refuse(
                ~self._fits[mark],
                f"{{}} is not a number with the decimal mark '{mark}'. Correct it, or set dataset.decimal.",
            )
            text, grouping = self._bare, rf"[^\deE+\-{mark}]"
            if any_contains(text, grouping):  # looking is much quicker than replacing
                text = pc.replace_substring_regex(pc.replace_substring(text, "−", "-"), grouping, "")
            numbers = pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy()
        if codes := [float(word) for word in self.missing if re.fullmatch(r"-?\d+(\.\d*)?", word)]:
            numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
        return with_missing_rows(self.column, self.present, numbers / 100 if unit == "%" else numbers)


def decimal_marks(columns: Iterable[NumericCells]) -> DecimalMarks:
    marks = defaultdict(set)
    for one in columns:
        if one.column.is_text and one.valid.all():
            marks[one.column.file].update(one.proven_marks)
    return marks


def with_missing_rows(column: Column, present: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The numbers of the cells that are present → float32 for every row, with NaN for the others."""
    beyond = np.abs(numbers) > np.finfo(np.float32).max
    column.refuse(
        beyond.any(1) if beyond.ndim > 1 else beyond,
        "{} is infinite in 32-bit floats. Give a smaller number, or leave the cell empty.",
    )
    values = np.full((len(present), *numbers.shape[1:]), np.nan, np.float32)
    values[present] = numbers
    return values
