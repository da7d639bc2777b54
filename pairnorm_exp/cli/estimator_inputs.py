"""Checks what an estimator is given as X, y and edges, and turns it into the tables that the readers take."""

import sys
import warnings
from collections.abc import Mapping
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from ..errors import DataError, DataWarning, PairNormWarning
from ..tabular.reading.frames import as_pandas
from ..tabular.reading.table import canonical_name
from ..wording import short_list

KEEP_THE_INDEX = (
    "Give a DataFrame whose index holds the ids, or a polars or an Arrow table with a column `id`. "
    'In a pipeline, call set_output(transform="pandas") to keep them.'
)


def warn_the_caller(warning: PairNormWarning) -> None:
    """Gives a Python warning that points at the nearest line outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("pairnorm_exp."):
        level += 1
        frame = frame.f_back
    warnings.warn(warning, stacklevel=level)


def column_named(table: pd.DataFrame, name: str | None) -> str | None:
    """Returns the table's own spelling of a column's name, or None. It matches as the readers do, whatever the case."""
    wanted = canonical_name(name) if name else None
    return next((column for column in table.columns if canonical_name(str(column)) == wanted), None)


def rows_by_id(X: pd.DataFrame, id_name: str, prefer_column: bool) -> pd.DataFrame:
    """Returns a copy of X with texts as the names of its columns, and with the ids in an index called `id_name`.

    Args:
        prefer_column: if X has a column of that name, it holds the ids, whatever the index has.
    """
    if isinstance(X.index, pd.MultiIndex):
        raise DataError("X has a MultiIndex. Give it an index with one id for each row.")
    rows = X.rename(columns=str).copy()
    id_column = column_named(rows, id_name)
    if id_column is not None:
        is_fresh_index = isinstance(X.index, pd.RangeIndex) and X.index.name is None
        if not (prefer_column or is_fresh_index or rows.index.equals(pd.Index(rows[id_column]))):
            raise DataError(
                f"X has a column {id_column!r}, and other ids in its index. Drop or rename the column or, if it holds "
                f"the ids, call X.set_index({id_column!r})."
            )
        rows = rows.set_index(id_column)
    if not len(rows):
        raise DataError("X has no rows. Give at least one.")
    if rows.index.hasnans:
        raise DataError("Some rows of X have no id. Give each row an id of its own.")
    if not rows.index.is_unique:
        repeated = rows.index[rows.index.duplicated()].unique().map(str).tolist()
        raise DataError(f"X has several rows with the id {short_list(repeated)}. Give each row an id of its own.")
    return rows.rename_axis(id_name)


def labels_for(y: Any, X: Any, ids: pd.Index, has_edges: bool, may_be_all_gaps: bool = False) -> pd.Series:
    """Returns a label or a gap for each row of X, with a fresh index.

    A Series that is indexed by the rows' ids is matched by id. Anything else is matched by position. A row counter
    holds ids only if edges name its rows, or if y leaves some rows out.
    """
    if y is None:
        raise DataError("fit requires y to be passed, but the target y is None. Give each row a label, or a gap.")
    y = as_pandas(y)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series):
        # In a list of texts, NumPy would turn a gap into the text "nan".
        has_gaps = isinstance(y, list | tuple) and bool(pd.isna(np.asarray(y, object)).any())
        y = pd.Series(column_or_1d(np.asarray(y, object if has_gaps else None), warn=True))
    elif isinstance(X, pd.DataFrame) and not y.index.equals(X.index):
        goes_by_position = has_no_ids(X, ids) and not has_edges and len(y) == len(X)
        if not goes_by_position:
            y = _matched_by_id_if_plain(y, ids)
    if len(y) != len(ids):
        raise DataError(
            f"X has {len(ids):,} rows and y has {len(y):,}, which are inconsistent numbers of samples. Give y an entry "
            "for each row, with None or NaN where there is no label, or give a Series whose index holds only ids of X."
        )
    if not pd.api.types.is_numeric_dtype(y):
        y = y.mask([isinstance(label, str) and not label.strip() for label in y])
    if y.isna().all() and not may_be_all_gaps:
        raise DataError("y has no label, only gaps. Give some rows a label.")
    return y.reset_index(drop=True)


def has_no_ids(X: pd.DataFrame, ids: pd.Index) -> bool:
    """Says whether the ids of X's rows are only pandas' default index, which counts them."""
    has_id_column = column_named(X, str(ids.name)) is not None
    return X.index.name is None and X.index.equals(pd.RangeIndex(len(X))) and ids.equals(X.index) and not has_id_column


def _matched_by_id_if_plain(y: pd.Series, ids: pd.Index) -> pd.Series:
    """Returns y in the order of the ids if its index plainly holds them. If that is in doubt, it warns."""
    is_an_id = y.index.isin(ids)
    only_counts_the_rows = y.index.equals(pd.RangeIndex(len(ids)))
    if is_an_id.all() and y.index.is_unique and not only_counts_the_rows:
        return y.astype(object).reindex(ids)  # as objects, whole numbers stay whole beside a gap
    if is_an_id.any() and len(y) == len(ids) and not y.index.equals(ids):
        warn_the_caller(
            DataWarning(
                "y is matched with X by position, although its index holds ids of X in another order. To match it by "
                "id, give y.reindex(X.index). To end this warning, give y.to_numpy()."
            )
        )
    return y


def edge_tables(edges: Any) -> list[pd.DataFrame]:
    """Returns copies of the edge tables, of which there may be none, one or a list."""
    if edges is None:
        return []
    tables = [as_pandas(table) for table in (edges if isinstance(edges, list | tuple) else [edges])]
    for table in tables:
        if not isinstance(table, pd.DataFrame):
            raise DataError(
                f"edges has a {type(table).__name__} in the place of a table. Give a DataFrame with the columns "
                "source and target, which hold ids, or a list of such DataFrames."
            )
    return [table.rename(columns=str).copy() for table in tables]


def edges_between_rows(edges: list[pd.DataFrame], ids: pd.Index, parameters: Mapping[str, Any]) -> list[pd.DataFrame]:
    """Returns the edges to train on. With times, an edge waits until its ends have rows, and so a time."""
    if not parameters["time_column"]:
        return edges
    ends = ["source_column"] if parameters["bipartite"] else ["source_column", "target_column"]
    tables = []
    for table in edges:
        for column in filter(None, [column_named(table, parameters[end]) for end in ends]):
            table = table[_as_text(pd.Index(table[column])).isin(_as_text(ids))]
        tables.append(table)
    return tables


def _as_text(ids: pd.Index) -> pd.Index:
    """Returns ids as the readers compare them, in which 7.0 is 7."""
    return ids.astype(str).str.removesuffix(".0") if ids.dtype.kind == "f" else ids.astype(str)
