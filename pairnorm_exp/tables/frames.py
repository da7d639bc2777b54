"""DataFrames and Parquet, whose cells have types → a table."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet

from ..errors import DataError
from .limits import check_table_size
from .table import Column, Table, strings


def read_parquet(path: Path) -> Table:
    """A file, or a folder of them as Spark and pyarrow write it."""
    path.stat()  # pyarrow's own error would give no cause
    files = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    if not files.files:
        raise DataError(f"{path} is a folder with no Parquet file. Give the path of a table.")
    schemas, cells, size = [], 0, 0
    for part in files.get_fragments():
        schemas.append(part.physical_schema)
        for group in map(part.metadata.row_group, range(part.metadata.num_row_groups)):
            cells += sum(group.column(number).num_values for number in range(group.num_columns))
            size += group.total_byte_size
        check_table_size(str(path), cells, size)
    size = 0
    for part in files.get_fragments():
        size += _repeated_text(part.path, part.physical_schema)
        check_table_size(str(path), cells, size)
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    for name in files.schema.names:
        if name not in schema.names:  # it is in the folders' names, where 007 would be guessed to be 7
            schema = schema.append(pa.field(name, pa.string()))
    return from_frame(pd.read_parquet(path, schema=schema, dtype_backend="numpy_nullable"), str(path))


def _repeated_text(file: str, schema: pa.Schema) -> int:
    """The size of its text once it is read. The file holds a text once, however many cells have it."""
    names = [one.name for one in schema if pa.types.is_string(one.type) or pa.types.is_large_string(one.type)]
    with pyarrow.parquet.ParquetFile(file, read_dictionary=names) as reader:
        chunks = [chunk for column in reader.read(names).columns for chunk in column.chunks]
    return sum(pc.sum(pc.binary_length(one.dictionary).take(one.indices), min_count=0).as_py() for one in chunks)


def from_frame(frame: pd.DataFrame, file: str) -> Table:
    frame = frame.reset_index(drop=frame.index.name is None or frame.index.name in frame)
    rows = np.arange(1, len(frame) + 1)
    return Table(file, [typed_column(str(name), cells, file, rows) for name, cells in frame.items()])


def typed_column(name: str, cells: pd.Series | Sequence[Any], file: str, rows: np.ndarray) -> Column:
    """Numbers and lists of numbers stay as they are, and all else becomes text."""
    series = cells if isinstance(cells, pd.Series) else pd.Series(cells, dtype=object)
    kind = pd.api.types.infer_dtype(series)
    if kind.startswith("timedelta"):
        series, kind = pd.to_timedelta(series) / pd.Timedelta(days=1), "floating"
    with suppress(pa.ArrowException, OverflowError):  # they are of several kinds, or beyond 64 bits
        if kind in ("integer", "floating", "mixed-integer-float"):
            return Column(name, _whole(pa.array(series, from_pandas=True)), file, rows)
        if kind in ("mixed", "unknown-array"):
            lists = _whole(pa.array(series, from_pandas=True))
            item = getattr(lists.type, "value_type", pa.null())
            if pa.types.is_floating(item) or pa.types.is_integer(item) or pa.types.is_boolean(item):
                return Column(name, lists.cast(pa.large_list(pa.float64()), safe=False), file, rows)
    pointed = kind == "decimal" or (
        kind.startswith("mixed") and any(isinstance(cell, float) and cell == cell for cell in series)
    )
    if kind == "bytes":
        series = series.str.decode("utf-8", "backslashreplace")
    if kind.startswith("mixed"):
        series = series.map(_as_text, na_action="ignore")
    return Column(name, strings(series.astype("string").fillna("")), file, rows, has_stored_numbers=pointed)


def _as_text(cell: Any) -> Any:
    return str(cell.tolist()) if isinstance(cell, np.ndarray) else cell if isinstance(cell, Real) else str(cell)


def _whole(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
