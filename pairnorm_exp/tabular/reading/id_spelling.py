"""Catches an id that two files write in different ways, which would silently make two nodes of one."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError, DataWarning, Note
from .numeric_ids import spelled_as_listed
from .spelling import NO_VALUE_WORDS, WHOLE_NUMBER_WITH_POINT
from .stored_types import in_stored_type, is_number_type
from .table import Column, is_in, matches, text_array

_TRAILING_POINT = "a trailing .0"
_LEADING_ZEROS = "leading zeros"
_FEWEST_RESPELLED_IDS = 3


def _without_trailing_point(ids: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(ids, WHOLE_NUMBER_WITH_POINT, r"\1")


def _in_usual_width(ids: pa.Array) -> pa.Array:
    return text_array(unicodedata.normalize("NFKC", text) for text in ids.to_pylist())


def _without_thousands_separators(ids: pa.Array) -> pa.Array:
    has_separators = matches(ids, r"\d{1,3}(?:[, ']\d{3})+")
    return pc.if_else(has_separators, pc.replace_substring_regex(ids, r"\D", ""), ids)


def _without_leading_zeros(ids: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(ids, r"^0*(\d+)(?:\.0+)?$", r"\1")


# Each difference, as a message words it, has the function that removes it.
_DIFFERENCES: dict[str, Callable[[pa.Array], pa.Array]] = {
    _TRAILING_POINT: _without_trailing_point,
    "letter case": pc.utf8_lower,
    "Unicode width": _in_usual_width,
    "separators of thousands": _without_thousands_separators,
    _LEADING_ZEROS: _without_leading_zeros,
}


def check_id_spelling(listed: Column, unlisted: pa.Array, mentioned: pa.Array, file: str, notes: list[Note]) -> None:
    """Refuses ids of another file that are listed ids written otherwise.

    Where the listed ids differ from each other in just that way, it is a difference that counts.

    Args:
        listed: The ids of the node table.
        unlisted: Those of the other file's ids that are not listed.
        mentioned: All of the other file's ids, each once.
        file: The other file's name.
        notes: The list that gets a warning, where the two may well be different nodes.
    """
    if not len(unlisted):
        return
    for difference, normalize in _DIFFERENCES.items():
        normalized_listed = normalize(listed.cells)
        twin_places = pc.index_in(normalize(unlisted), normalized_listed)
        if twin_places.null_count == len(twin_places):
            continue
        difference_counts = len(pc.unique(normalized_listed)) < len(normalized_listed)
        if difference_counts:
            continue

        written = unlisted.filter(twin_places.is_valid())
        meant = listed.cells.take(twin_places.drop_null())
        problem = (
            f"{written[0].as_py()!r} in {file} differs from {meant[0].as_py()!r} in {listed.file} only in {difference}"
        )
        if len(written) > 1:
            problem += f", and {len(written) - 1:,} more ids do likewise"
        if len(unlisted) == len(mentioned):
            problem = f"No id in {file} is in {listed.file}. {problem}"

        # A program that drops zeros drops them all, so 7 beside a 007 that is in use is another node.
        is_another_node = difference == _LEADING_ZEROS and len(written) == 1 and is_in(meant, mentioned).all()
        if not is_another_node:
            raise DataError(f"{problem}. Write them the same way in both. If they are other nodes, list them too.")
        notes.append(DataWarning(f"{problem}. They are read as two nodes."))


def refuse_spreadsheet_exponents(ids: Column) -> None:
    """Refuses an id such as 1.23457E+11, which is what a spreadsheet makes of a long number."""
    is_rounded = matches(ids.cells, r"\d[.,]\d+E\+\d\d")
    ids.refuse(is_rounded, "the id {} was rounded by a spreadsheet. Export the ids again, as text.")


def check_unlisted_ids(unlisted: pa.Array, file: str, notes: list[Note]) -> None:
    """Refuses an id that only the edges have and that they write in two ways, and warns of one such as NA."""
    with_point = unlisted.filter(matches(unlisted, r"[+-]?\d+\.0+"))
    written_both_ways = with_point.filter(is_in(_without_trailing_point(with_point), unlisted))
    if len(written_both_ways):
        raise DataError(
            f"{file} has the id {written_both_ways[0].as_py()!r} both with and without {_TRAILING_POINT}. "
            "Write it one way. If they are two nodes, list them among the nodes."
        )
    words_for_no_value = unlisted.filter(is_in(pc.utf8_lower(unlisted), text_array(NO_VALUE_WORDS)))
    if len(words_for_no_value):
        notes.append(
            DataWarning(
                f"{words_for_no_value[0].as_py()!r} in {file} is read as a node, and joins all edges that name "
                "it. If it means that an edge has no such end, delete those rows."
            )
        )


def spelled_like(column: Column, known: Column) -> Column:
    """Returns ids or keys with the known spelling of each value that is known, if either column has a type."""
    stored_type = column.stored_type or known.stored_type
    if stored_type is None:
        return column
    known = known.first_mentions.column
    if is_number_type(stored_type):
        return spelled_as_listed(column, known)
    known = known.where(known.filled)
    unknown = pc.unique(column.cells.filter(column.filled & ~is_in(column.cells, known.cells)))
    if not len(unknown) or not len(known.rows):
        return column
    values, known_values = (in_stored_type(texts.to_pylist(), stored_type) for texts in (unknown, known.cells))
    if values is None or known_values is None:
        return column
    places = pd.Index(known_values).get_indexer(pd.Index(values))
    respelled = known.cells.take(pa.array(places, mask=places < 0)).take(pc.index_in(column.cells, unknown))
    return replace(column, values=pc.coalesce(respelled, column.written))


def refuse_respelled_ids(ids: Column, known: Column) -> None:
    """Refuses a table in which most ids are known ones that are written otherwise. A few may be so by chance."""

    def loosely(texts: pa.Array) -> pa.Array:
        return _without_leading_zeros(pc.utf8_lower(texts))

    is_unknown = ~is_in(ids.cells, known.cells)
    if len(ids.rows) < _FEWEST_RESPELLED_IDS or 2 * is_unknown.sum() <= len(ids.rows):
        return
    is_respelled = is_unknown & is_in(loosely(ids.cells), loosely(known.cells))
    if 2 * is_respelled.sum() > len(ids.rows):
        ids.refuse(
            is_respelled,
            f"{{}} and {is_respelled.sum() - 1:,} more ids differ from remembered ones only in their case or in zeros. "
            "Write them as they were in training.",
        )
