"""Decides whether a column holds numbers, dates, vectors or categories, and warns where that is in doubt."""

import re
from collections.abc import Sequence

from ...errors import DataWarning, Note
from .advice import as_override
from .dates import UNCLEAR_DATE, are_dates
from .layout import Feature
from .likely_keys import advice_on_keys, looks_like_key, looks_like_prose
from .numbers import NumericCells
from .options import KindKey, Options
from .problems import Refusal
from .spelling import extra_missing_words, fold_case
from .table import QUOTED_CHARACTERS, Column, any_contains, matches
from .vectors import as_lists, usual_length

_DECIMALS = r"\d[.,]\d"
_THREE_GROUPS_OF_DIGITS = r"\d{1,3}([ ,]\d{3}){2}"  # 120 200 130 may be a colour
_FORMATTED_NUMBER = r"-?\d(?:[\d.,' ]*\d)?"
_FEWEST_AMOUNTS_TO_SHOW_A_UNIT = 3
_FEWEST_VALUES_TO_DOUBT_CATEGORIES = 10
_MOST_VALUES_LOOKED_AT = 1000
_SHARE_OF_VALUES_IN_DIGITS = 0.8


def recognize_feature(cells: NumericCells, options: Options, notes: list[Note]) -> Feature | None:
    """Returns the feature that a column becomes, or None if its type is of no use or it is nearly unique text."""
    column = cells.whole_column
    if column.is_category:
        holds_names = column.nearly_unique and len(column.distinct.words) > options.max_categories
        return None if holds_names else _categorical_feature(column, options)
    feature = _numeric_feature(cells, options)
    if feature is not None:
        if not feature.length:
            _warn_of_three_numbers_as_one(cells, notes)
        return feature
    if column.unusable_type or column.nearly_unique:
        return None
    feature = _categorical_feature(column, options)
    notes += _notes_on_numbers_as_categories(cells, options) or _notes_on_digits_as_categories(cells.column, options)
    return feature


def declared_feature(column: Column, key: KindKey, options: Options) -> Feature:
    """Returns the feature of a column whose kind the user has stated in `dataset.<key>`."""
    if key == "categorical":
        return _categorical_feature(column, options)
    if key == "numeric" and column.is_list:
        return _stored_vector_feature(NumericCells.of(column, options.missing_values), options)
    return Feature(column.name, date=key == "dates", declared=True)


def is_mostly_digits(column: Column) -> bool:
    """Says whether a column has many values, most of which have more digits and punctuation than letters."""
    words = [word for word in column.distinct.words[:_MOST_VALUES_LOOKED_AT] if word]
    if len(words) < _FEWEST_VALUES_TO_DOUBT_CATEGORIES:
        return False
    count = 0
    for word in words:
        letters = sum(character.isalpha() for character in word)
        if re.search(r"\d", word) and 2 * letters < len(word.replace(" ", "")):
            count += 1
    return count >= _SHARE_OF_VALUES_IN_DIGITS * len(words)


def advice_on_declaring(column: Column, options: Options) -> str:
    """Returns the sentence that says how to have a column read as numbers or as dates."""
    as_numbers = as_override("numeric", [*options.numeric, column.name])
    as_dates = as_override("dates", [*options.dates, column.name])
    return f"If {column.name!r} holds numbers, set {as_numbers}; if dates, {as_dates} and dataset.date_format."


def _categorical_feature(column: Column, options: Options) -> Feature:
    """Returns the feature whose categories are the column's different texts, whatever their case."""
    categories = sorted({fold_case(word) for word in column.distinct.words} - {""})
    if len(categories) > options.max_categories:
        problem = (
            f"{column.place}: {len(categories):,} different texts, and dataset.max_categories="
            f"{options.max_categories}. Add it to dataset.ignore, or raise the limit."
        )
        if is_mostly_digits(column):
            problem += f" {advice_on_declaring(column, options)}"
        if looks_like_prose(column):
            problem += f" To read its words, set {as_override('text', [*options.text, column.name])}."
        elif looks_like_key(column, options):
            problem += f" {advice_on_keys([column.name], options)}"
        raise Refusal(problem, ignore=[*options.ignore, column.name])
    return Feature(column.name, categories)


