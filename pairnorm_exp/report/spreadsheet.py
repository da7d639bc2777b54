"""Writes CSV files in which text stays text, even in a spreadsheet."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from ..study.store.disk import write_whole

# Some spreadsheets skip white space before a formula, and some take the full-width signs for the plain ones.
_FORMULA = re.compile(r" *[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def _looks_like_formula(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    return bool(_FORMULA.match(value)) and not _NUMBER.fullmatch(value)


def _escape_formula(value: Any) -> Any:
    """Puts an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{value}" if _looks_like_formula(value) else value


def _text_columns(table: pd.DataFrame) -> list[Any]:
    return list(table.select_dtypes(exclude=["number", "bool"]))


def describe_escaping(table: pd.DataFrame) -> str | None:
    """Returns a clause that says how `csv_text` changes the table's text, or None if it does not."""
    altered = []
    for column in _text_columns(table):
        altered += [text for text in table[column].unique() if _looks_like_formula(text)]
    if not altered:
        return None
    others = f" and {len(altered) - 1:,} more have" if len(altered) > 1 else " has"
    return f"{altered[0]!r}{others} an apostrophe in front, so that no spreadsheet takes it for a formula"


def csv_text(table: pd.DataFrame) -> str:
    """Returns the table as CSV, with an apostrophe before each text or heading that looks like a formula."""
    safe = table.copy()
    for column in _text_columns(table):
        texts = [_escape_formula(value) for value in table[column]]
        safe[column] = pd.Series(texts, index=table.index, dtype=object)
    safe = safe.rename(columns=_escape_formula)
    # The writer quotes a cell only for the line breaks that are in its line ending. So it gets both, and the endings
    # outside quotes are shortened afterwards.
    pieces = safe.to_csv(index=False, lineterminator="\r\n").split('"')
    pieces[::2] = [unquoted.replace("\r\n", "\n") for unquoted in pieces[::2]]
    return '"'.join(pieces)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Writes the table as Parquet if the path's suffix asks for that, and otherwise as CSV."""
    if path.suffix.lower() in (".parquet", ".pq"):
        write_whole(path, table.to_parquet(index=False))
    else:
        write_whole(path, csv_text(table))
