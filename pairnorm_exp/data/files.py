"""A node table and an edge table → a dataset. docs/your-data.md states what each form means."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import torch

from ..errors import DataError
from ..plan.records import Layout
from ..plan.values import Count, Name, Texts
from .dataset import PART_NAMES, Dataset, Split
from .tables.features import encode, find_features, positions
from .tables.graph import link, some
from .tables.numbers import numeric_columns
from .tables.table import Source, Table, read_table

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
    options = {name: value for name, value in locals().items() if name not in ("nodes", "edges")}
    table = read_table(nodes, {"id_column": id_column, "label_column": label_column}, separator, encoding)
    edge_table, ends = _read_edges(edges, source_column, target_column, separator, encoding)
    id_name, label_name = table.require(id_column, "id_column"), table.require(label_column, "label_column")
    split_name, weight_name = _optional(table, split_column, "split"), _optional(edge_table, weight_column, "weight")
    notes = [*table.notes, *edge_table.notes]
    table, ids, *links, weighted = link(table, id_name, label_name, edge_table, ends, weight_name, decimal, notes)

    ignored = [table.require(name, "ignore") for name in ignore if not edge_table.find(name) or table.find(name)]
    columns = [column for column in table.cells if column not in (id_name, label_name, split_name, *ignored)]
    text = [table.require(name, "categorical") for name in categorical]
    hint = ", add it to dataset.missing_values, or set dataset.categorical=[{}]."
    numbers = numeric_columns(table, [c for c in columns if c not in text], decimal, missing_values, hint)
    features = find_features(table, columns, numbers, max_categories, notes)

    class_names = _class_names(table, label_name)
    y = _labels(table, label_name, class_names, len(ids))
    counts = zip(class_names, torch.bincount(y[y >= 0]).tolist(), strict=True)
    notes.append("Classes: " + some([f"{name} ({count:,})" for name, count in counts]))
    return Dataset(
        encode(table, features, numbers, len(ids), notes),
        links[0],
        links[1],
        y,
        class_names,
        _splits(table, split_name, y),
        ids=ids,
        label_source=f"{table.path}, column {label_name!r}",
        label_rows=table.cells.index.tolist(),
        notes=notes,
        layout=Layout(options, features, weighted),
    )


def read_like(layout: Layout, class_names: Sequence[str], nodes: Source, edges: Source) -> Dataset:
    """Tables for a trained model. Its columns may be in any order; without a label column, `label_rows` is None."""
    options = layout.options
    how = options["separator"], options["encoding"]
    table = read_table(nodes, {"id_column": options["id_column"]}, *how)
    edge_table, ends = _read_edges(edges, options["source_column"], options["target_column"], *how)
    absent = [feature.name for feature in layout.features if not table.find(feature.name)]
    if absent:
        raise DataError(f"{table.path} lacks columns that the model reads: {some(absent)}. Add them, if need be empty.")
    features = [replace(feature, name=table.require(feature.name, "")) for feature in layout.features]
    id_name, label_name = table.require(options["id_column"], "id_column"), table.find(options["label_column"])
    weight_name = edge_table.find(options["weight_column"] or "") if layout.weighted else None
    if layout.weighted and not weight_name:
        raise DataError(
            f"{edge_table.path} has no column {options['weight_column']!r}, and the model was trained with weights. "
            "Add them, on the same scale, or name their column with dataset.weight_column."
        )
    notes = [*table.notes, *edge_table.notes]
    if not layout.weighted and edge_table.find(options["weight_column"] or ""):
        notes.append("The edges' weights are not used: the model was trained without any.")
    table, ids, *links, _ = link(table, id_name, label_name, edge_table, ends, weight_name, options["decimal"], notes)

    numeric = [feature.name for feature in features if feature.categories is None]
    numbers = numeric_columns(table, numeric, options["decimal"], options["missing_values"], ".", all_of=True)
    y = torch.full((len(ids),), -1)
    if label_name:
        y = _labels(table, label_name, class_names, len(ids))
        if unseen := sorted(set(table.text(label_name)[y[: len(table.cells)].numpy() < 0]) - {""}):
            notes.append(f"Labels that the model does not know count as no label: {some(unseen)}.")
    x, rows = encode(table, features, numbers, len(ids), notes), table.cells.index.tolist() if label_name else None
    return Dataset(x, links[0], links[1], y, class_names, ids=ids, label_rows=rows, notes=notes)


def _read_edges(
    edges: Source, source_column: str, target_column: str, separator: str | None, encoding: str
) -> tuple[Table, list[str]]:
    required = {"source_column": source_column, "target_column": target_column}
    table = read_table(edges, required, separator, encoding)
    return table, [table.require(name, key) for key, name in required.items()]


def _optional(table: Table, name: str | None, default: str) -> str | None:
    """A column that may be absent, unless the user named it."""
    return None if name is None else table.find(name) if name == default else table.require(name, f"{default}_column")


def _class_names(table: Table, column: str) -> list[str]:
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
    return names


def _labels(table: Table, column: str, names: Sequence[str], nodes: int) -> torch.Tensor:
    y = torch.full((nodes,), -1)
    y[: len(table.cells)] = torch.tensor(positions(table.text(column), names))
    return y


def _splits(table: Table, column: str | None, y: torch.Tensor) -> list[Split]:
    if column is None or (table.text(column) == "").all():
        return []
    parts = table.text(column).str.lower().map(_PARTS)
    table.refuse(parts.isna(), column, "{} is not train, val, test or empty.")
    part = torch.tensor(parts.to_numpy(int)).where(y[: len(parts)] >= 0, -1)
    return [Split(*((part == number).nonzero().flatten() for number in range(3)))]
