"""Ids and labels are compared as text. This names the type that they came in, and turns the text back into it.

A type's name is "bool", "decimal", "date" or "uuid", or that of a dtype such as "int32", "period[M]" or
"datetime64[us, UTC]". It is a text so that a saved model can keep it.
"""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]*")
# The keys are results of `pandas.api.types.infer_dtype`.
_TYPE_OF_KIND = {
    "boolean": "bool",
    "integer": "int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "decimal": "decimal",
    "date": "date",
    "datetime": "datetime64[us]",
}


def stored_type_of(series: pd.Series, kind: str) -> str | None:
    """Returns the name of the cells' type, or None for text. `kind` is what `infer_dtype` says of them."""
    if kind == "categorical":
        categories = pd.Series(series.cat.categories)
        return stored_type_of(categories, pd.api.types.infer_dtype(categories))
    if isinstance(series.dtype, pd.SparseDtype):
        return stored_type_of(series.sparse.to_dense(), kind)
    if isinstance(series.dtype, pd.PeriodDtype):
        return str(series.dtype)
    dtype = getattr(series.dtype, "numpy_dtype", series.dtype)  # int64 for Int64, which may have gaps
    if dtype.kind in "iufM" and kind != "date":
        return str(dtype)
    if kind.startswith("mixed") and all(isinstance(cell, UUID) for cell in series.dropna()):
        return "uuid"
    return _TYPE_OF_KIND.get(kind)


def is_number_type(stored_type: str | None) -> bool:
    """Says whether cells of this type are numbers, and so have no spelling of their own."""
    return stored_type is not None and stored_type.startswith(("int", "uint", "float", "decimal"))


def is_moment_type(stored_type: str | None) -> bool:
    """Says whether cells of this type are dates, with or without a time, or periods."""
    return stored_type is not None and stored_type.startswith(("date", "period"))


def is_period_type(stored_type: str | None) -> bool:
    """Says whether cells of this type are pandas' periods, such as quarters or weeks."""
    return stored_type is not None and stored_type.startswith("period")


def in_stored_type(texts: Sequence[str], stored_type: str | None) -> pd.Series | None:
    """Converts distinct texts to that type. Returns None if one cannot be converted, or if two would become equal."""
    if stored_type is None:
        return None
    try:
        values = _convert(texts, stored_type)
        pa.array(values)  # predictions.parquet must be able to hold them
    except (ValueError, TypeError, KeyError, ArithmeticError, pa.ArrowException):
        return None
    return values if values.is_unique and values.notna().all() else None


def _convert(texts: Sequence[str], stored_type: str) -> pd.Series:
    if stored_type == "bool":
        return pd.Series([{"true": True, "false": False}[text.lower()] for text in texts])
    if stored_type == "decimal":
        return pd.Series([Decimal(text) for text in texts])
    if stored_type == "date":
        return pd.Series([date.fromisoformat(text) for text in texts])
    if stored_type == "uuid":
        return pd.Series([UUID(text) for text in texts])
    if stored_type.startswith("datetime"):
        has_zone = "," in stored_type
        return pd.to_datetime(pd.Series(texts), format="ISO8601", utc=has_zone).astype(stored_type)
    if is_period_type(stored_type):
        return pd.Series(texts).astype(stored_type)
    if stored_type.startswith("float"):
        return pd.Series([float(text) for text in texts], dtype=stored_type)
    return _as_whole_numbers(texts, stored_type)


def _as_whole_numbers(texts: Sequence[str], stored_type: str) -> pd.Series:
    """Returns the texts as integers. They get a wider type if a node that only the edges name needs one."""
    if not all(_WHOLE_NUMBER.fullmatch(text) for text in texts):
        raise ValueError("a text is no whole number")
    numbers = pd.Series([int(text) for text in texts])
    limits = np.iinfo(stored_type)
    fits = limits.min <= int(numbers.min()) and int(numbers.max()) <= limits.max
    return numbers.astype(stored_type) if fits else numbers
