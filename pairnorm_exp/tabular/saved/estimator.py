"""An estimator saves what it remembers among its model's files, below `estimator/`. Tables are kept as Parquet."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from ...errors import DataError, one_line
from .model_files import read_files_below, with_more_files

FORMAT = 1
_FOLDER = "estimator"
_DESCRIPTION = "estimator.json"
_LEADERBOARD = "leaderboard.parquet"
_ROWS = "rows.parquet"


@dataclass(frozen=True)
class Memory:
    """What an estimator has beside its model."""

    parameters: dict[str, Any]  # all but the edges
    columns: list[str]  # of the X that it was fitted on
    rows: pd.DataFrame  # with the ids in the index
    edges: list[pd.DataFrame]
    leaderboard: pd.DataFrame


def with_memory(model_files: Mapping[str, bytes], memory: Memory) -> dict[str, bytes]:
    """Returns a saved model's files, with the memory among them."""
    description = {
        "format": FORMAT,
        "parameters": memory.parameters,
        "columns": memory.columns,
        "edge_tables": len(memory.edges),
    }
    files = {
        _DESCRIPTION: json.dumps(description, default=_as_json).encode(),
        _LEADERBOARD: _as_parquet(memory.leaderboard),
        _ROWS: _as_parquet(memory.rows.reset_index()),
    }
    files |= {_edges_file(number): _as_parquet(table) for number, table in enumerate(memory.edges)}
    return with_more_files(model_files, {f"{_FOLDER}/{name}": content for name, content in files.items()})


def read_memory(folder: Path) -> Memory | None:
    """Returns the memory in a saved model's folder, or None if the command has saved the model."""
    files = read_files_below(folder, _FOLDER)
    if _DESCRIPTION not in files:
        return None
    description = json.loads(files[_DESCRIPTION])
    if description["format"] > FORMAT:
        raise DataError(
            f"This estimator has format {description['format']}; this release reads up to {FORMAT}. "
            "Upgrade pairnorm-exp."
        )

    def table(name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(files[name]))

    rows = table(_ROWS)
    return Memory(
        parameters=description["parameters"],
        columns=description["columns"],
        rows=rows.set_index(rows.columns[0]),
        edges=[table(_edges_file(number)) for number in range(description["edge_tables"])],
        leaderboard=table(_LEADERBOARD),
    )


def _as_json(value: Any) -> Any:
    """Returns a parameter that is one of NumPy's numbers, or a path, in a form that JSON has."""
    return value.item() if isinstance(value, np.generic) else str(value)


def _edges_file(number: int) -> str:
    return f"edges{number}.parquet"


def _as_parquet(table: pd.DataFrame) -> bytes:
    try:
        return table.apply(_of_one_type).to_parquet(index=False)
    except (pyarrow.ArrowException, TypeError, OverflowError) as error:
        raise DataError(
            f"The estimator's tables cannot be saved ({one_line(error)}). Give that column one type, and fit again."
        ) from error


def _of_one_type(column: pd.Series) -> pd.Series:
    """Returns a column of mixed cells as text, which is how the readers take it. Parquet needs one type."""
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype) and isinstance(column.cat.categories, pd.IntervalIndex):
        return column.astype("string")  # Parquet cannot hold what `pd.cut` returns
    is_mixed = pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer")
    if not is_mixed or all(isinstance(cell, list | tuple | np.ndarray) for cell in column.dropna()):
        return column
    return column.map(str, na_action="ignore")