def _numeric_feature(cells: NumericCells, options: Options) -> Feature | None:
    """Returns a feature of numbers, dates or vectors, or None if the column is text."""
    column = cells.column
    if column.is_list:
        return _stored_vector_feature(cells, options)
    if cells.valid.all():
        return Feature(column.name)
    if not any_contains(column.cells, r"\d"):
        return None
    if are_dates(column):
        return Feature(column.name, date=True)
    length = usual_length(as_lists(column))
    if length and _texts_are_vectors(cells, length):
        return Feature(column.name, length=length)
    if cells.mostly_numbers:
        return Feature(column.name)
    return None


def _stored_vector_feature(cells: NumericCells, options: Options) -> Feature:
    """Returns the feature of a column that a DataFrame or a Parquet file holds as lists."""
    column = cells.column
    length = usual_length(column.values)
    if length is None:
        raise Refusal(
            f"{column.place}: its lists differ in length, so they are no vectors. Give them one length, or add it "
            "to dataset.ignore.",
            ignore=[*options.ignore, column.name],
        )
    return Feature(column.name, length=length)


def _texts_are_vectors(cells: NumericCells, length: int) -> bool:
    """Says whether texts that can be read as lists of that length are meant so.

    Short ones need a further sign: 1|2 and (1) are more often codes, and 1,5 and 2,25 do not become pairs because
    there is a word among them.
    """
    if length > 2:
        return True
    sign_of_vector = r"^\[" if length == 1 else rf"^[\[({{]|{_DECIMALS}"
    return any_contains(cells.column.cells, sign_of_vector) and not cells.mostly_numbers


def _warn_of_three_numbers_as_one(cells: NumericCells, notes: list[Note]) -> None:
    column = cells.column
    if column.is_text and cells.is_formatted and matches(column.cells, _THREE_GROUPS_OF_DIGITS).all():
        notes.append(
            DataWarning(
                f"column {column.name!r} is read as one number, as in {column.cells[0].as_py()!r}. "
                "If each cell holds three, put it in brackets."
            )
        )


def _notes_on_numbers_as_categories(cells: NumericCells, options: Options) -> list[Note]:
    """Warns of amounts with a unit in letters, of unclear dates, and of numbers beside one word in most cells."""
    column = cells.column
    words = column.where(~cells.valid).distinct.words
    warning = f"column {column.name!r} is read as categories"
    notes: list[Note] = []

    if len(words) >= _FEWEST_AMOUNTS_TO_SHOW_A_UNIT and any_contains(column.cells, _DECIMALS) and _share_a_unit(words):
        notes.append(
            DataWarning(
                f"{warning}, though it has amounts such as {words[0][:QUOTED_CHARACTERS]!r}. "
                "For numbers, take the unit out of the cells."
            )
        )
    if len(words) > 1 and matches(column.cells, UNCLEAR_DATE).all():
        notes.append(DataWarning(f"{warning}. If {words[0]!r} is a date, write it with a year of four digits."))
    if len(words) == 1:
        [word] = words
        different_numbers = len(column.distinct.words) - 1
        if different_numbers > 1:
            override = as_override("missing_values", [*extra_missing_words(options.missing_values), word])
            if not re.search(r"\d", word):
                override += f" or {as_override('numeric', [*options.numeric, column.name])}"
            notes.append(
                DataWarning(
                    f"{warning}, though all but {word[:QUOTED_CHARACTERS]!r} are numbers. "
                    f"If that means no value, set {override}."
                )
            )
    return notes


def _notes_on_digits_as_categories(column: Column, options: Options) -> list[Note]:
    """Warns of numbers, dates or vectors in any form that is not recognized."""
    if not is_mostly_digits(column):
        return []
    words = column.distinct.words
    example = next(word for word in words if re.search(r"\d", word))
    as_categories = as_override("categorical", [*options.categorical, column.name])
    return [
        DataWarning(
            f"column {column.name!r} is read as categories, though its {len(words):,} values are mostly digits "
            f"and punctuation, as in {example[:QUOTED_CHARACTERS]!r}. {advice_on_declaring(column, options)} "
            f"Write vectors as [1, 0.5]. If they are categories, {as_categories} ends this warning."
        )
    ]


def _share_a_unit(words: Sequence[str]) -> bool:
    """Says whether all words are a number with the same letters before or after it, as in 5 kr or CHF 5."""
    shapes = {re.sub(_FORMATTED_NUMBER, "0", word) for word in words}
    return len(shapes) == 1 and bool(re.fullmatch(r"0\s\D+|\D+\s0", shapes.pop()))
