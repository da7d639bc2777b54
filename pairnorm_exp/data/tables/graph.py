"""A node table and an edge table → numbered nodes and their edges."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from ...errors import DataError
from ..dataset import undirected
from .numbers import numeric_columns
from .table import Table


class Links(NamedTuple):
    nodes: Table  # without the rows that are no nodes
    ids: list[str]
    edge_index: Tensor
    edge_weight: Tensor
    weighted: bool


def link(
    nodes: Table,
    id_name: str,
    label_name: str | None,
    edges: Table,
    ends: list[str],
    weight_name: str | None,
    decimal: str | None,
    notes: list[str],
) -> Links:
    nodes = _without_footers(nodes, id_name, label_name, [edges.text(end) for end in ends], notes)
    ids, source, target = _number_nodes(nodes, id_name, edges, ends, notes)
    weights = _weights(edges, weight_name, decimal)
    edge_index, edge_weight = undirected(source, target, weights, len(ids))
    if loops := int((source == target).sum()):
        notes.append(f"{loops:,} self-loops were dropped.")
    if isolated := len(ids) - len(edge_index[0].unique()):
        notes.append(f"{isolated:,} nodes have no edge.")
    return Links(nodes, ids, edge_index, edge_weight, weights is not None)


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def _without_footers(
    nodes: Table, id_name: str, label_name: str | None, ends: list[pd.Series], notes: list[str]
) -> Table:
    """A line of totals or a comment has no label and no edge. As a node it would skew every column's scale."""
    ids = nodes.text(id_name)
    stray = ids.str.fullmatch(r"(?i)(grand )?(total|sum|mean|average):?|#.*|```").astype(bool)
    stray &= nodes.text(label_name) == "" if label_name else True
    stray &= ~ids.isin(pd.concat(ends))
    notes += [
        f"{nodes.path.name}, row {row}: {ids[row]!r} is not a node and was left out." for row in ids.index[stray][:5]
    ]
    return replace(nodes, cells=nodes.cells[~stray])


def _number_nodes(
    nodes: Table, id_name: str, edges: Table, ends: list[str], notes: list[str]
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Nodes are numbered in the node table's order, then those known only from edges, sorted."""
    listed = nodes.text(id_name)
    nodes.refuse(listed == "", id_name, "the id is empty. Give every node one.")
    if (again := listed.duplicated()).any():
        first = listed.index[listed == listed[again].iloc[0]][0]
        nodes.refuse(again, id_name, f"duplicate id {{}}, first in row {first}. Keep one row per node.")
    for end in ends:
        edges.refuse(edges.text(end) == "", end, "the id is empty. Give every edge both ends.")
    mentioned = pd.Index(pd.concat([edges.text(end) for end in ends]).unique())
    unlisted = mentioned.difference(pd.Index(listed))
    if len(unlisted) == len(mentioned):
        raise DataError(
            f"No id in {edges.path} (such as {mentioned[0]!r}) is in {nodes.path} (such as {listed.iloc[0]!r}). "
            "Ids are compared as text, so write them the same way in both."
        )
    if len(unlisted):
        notes.append(f"{len(unlisted):,} nodes appear only among the edges: {some(list(unlisted))}.")
    ids = pd.Index(listed).append(unlisted)
    return ids.tolist(), ids.get_indexer(edges.text(ends[0])), ids.get_indexer(edges.text(ends[1]))


def _weights(edges: Table, column: str | None, decimal: str | None) -> np.ndarray | None:
    if column is None or (edges.text(column) == "").all():
        return None
    other_way = ", or set dataset.weight_column=null."
    weights = numeric_columns(edges, [column], decimal, [], other_way).get(column, np.full(len(edges.cells), np.nan))
    edges.refuse(
        pd.Series(~(weights >= 0), edges.cells.index),
        column,
        "{} is not a weight. Give a number of 0 or more" + other_way,
    )
    return weights
