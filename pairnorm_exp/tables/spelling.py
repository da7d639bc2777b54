"""Texts that mean the same, and texts that mean nothing."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .table import Column, is_in, strings

NO_VALUE_WORDS = (
    "na",
    "n/a",
    "null",
    "nan",
    "?",
    "#n/a",
    "<na>",
    "\\n",
)  # the last three: Excel's, pandas' and MySQL's


def fold_case(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def plain_spelling(text: str) -> str:
    """The same for texts that differ only in case, Unicode width or a trailing .0."""
    return re.sub(r"^([+-]?\d+)\.0+$", r"\1", fold_case(text).strip())


def extra_missing_words(missing: Sequence[str]) -> list[str]:
    """Those of dataset.missing_values that do not mean nothing anyway."""
    return [word for word in missing if plain_spelling(word) not in NO_VALUE_WORDS]


def _meaning(text: str) -> str:
    return {"true": "1", "false": "0"}.get(plain_spelling(text), plain_spelling(text))


def places_among(texts: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Each text's place among the known ones, or -1. Failing an exact match, 1, 1.0 and True are one, as are cases.

    Which of them a file has depends on the program that wrote it, and on whether a cell is empty.
    """
    places = np.full(len(texts), -1)
    keys: list[Callable[[str], str]] = [
        lambda text: unicodedata.normalize("NFC", text.strip()),
        plain_spelling,
        _meaning,
    ]
    for key in keys:
        if len(unmatched := np.flatnonzero(places < 0)):
            lookup: dict[str, int] = {}
            for place, word in enumerate(map(key, known)):
                lookup[word] = -1 if word in lookup else place
            places[unmatched] = [lookup.get(key(texts[at]), -1) for at in unmatched.tolist()]
    return places


def has_value(column: Column, missing: Sequence[str]) -> np.ndarray:
    """For text that stands for numbers: which cells are neither empty nor a word for nothing."""
    return ~is_in(pc.utf8_lower(column.cells), _blanks(tuple(missing)))


@cache
def _blanks(missing: tuple[str, ...]) -> pa.Array:
    return strings(["", "none", "nat", *NO_VALUE_WORDS, *(word.lower() for word in missing)])
