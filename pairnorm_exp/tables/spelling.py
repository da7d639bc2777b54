"""Tells which texts mean the same, and which mean that there is no value."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .table import Column, is_in, text_array

# The last three are Excel's, pandas' and MySQL's.
NO_VALUE_WORDS = ("na", "n/a", "null", "nan", "?", "#n/a", "<na>", "\\n")
# Its group is the number without the ".0".
WHOLE_NUMBER_WITH_POINT = r"^([+-]?\d+)\.0+$"

_BOOLEANS_AS_DIGITS = {"true": "1", "false": "0"}


def fold_case(text: str) -> str:
    """Returns a form that is the same for texts that differ only in case or Unicode width."""
    return unicodedata.normalize("NFKC", text).casefold()


def plain_spelling(text: str) -> str:
    """Returns a form that is the same for texts that differ only in case, Unicode width or a trailing .0."""
    return re.sub(WHOLE_NUMBER_WITH_POINT, r"\1", fold_case(text).strip())


def extra_missing_words(missing_values: Sequence[str]) -> list[str]:
    """Returns the words of dataset.missing_values that would not count as missing anyway."""
    return [word for word in missing_values if plain_spelling(word) not in NO_VALUE_WORDS]


def places_among(texts: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Returns each text's place among the known texts, or -1.

    If a text has no exact match, case is ignored, and 1, 1.0 and True count as the same. Which of those a file has
    depends on the program that wrote it, and on whether a cell is empty.
    """
    places = np.full(len(texts), -1)
    for normalize in (_exact_spelling, plain_spelling, _spelling_with_booleans_as_digits):
        unmatched = np.flatnonzero(places < 0)
        if not len(unmatched):
            break
        place_of: dict[str, int] = {}
        for place, known_text in enumerate(known):
            spelling = normalize(known_text)
            is_ambiguous = spelling in place_of
            place_of[spelling] = -1 if is_ambiguous else place
        places[unmatched] = [place_of.get(normalize(texts[index]), -1) for index in unmatched.tolist()]
    return places


def has_value(column: Column, missing_values: Sequence[str]) -> np.ndarray:
    """Says for each cell of a column of numbers in text whether it is neither empty nor a word for no value."""
    return ~is_in(pc.utf8_lower(column.cells), _words_for_no_number(tuple(missing_values)))


def _exact_spelling(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _spelling_with_booleans_as_digits(text: str) -> str:
    spelling = plain_spelling(text)
    return _BOOLEANS_AS_DIGITS.get(spelling, spelling)


@cache
def _words_for_no_number(missing_values: tuple[str, ...]) -> pa.Array:
    users_words = [word.lower() for word in missing_values]
    return text_array(["", "none", "nat", *NO_VALUE_WORDS, *users_words])
