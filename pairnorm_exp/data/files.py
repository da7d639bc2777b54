"""A node table and an edge table → a dataset. docs/your-data.md states what each form means."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import torch

from ..errors import DataError
from ..plan.values import Count, Name, Texts
from .dataset import PART_NAMES, Dataset, Split, check_size, undirected
from .tables.numbers import numeric_columns
from .tables.table import Table, read_table

MAX_CLASSES = 1000
_PARTS = {name: Split._fields.index(part) for name, part in PART_NAMES.items()} | {"": -1}


def read_files(
    nodes: Name,
    edges: Name,
    id_column: Name = "id",
    label_column: Name = "label",
    split_column: Name | None = "split",
    source_column: Name = "source",
    target_column: Name = "target",
    weight_column: Name | None = "weight",
    ignore: Texts = (),
    categorical: Texts = (),
    max_categories: Count = 100,
    missing_values: Texts = ("NA", "NaN"),
    separator: Name | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
) -> Dataset:
    def read(path: str, **required: str) -> Table:
        return read_table(Path(path).expanduser(), required, separator, encoding)

    node_table = read(nodes, id_column=id_column, label_column=label_column)
    edge_table = read(edges, source_column=source_column, target_column=target_column)
    id_name, label_name = (node_table.require(id_column, "id_column"), node_table.require(label_column, "label_column"))
    split_name, weight_name = (
        _optional(node_table, split_column, "split"),
        _optional(edge_table, weight_column, "weight"),
    )
    notes = [*node_table.notes, *edge_table.notes]

    ends = [edge_table.require(source_column, "source_column"), edge_table.require(target_column, "target_column")]
    node_table = _without_footers(node_table, id_name, label_name, [edge_table.text(end) for end in ends], notes)
    ids, source, target = _number_nodes(node_table, id_name, edge_table, ends, notes)
    edge_index, edge_weight = undirected(source, target, _weights(edge_table, weight_name, decimal), len(ids))
    if loops := int((source == target).sum()):
        notes.append(f"{loops:,} self-loops were dropped.")
    if isolated := len(ids) - len(edge_index[0].unique()):
        notes.append(f"{isolated:,} nodes have no edge.")

    ignored = [
        node_table.require(name, "ignore") for name in ignore if not edge_table.find(name) or node_table.find(name)
    ]
    columns = [column for column in node_table.cells if column not in (id_name, label_name, split_name, *ignored)]
    text = [node_table.require(name, "categorical") for name in categorical]
    hint = ", add it to dataset.missing_values, or set dataset.categorical=[{}]."
    numbers = numeric_columns(node_table, [c for c in columns if c not in text], decimal, missing_values, hint)
    x = _features(node_table, columns, numbers, max_categories, len(ids), notes)

    y, class_names = _labels(node_table, label_name, len(ids))
    counts = zip(class_names, torch.bincount(y[y >= 0]).tolist(), strict=True)
    notes.append("Classes: " + _some([f"{name} ({count:,})" for name, count in counts]))
    splits = _splits(node_table, split_name, y)
    where, rows = f"{node_table.path}, column {label_name!r}", node_table.cells.index.tolist()
    return Dataset(
        x, edge_index, edge_weight, y, class_names, splits, ids=ids, label_source=where, label_rows=rows, notes=notes
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def _optional(table: Table, name: str | None, default: str) -> str | None:
    """A column that may be absent, unless the user named it."""
    return None if name is None else table.find(name) if name == default else table.require(name, f"{default}_column")


def _without_footers(nodes: Table, id_name: str, label_name: str, ends: list[pd.Series], notes: list[str]) -> Table:
    """A line of totals or a comment has no label and no edge. As a node it would skew every column's scale."""
    ids = nodes.text(id_name)
    stray = ids.str.fullmatch(r"(?i)(grand )?(total|sum|mean|average):?|#.*|```").astype(bool) & (
        nodes.text(label_name) == ""
    )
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
        notes.append(f"{len(unlisted):,} nodes appear only among the edges: {_some(list(unlisted))}.")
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


def _features(
    table: Table, columns: list[str], numbers: dict[str, np.ndarray], most: int, nodes: int, notes: list[str]
) -> torch.Tensor:
    coded = {}
    for column in columns:
        if column not in numbers:
            text = table.text(column).str.normalize("NFKC").str.casefold()
            coded[column] = pd.factorize(text.mask(text == ""), sort=True)
            if len(coded[column][1]) > most:
                raise DataError(
                    f"{table.path}, column {column!r}: {len(coded[column][1]):,} different texts, and "
                    f"dataset.max_categories={most}. Set dataset.ignore=[{column}], or raise the limit."
                )
    widths = [len(coded[c][1]) if c in coded else int(not np.isnan(numbers[c]).all()) for c in columns]
    check_size(nodes, sum(widths), str(table.path))
    x = np.full((nodes, max(1, sum(widths))), np.nan, np.float32)
    for column, width, end in zip(columns, widths, np.cumsum(widths), strict=True):
        if column in coded:
            codes = coded[column][0]
            x[np.flatnonzero(codes >= 0), end - width : end] = codes[codes >= 0, None] == np.arange(width)
        elif width:
            x[: len(table.cells), end - 1] = numbers[column]
    used = [column for column, width in zip(columns, widths, strict=True) if width]
    for kind, names in (("Numeric", [c for c in used if c in numbers]), ("One-hot", [c for c in used if c in coded])):
        notes += [f"{kind} columns: {_some(names)}"] if names else []
    notes += [] if used else ["There is no feature column: only label_propagation and deepwalk can learn from this."]
    return torch.from_numpy(x)


def _labels(table: Table, column: str, nodes: int) -> tuple[torch.Tensor, list[str]]:
    labels = table.text(column)
    # In natural order, so that classes 0 to 14 keep their numbers.
    names = sorted(
        set(labels) - {""}, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name)
    )
    if len(names) > MAX_CLASSES:
        raise DataError(
            f"{table.path}, column {column!r}: {len(names):,} classes; the limit is {MAX_CLASSES:,}. "
            "Check dataset.label_column."
        )
    y = torch.full((nodes,), -1)
    y[: len(labels)] = torch.tensor(pd.Index(names).get_indexer(labels))
    return y, names


def _splits(table: Table, column: str | None, y: torch.Tensor) -> list[Split]:
    if column is None or (table.text(column) == "").all():
        return []
    parts = table.text(column).str.lower().map(_PARTS)
    table.refuse(parts.isna(), column, "{} is not train, val, test or empty.")
    part = torch.tensor(parts.to_numpy(int)).where(y[: len(parts)] >= 0, -1)
    return [Split(*((part == number).nonzero().flatten() for number in range(3)))]
