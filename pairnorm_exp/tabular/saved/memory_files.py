"""A model's memory is the folder `remembered/`, beside `model/`. Its tables are Parquet files that users can read."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from pydantic import TypeAdapter

from ...errors import DataError
from ...study.store.disk import check_names
from ...study.store.replacing import REMEMBERED_INDEX, listed_files, remembered_folder
from ..reading.edges import EdgeColumns
from ..reading.parsed import DAYS, ParsedTables
from ..reading.table import Column, as_numpy, canonical_name
from ..reading.time_zones import SECONDS_PER_DAY
from .estimator import memory_of_format_1
from .memory import Memory
from .model import SavedModel
from .model_files import NODES, NODES_FILE, as_index, digests_of, read_checked, read_index

FORMAT = 1
_ROWS_FILE = "rows.parquet"
_MOMENT = pa.timestamp("ms", "UTC")


@dataclass(frozen=True)
class _Description:
    """The content of remembered.json."""

    token: str  # that of the model's `trained_on`
    has_ids: bool
    edge_tables: int
    updates: tuple[str, ...]
    files: dict[str, str]
    format: int = FORMAT


def memory_files(memory: Memory, model: SavedModel) -> dict[str, bytes]:
    """Returns the memory's files by their names."""
    files = {NODES_FILE: NODES.dump_json(memory.nodes)} if memory.nodes else {}
    tables = memory.tables
    if tables is not None:
        roles = ["id", "label", *["time"] * (tables.time is not None)]
        roles += ["key"] * len(tables.keys) + ["feature"] * len(tables.features)
        files[_ROWS_FILE] = _as_parquet(_as_table(list(zip(roles, tables.columns, strict=True))))
        for number, edges in enumerate(tables.edges):
            files[_edges_file(number)] = _as_parquet(edge_table(edges))
    description = _Description(
        token=model.trained_on.token,
        has_ids=memory.has_ids,
        edge_tables=0 if tables is None else len(tables.edges),
        updates=memory.updates,
        files=digests_of(files),
    )
    return files | {REMEMBERED_INDEX: as_index(asdict(description))}


def read_memory(model_folder: Path, model: SavedModel) -> Memory:
    """Returns the memory of the model that was read from this folder."""
    try:
        return _read_memory(model_folder, model)
    except DataError:  # an update may have swapped the files while they were read
        return _read_memory(model_folder, model)


def _read_memory(model_folder: Path, model: SavedModel) -> Memory:
    folder = remembered_folder(model_folder.parent, model.trained_on.token)
    if folder is None and Path(NODES_FILE) in listed_files(model_folder):
        nodes = NODES.validate_json((model_folder / NODES_FILE).read_bytes())
        return memory_of_format_1(model_folder, model, nodes) or Memory(nodes)
    if folder is None:
        return Memory()

    description = read_index(folder / REMEMBERED_INDEX, FORMAT, TypeAdapter(_Description).validate_python)
    check_names(description.files, folder)
    files = {name: read_checked(folder / name, digest) for name, digest in description.files.items()}
    return Memory(
        nodes=NODES.validate_json(files[NODES_FILE]) if NODES_FILE in files else None,
        tables=_tables_in(files, description.edge_tables) if _ROWS_FILE in files else None,
        has_ids=description.has_ids,
        updates=description.updates,
    )


def edge_table(edges: EdgeColumns) -> pa.Table:
    """Returns remembered edges as a table that can be trained on."""
    return _as_table([(role, column) for role, column in edges._asdict().items() if column is not None])


def _tables_in(files: dict[str, bytes], edge_tables: int) -> ParsedTables:
    rows = _columns_by_role(files[_ROWS_FILE], "the remembered rows")
    edges = []
    for number in range(edge_tables):
        columns = _columns_by_role(files[_edges_file(number)], "the remembered edges")
        edges.append(EdgeColumns._make(columns[role][0] if role in columns else None for role in EdgeColumns._fields))
    return ParsedTables(
        ids=rows["id"][0],
        labels=rows["label"][0],
        time=rows["time"][0] if "time" in rows else None,
        keys=rows.get("key", []),
        features=rows.get("feature", []),
        edges=edges,
    )


def _edges_file(number: int) -> str:
    return f"edges{number + 1}.parquet"


def _as_table(columns: Sequence[tuple[str, Column]]) -> pa.Table:
    """Returns the columns, each of which comes with its role. One that has two roles gets a second name."""
    fields = []
    arrays = []
    names: set[str] = set()
    for role, column in columns:
        name = f"{column.name} ({role})" if canonical_name(column.name) in names else column.name
        names.add(canonical_name(name))
        values = column.values
        if column.stored_type == DAYS:
            seconds = pc.round(pc.multiply(values, SECONDS_PER_DAY)).cast(pa.int64())
            values = pc.multiply(seconds, 1000).cast(_MOMENT)
        fields.append(pa.field(name, values.type, metadata={"role": role, "type": column.stored_type or ""}))
        arrays.append(values)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _as_parquet(table: pa.Table) -> bytes:
    content = io.BytesIO()
    pyarrow.parquet.write_table(table, content)
    return content.getvalue()


def _columns_by_role(content: bytes, file: str) -> dict[str, list[Column]]:
    table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    rows = np.arange(1, len(table) + 1, dtype=np.int32)
    columns: dict[str, list[Column]] = {}
    for field, chunks in zip(table.schema, table.columns, strict=True):
        values = chunks.combine_chunks()
        stored_type = field.metadata[b"type"].decode() or None
        if stored_type == DAYS:
            values = pa.array(as_numpy(values.cast(pa.int64())) / 1000 / SECONDS_PER_DAY, from_pandas=True)
        elif pa.types.is_large_list(values.type):  # Parquet has renamed its items
            values = values.cast(pa.large_list(pa.float64()))
        column = Column(field.name, values, file, rows, stored_type=stored_type)
        columns.setdefault(field.metadata[b"role"].decode(), []).append(column)
    return columns
