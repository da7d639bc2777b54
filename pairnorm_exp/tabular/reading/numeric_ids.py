"""Deals with ids that are numbers, which programs write in many ways and which floats may round."""

from collections import defaultdict
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError
from .stored_types import is_number_type
from .table import Column, as_numpy, is_in, matches, text_array

_NUMBER = r"[+-]?(?:\d{1,60}(?:\.\d{0,60})?|\.\d{1,60})(?:[eE][+-]?\d{1,2})?"
_WRITTEN_BY_A_FLOAT = r"-?(?:\d(?:\.\d{1,20})?e\+\d\d|\d{16,60}\.0)"
_LONG_WHOLE_NUMBER = r"-?\d{16,60}"
_FIRST_INEXACT_FLOAT = 2.0**53  # from here on, a float of 64 bits stands for several whole numbers
_EXPORT_AGAIN = "Read and export the ids as text or as integers. In pandas, one empty cell turns integers into floats."


def refuse_large_float_ids(ids: Column) -> None:
    """Refuses an id that is a float, or the text of one, and too large for a float to have kept its last digits."""
    if pa.types.is_floating(ids.values.type):
        numbers = as_numpy(ids.values)
        is_too_large = np.abs(numbers) >= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
    elif ids.is_text:
        is_too_large = np.abs(_as_floats(ids.cells, _WRITTEN_BY_A_FLOAT)) >= _FIRST_INEXACT_FLOAT
    else:
        return
    ids.refuse(is_too_large, f"the id {{}} is a float, which has rounded its last digits. {_EXPORT_AGAIN}")


def refuse_ids_rounded_in_transit(ids: Column, others: Column) -> None:
    """Refuses long ids that were floats on their way, and so are the other column's ids with other last digits.

    Neighbouring ids round to the same float too. So a column is refused only if all its long ids are exact floats.
    """
    floats = _as_floats(ids.cells, _LONG_WHOLE_NUMBER)
    is_long = np.abs(floats) >= _FIRST_INEXACT_FLOAT
    if not is_long.any() or not all(_is_exact_float(text.as_py()) for text in ids.cells.filter(is_long)):
        return
    unmatched = others.cells.filter(~is_in(others.cells, ids.cells))
    is_rounded = is_long & np.isin(floats, _as_floats(unmatched, _LONG_WHOLE_NUMBER)) & ~is_in(ids.cells, others.cells)
    ids.refuse(is_rounded, f"the id {{}} is an id of {others.file} that a float has rounded. {_EXPORT_AGAIN}")


def spelled_as_listed(end: Column, listed: Column) -> Column:
    """Returns an edge's end with the listed id in the place of each unlisted id that is the same number.

    That is done only if one of the two columns stores numbers. Between two texts, the spelling may be meant.
    """
    if not is_number_type(end.stored_type) and not is_number_type(listed.stored_type):
        return end
    if pa.types.is_integer(end.values.type) and pa.types.is_integer(listed.values.type):  # they have one spelling
        return end
    unlisted = pc.unique(end.cells.filter(~is_in(end.cells, listed.cells)))
    sole_twins = {text: twins[0] for text, twins in _listed_twins(unlisted, listed).items() if len(twins) == 1}
    if not sole_twins:
        return end
    respelled = text_array(sole_twins.values()).take(pc.index_in(end.cells, text_array(sole_twins)))
    return replace(end, values=pc.coalesce(respelled, end.written))


def check_no_listed_twin(unlisted: pa.Array, listed: Column, file: str) -> None:
    """Refuses an id of the edges that is not listed, but is the same number as an id that is."""
    for text, twins in _listed_twins(unlisted, listed).items():
        meant = " and ".join(repr(twin) for twin in twins)
        raise DataError(
            f"{text!r} in {file} is the same number as {meant} in {listed.file}, but ids are compared as text. "
            "Write them the same way in both. If it is another node, list it too."
        )


def _listed_twins(unlisted: pa.Array, listed: Column) -> dict[str, list[str]]:
    """Returns, for each unlisted id that has any, the listed ids that are exactly the same number."""
    unlisted_floats = _as_floats(unlisted, _NUMBER)
    if np.isnan(unlisted_floats).all():
        return {}
    # Equal numbers have equal floats, so only those few ids need the slow and exact comparison.
    listed_floats = _as_floats(listed.cells, _NUMBER)
    listed_by_number = defaultdict(list)
    for text in listed.cells.filter(np.isin(listed_floats, unlisted_floats)).to_pylist():
        listed_by_number[Decimal(text)].append(text)
    candidates = unlisted.filter(np.isin(unlisted_floats, listed_floats)).to_pylist()
    return {text: listed_by_number[Decimal(text)] for text in candidates if Decimal(text) in listed_by_number}


def _as_floats(texts: pa.Array, pattern: str) -> np.ndarray:
    """Returns each text that matches the pattern as a float, and NaN for any other."""
    return as_numpy(pc.if_else(matches(texts, pattern), texts, None).cast(pa.float64()))


def _is_exact_float(text: str) -> bool:
    """Says whether a whole number is a float's own value, or the shortest text that stands for that float."""
    nearest = float(text)
    return Decimal(text) in (Decimal(nearest), Decimal(repr(nearest)))
