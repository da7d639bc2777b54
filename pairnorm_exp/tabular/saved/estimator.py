"""An estimator saves its parameters and its leaderboard among its model's files, below `estimator/`."""

import io
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError
from ..matching import with_labels_of
from ..reading.for_model import parse_tables
from .memory import Memory, Nodes
from .model import SavedModel
from .model_files import read_files_below

FORMAT = 2  # format 1 also has the remembered rows and edges, without their labels
_FOLDER = "estimator"
_DESCRIPTION = "estimator.json"
_LEADERBOARD = "leaderboard.parquet"
_ROWS = "rows.parquet"


@dataclass(frozen=True)
class EstimatorFacts:
    """What an estimator has beside its model and its memory."""

    parameters: dict[str, Any]  # all but the edges
    columns: list[str]  # of the X that it was fitted on
    leaderboard: pd.DataFrame


def estimator_files(facts: EstimatorFacts) -> dict[str, bytes]:
    """Returns the files by their path below `model/`."""
    description = {"format": FORMAT, "parameters": facts.parameters, "columns": facts.columns}
    return {
        f"{_FOLDER}/{_DESCRIPTION}": json.dumps(description, default=_as_json).encode(),
        f"{_FOLDER}/{_LEADERBOARD}": facts.leaderboard.apply(_of_one_type).to_parquet(index=False),
    }


def read_estimator_facts(model_folder: Path) -> EstimatorFacts | None:
    """Returns None if the command has saved the model."""
    files = read_files_below(model_folder, _FOLDER)
    if _DESCRIPTION not in files:
        return None
    description = json.loads(files[_DESCRIPTION])
    if description["format"] > FORMAT:
        raise DataError(
            f"This estimator has format {description['format']}; this release reads up to {FORMAT}. "
            "Upgrade pairnorm-exp."
        )
    return EstimatorFacts(description["parameters"], description["columns"], _table(files[_LEADERBOARD]))


def memory_of_format_1(model_folder: Path, model: SavedModel, nodes: Nodes) -> Memory | None:
    """Returns the rows and edges that an estimator of format 1 keeps among its model's files, or else None."""
    files = read_files_below(model_folder, _FOLDER)
    if _ROWS not in files or model.layout is None:
        return None
    description = json.loads(files[_DESCRIPTION])
    rows = _table(files[_ROWS])
    edges = [_table(files[f"edges{number}.parquet"]) for number in range(description["edge_tables"])]
    tables = with_labels_of(nodes, parse_tables(model.layout, model.classes, rows, edges or None), model)
    ids = rows.iloc[:, 0]
    counts_rows = ids.name == "id" and pd.Index(ids).equals(pd.RangeIndex(len(ids)))
    return Memory(nodes, replace(tables, notes=()), has_ids=tables.has_edges or not counts_rows)


def _table(content: bytes) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(content))


def _as_json(value: Any) -> Any:
    """Returns a parameter that is one of NumPy's numbers, or a path, in a form that JSON has."""
    return value.item() if isinstance(value, np.generic) else str(value)


def _of_one_type(column: pd.Series) -> pd.Series:
    """Returns a column of mixed cells as text, since Parquet needs one type."""
    is_mixed = pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer")
    return column.map(str, na_action="ignore") if is_mixed else column
