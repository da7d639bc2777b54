"""CSV files in which text stays text."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from ..store.disk import write_whole

_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def inert(value: Any) -> Any:
    """Puts an apostrophe before what a spreadsheet would run as a formula."""
    runs = isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if runs and not _NUMBER.fullmatch(value) else value


def alteration(table: pd.DataFrame) -> str | None:
    """How the table's text differs in a CSV, if it does."""
    texts = table.select_dtypes(exclude=["number", "bool"])
    altered = [text for column in texts for text in texts[column].unique() if inert(text) is not text]
    if not altered:
        return None
    others = f" and {len(altered) - 1:,} more have" if len(altered) > 1 else " has"
    return f"{altered[0]!r}{others} an apostrophe in front, so that no spreadsheet takes it for a formula"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        safe[column] = pd.Series([inert(value) for value in table[column]], table.index, dtype=object)
    write_whole(path, safe.rename(columns=inert).to_csv(index=False, lineterminator="\n"))


def write_table(table: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() in (".parquet", ".pq"):
        write_whole(path, table.to_parquet(index=False))
    else:
        write_csv(table, path)
