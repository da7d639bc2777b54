"""Tells which texts mean the same, and which mean that there is no value."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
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
_YES_AND_NO_AS_DIGITS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "on"), "1"),
    **dict.fromkeys(("0", "false", "f", "no", "n", "off"), "0"),
}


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
    depends on the program that wrote it, and on whether a cell is empty. If the known texts answer a question of yes
    or no, any spelling of the two will do.
    """
    normalizers = [_exact_spelling, plain_spelling, _spelling_with_booleans_as_digits, _spelling_of_intervals]
    if _are_answers(known):
        normalizers.append(_spelling_with_yes_and_no_as_digits)
    places = np.full(len(texts), -1)
    for normalize in normalizers:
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


def with_yes_and_no_as_digits(column: Column) -> Column:
    """Returns the column with 1 for each spelling of yes, and 0 for each spelling of no."""
    if not column.is_text:
        return column
    places = pc.index_in(pc.utf8_lower(column.cells), text_array(_YES_AND_NO_AS_DIGITS))
    digits = text_array(_YES_AND_NO_AS_DIGITS.values()).take(places)
    return replace(column, values=pc.coalesce(digits, column.values))


def has_value(column: Column, missing_values: Sequence[str]) -> np.ndarray:
    """Says for each cell whether it is neither empty nor a word for no value."""
    return ~is_in(pc.utf8_lower(column.cells), _words_for_no_number(tuple(missing_values)))


def _exact_spelling(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _spelling_with_booleans_as_digits(text: str) -> str:
    spelling = plain_spelling(text)
    return _BOOLEANS_AS_DIGITS.get(spelling, spelling)


def _spelling_of_intervals(text: str) -> str:
    """Returns (0, 9] for (0.0, 9.0], which is how pandas writes that interval in a column with a gap."""
    return re.sub(r"^([(\[]-?\d+)\.0(, -?\d+)\.0([)\]])$", r"\1\2\3", text)


def _spelling_with_yes_and_no_as_digits(text: str) -> str:
    spelling = plain_spelling(text)
    return _YES_AND_NO_AS_DIGITS.get(spelling, spelling)


def _are_answers(texts: Sequence[str]) -> bool:
    """Says whether the texts have both a yes and a no, or nothing else. The F beside an M is no answer."""
    spellings = {_spelling_with_yes_and_no_as_digits(text) for text in texts}
    return spellings >= {"0", "1"} or spellings <= {"0", "1"}


@cache
def _words_for_no_number(missing_values: tuple[str, ...]) -> pa.Array:
    users_words = [word.lower() for word in missing_values]
    return text_array(["", "none", "nat", *NO_VALUE_WORDS, *users_words])
