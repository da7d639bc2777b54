"""Which columns of a table are numbers, and how their decimals are written."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .table import Table

_INFINITE = r"(?i)[+-]?(?:inf|infinity|∞)"
_WITH_UNIT = r"[+-]?[$€£¥]\s*[+-]?\d[\d.,\s]*|[+-]?\d[\d.,\s]*[$€£¥%]"
_OTHER = {".": ",", ",": "."}


def _grammar(decimal: str) -> str:
    mark, group = re.escape(decimal), f"[{_OTHER[decimal]} '\u00a0\u202f]"
    return rf"[+\-−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?"


def _matches(text: pd.Series, pattern: str) -> pd.Series:
    return text.str.fullmatch(pattern).astype(bool)


def numeric_columns(
    table: Table, columns: Sequence[str], decimal: str | None, missing: Sequence[str], hint: str, all_of: bool = False
) -> dict[str, np.ndarray]:
    """The columns in which at least half of the values are numbers, as float32 with NaN for empty cells.

    `hint` says what else to do about text in such a column; its {} becomes the column's name.
    all_of: these columns are known to be numbers.
    """
    values: dict[str, np.ndarray] = {}
    texts: dict[str, tuple[pd.Series, dict[str, pd.Series]]] = {}
    blanks = {"", *(str(word).casefold() for word in missing)}
    for column in columns:
        cells = table.cells[column]
        if pd.api.types.is_numeric_dtype(cells):
            values[column] = cells.to_numpy(float, na_value=np.nan)
            continue
        text = cells[~cells.str.lower().isin(blanks)]
        fits = {mark: _matches(text, _grammar(mark)) for mark in _OTHER}
        number = fits["."] | fits[","]
        if not number.all():
            infinite = _matches(text, _INFINITE)
            if not all_of and 2 * (number | infinite | _matches(text, _WITH_UNIT)).sum() < len(text):
                continue
            table.refuse(infinite, column, "{} is infinite. Give a finite number, or leave the cell empty.")
            table.refuse(
                ~number, column, "{} is text in a numeric column. Correct it or leave it empty" + hint.format(column)
            )
        texts[column] = text, fits

    proven = {mark for _, fits in texts.values() for mark in _proven(fits)}
    for column, (text, fits) in texts.items():
        mark = decimal or _decimal(table, column, text, fits, proven)
        table.refuse(
            ~fits[mark],
            column,
            f"{{}} is not a number with the decimal mark '{mark}'. Correct it, or set dataset.decimal.",
        )
        plain = text.str.replace("−", "-").str.replace(rf"[^\deE+\-{mark}]", "", regex=True).str.replace(",", ".")
        values[column] = plain.astype("float64").reindex(table.cells.index).to_numpy()
    for column, numbers in values.items():
        beyond = pd.Series(np.abs(numbers) > np.finfo(np.float32).max, table.cells.index)
        table.refuse(beyond, column, "{} is infinite in 32-bit floats. Give a smaller number, or leave the cell empty.")
    return {column: numbers.astype(np.float32) for column, numbers in values.items()}


def _proven(fits: dict[str, pd.Series]) -> list[str]:
    """The decimal marks that some value can only be read with, the more frequent first."""
    counts = {mark: (fits[mark] & ~fits[_OTHER[mark]]).sum() for mark in _OTHER}
    return sorted((mark for mark in counts if counts[mark]), key=lambda mark: -counts[mark])


def _decimal(table: Table, column: str, text: pd.Series, fits: dict[str, pd.Series], in_file: set[str]) -> str:
    """1,234 and 1.234 can be read two ways. The column decides, then the rest of the file, then the user."""
    if own := _proven(fits):
        return own[0]
    if len(in_file) == 1:
        return next(iter(in_file))
    doubtful = text.str.contains("[.,]" if in_file or table.separator == ";" else ",").astype(bool)
    table.refuse(
        doubtful, column, "{} may have decimals or thousands. Set \"dataset.decimal=','\" or \"dataset.decimal='.'\"."
    )
    return "."
