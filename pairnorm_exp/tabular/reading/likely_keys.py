"""Tells which columns look like keys, such as a user or a card, that `dataset.link_by` could name."""

import re
from collections.abc import Sequence

from ...wording import short_list
from .advice import as_override
from .dates import are_dates
from .numbers import NumericCells
from .options import Options
from .table import Column, canonical_name, matches

_NAME_OF_A_KEY = r"\b(ids?|key|user|customer|account|card|device|ip|session|merchant|seller|buyer|author)$"
_FEWEST_TEXTS = 20  # fewer are categories
_PROSE = r"(?s)(\S+\s+){3}\S.*"  # four words or more


def looks_like_key(column: Column, options: Options) -> bool:
    """Says whether some rows share a value, and the column has many short texts or else the name of a key."""
    if column.is_list:
        return False
    has_name_of_key = re.search(_NAME_OF_A_KEY, canonical_name(column.name)) or re.search(r"[a-z]I[dD]$", column.name)
    cells = NumericCells.of(column, options.missing_values)
    if not has_name_of_key and (not column.is_text or cells.mostly_numbers or are_dates(cells.column)):
        return False
    different = len(cells.column.distinct.words)
    fewest = 3 if has_name_of_key else _FEWEST_TEXTS
    return fewest <= different < len(cells.column.rows) and not looks_like_prose(cells.column)


def looks_like_prose(column: Column) -> bool:
    """Says whether most of the filled cells have four words or more."""
    return column.is_text and 2 * matches(column.cells, _PROSE).sum() > column.filled.sum()


def advice_on_keys(names: Sequence[str], options: Options) -> str:
    """Returns the sentence that says how to link the rows by these columns."""
    override = as_override("link_by", [*options.link_by, *names])
    return f"To link the rows that share a value in {short_list([repr(name) for name in names])}, set {override}."
