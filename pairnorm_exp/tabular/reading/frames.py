"""Reads DataFrames and Parquet files, whose cells have types, into tables."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet

from ...data.limits import check_table_size
from ...errors import DataError
from .stored_types import stored_type_of
from .table import Column, Table, any_contains

# These are results of `pandas.api.types.infer_dtype`.
_KINDS_OF_NUMBERS = ("integer", "floating", "mixed-integer-float")
_KINDS_THAT_MAY_BE_LISTS = ("mixed", "unknown-array")
_QUOTED_TYPE_CHARACTERS = 100


def read_parquet(path: Path) -> Table:
    """Returns the table in a Parquet file, or in a folder of them as Spark and pyarrow write it."""
    path.stat()  # for an absent file, pyarrow's own error would give no cause
    files = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    if not files.files:
        raise DataError(f"{path} is a folder with no Parquet file. Give the path of a table.")
    _check_parquet_size(files, path)
    schema = _common_schema(files)
    table = from_frame(pd.read_parquet(path, schema=schema, dtype_backend="numpy_nullable"), str(path))
    types = dict(zip(schema.names, schema.types, strict=True))
    return replace(table, columns=[_marked_if_unusable(column, types.get(column.name)) for column in table.columns])


def as_pandas(data: Any) -> Any:
    """Returns a polars or an Arrow table as a pandas DataFrame, and anything else as it is."""
    is_table = hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")
    if not is_table or isinstance(data, pd.DataFrame):
        return data
    return pa.table(data).to_pandas(types_mapper=_nullable_if_whole)


def _nullable_if_whole(arrow_type: pa.DataType) -> Any:
    """Returns the dtype in which whole numbers stay exact beside a gap, or None for any other type."""
    if not pa.types.is_integer(arrow_type):
        return None
    return pd.api.types.pandas_dtype(str(arrow_type).replace("uint", "UInt").replace("int", "Int"))


def from_frame(frame: pd.DataFrame, file: str) -> Table:
    """Returns a DataFrame as a table that messages call `file`. A named index becomes a column."""
    index_is_a_new_column = frame.index.name is not None and frame.index.name not in frame
    frame = frame.reset_index(drop=not index_is_a_new_column)
    rows = np.arange(1, len(frame) + 1, dtype=np.int32)
    columns = [typed_column(name=str(name), cells=cells, file=file, rows=rows) for name, cells in frame.items()]
    return Table(file, columns, has_only_data=True)


def typed_column(name: str, cells: pd.Series | Sequence[Any], file: str, rows: np.ndarray) -> Column:
    """Returns a column in which numbers and lists of numbers stay as they are, and all else becomes text."""
    series = cells if isinstance(cells, pd.Series) else pd.Series(cells, dtype=object)
    kind = pd.api.types.infer_dtype(series)
    if kind.startswith("timedelta"):
        series = pd.to_timedelta(series) / pd.Timedelta(days=1)
        kind = "floating"

    stored_type = stored_type_of(series, kind)
    numbers = _as_numbers_or_lists(series, kind)
    if numbers is not None:
        return Column(name=name, values=numbers, file=file, rows=rows, stored_type=stored_type)

    has_stored_numbers = kind == "decimal"
    if kind == "decimal" and all(_is_whole(cell) for cell in series.dropna()):
        # A database gives every number its column's decimal places, and the user never wrote 1.000000000.
        series = series.astype(object).map(lambda cell: str(int(cell)), na_action="ignore")
    if kind == "bytes":
        series = series.str.decode("utf-8", "backslashreplace")
    if kind.startswith("mixed"):
        has_stored_numbers = any(isinstance(cell, float) and not math.isnan(cell) for cell in series)
        series = series.map(_as_number_or_text, na_action="ignore")
    texts = _as_one_array(series.astype("string").fillna("")).cast(pa.large_string())
    return Column(
        name=name,
        values=texts,
        file=file,
        rows=rows,
        has_stored_numbers=has_stored_numbers,
        stored_type=stored_type,
        is_category=kind == "categorical",
    )


def _is_whole(number: Decimal) -> bool:
    return number.is_finite() and number == number.to_integral_value()


def _marked_if_unusable(column: Column, arrow_type: pa.DataType | None) -> Column:
    """Records the type of a column that became text though it is none: records, maps, other lists, or raw bytes."""
    if arrow_type is None or not column.is_text:
        return column
    is_binary = "binary" in str(arrow_type) and any_contains(column.values, r"\\x[89a-f][0-9a-f]|\x00")
    if pa.types.is_nested(arrow_type) or is_binary:
        return replace(column, unusable_type=str(arrow_type)[:_QUOTED_TYPE_CHARACTERS])
    return column


def _check_parquet_size(files: pyarrow.dataset.Dataset, path: Path) -> None:
    """Refuses files that are too large: first by what they declare, and only then by reading their text."""
    cells = 0
    declared_bytes = 0
    for fragment in files.get_fragments():
        for group_index in range(fragment.metadata.num_row_groups):
            group = fragment.metadata.row_group(group_index)
            cells += sum(group.column(index).num_values for index in range(group.num_columns))
            declared_bytes += group.total_byte_size
        check_table_size(str(path), cells, declared_bytes)

    text_bytes = 0
    for fragment in files.get_fragments():
        text_bytes += _text_bytes_once_read(fragment.path, fragment.physical_schema)
        check_table_size(str(path), cells, text_bytes)


def _text_bytes_once_read(file: str, schema: pa.Schema) -> int:
    """Returns the size that a file's text has in memory. The file holds a text once, however many cells have it."""
    names = [field.name for field in schema if pa.types.is_string(field.type) or pa.types.is_large_string(field.type)]
    with pyarrow.parquet.ParquetFile(file, read_dictionary=names) as reader:
        text_columns = reader.read(names).columns
    total = 0
    for column in text_columns:
        for chunk in column.chunks:
            cell_lengths = pc.binary_length(chunk.dictionary).take(chunk.indices)
            total += pc.sum(cell_lengths, min_count=0).as_py()
    return total


def _common_schema(files: pyarrow.dataset.Dataset) -> pa.Schema:
    schemas = [fragment.physical_schema for fragment in files.get_fragments()]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    for name in files.schema.names:
        if name not in schema.names:  # it is in the folders' names, where 007 would be guessed to be 7
            schema = schema.append(pa.field(name, pa.string()))
    return schema


def _as_numbers_or_lists(series: pd.Series, kind: str) -> pa.Array | None:
    """Returns the cells as numbers or as lists of numbers, or None if they are neither."""
    with suppress(pa.ArrowException, OverflowError):  # the cells are of several kinds, or beyond 64 bits
        if kind in _KINDS_OF_NUMBERS:
            return _as_one_array(series)
        if kind in _KINDS_THAT_MAY_BE_LISTS:
            lists = _as_one_array(series)
            item_type = getattr(lists.type, "value_type", pa.null())
            if pa.types.is_floating(item_type) or pa.types.is_integer(item_type) or pa.types.is_boolean(item_type):
                return lists.cast(pa.large_list(pa.float64()), safe=False)
    return None


def _as_one_array(series: pd.Series) -> pa.Array:
    values = pa.array(series, from_pandas=True)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _as_number_or_text(cell: Any) -> Any:
    if isinstance(cell, np.ndarray):
        return str(cell.tolist())  # NumPy's own text of a long array leaves items out
    if isinstance(cell, Real):
        return cell
    return str(cell)
