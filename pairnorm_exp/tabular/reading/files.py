"""Loads users' own tables and graph files as a `Dataset`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import pyarrow
import torch
from pydantic import BeforeValidator

from ...data.dataset import Split, undirected
from ...data.union import union_edges
from ...plan.values import Count, Flag, Name, Names, Texts
from .dataset import Reading, TableDataset
from .for_model import Trained, read_for_model
from .for_training import read_training_network, read_training_tables
from .layout import Layout
from .options import Options
from .table import Source
from .table_graph import TableGraph
from .text import Vocabulary


def read_files(
    nodes: Names,
    edges: Annotated[Names | None, BeforeValidator(lambda given: given or None)] = None,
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
    header: Flag | None = None,
    exact_labels: Flag = False,
    day_first: Flag | None = None,
    nodes_sheet: Name | None = None,
    edges_sheet: Name | None = None,
    numeric: Texts = (),
    dates: Texts = (),
    date_format: Name | None = None,
    link_by: Texts = (),
    directed: Flag = False,
    type_column: Name | None = None,
    bipartite: Flag = False,
    text: Texts = (),
    time_column: Name | None = None,
    task: Literal["classification", "regression"] = "classification",
    edge_time_column: Name | None = None,
    time_zone: Name | None = None,
) -> TableDataset:
    """Returns the dataset that one or more node tables and any edge tables describe.

    The arguments are the keys of `dataset=files`, which its YAML file explains. From Python, a table may also be a
    DataFrame.
    """
    options = _options_from(locals())
    return _training_dataset(partial(read_training_tables, nodes, edges, options))


def read_graph(
    path: Name,
    id_column: Name | None = None,
    label_column: Name = "label",
    split_column: Name | None = "split",
    weight_column: Name | None = "weight",
    ignore: Texts = (),
    categorical: Texts = (),
    max_categories: Count = 100,
    missing_values: Texts = ("NA", "NaN"),
    decimal: Literal[".", ","] | None = None,
    encoding: str = "utf-8-sig",
    exact_labels: Flag = False,
    day_first: Flag | None = None,
    numeric: Texts = (),
    dates: Texts = (),
    date_format: Name | None = None,
    link_by: Texts = (),
    directed: Flag = False,
    type_column: Name | None = None,
    text: Texts = (),
    time_column: Name | None = None,
    task: Literal["classification", "regression"] = "classification",
    edge_time_column: Name | None = None,
    time_zone: Name | None = None,
) -> TableDataset:
    """Returns the dataset in a GraphML, GML or GEXF file, whose attributes take the place of columns.

    The arguments are the keys of `dataset=graph`. From Python, `path` may also be a networkx graph.
    """
    id_column = id_column or ""  # which stands for the graph's own ids
    options = _options_from(locals())
    return _training_dataset(partial(read_training_network, path, options))


def read_new_tables(
    layout: Layout,
    class_names: Sequence[str],
    nodes: Source | Sequence[Source],
    edges: Source | Sequence[Source] | None,
    vocabularies: Sequence[Vocabulary] = (),
) -> TableDataset:
    """Returns a dataset for a trained model. If the tables have no label column, its `label_rows` is None.

    Args:
        layout: How the model's own tables were read.
        class_names: The model's classes.
        nodes: One or more node tables, or else a graph file or a networkx graph.
        edges: As many edge tables as the model had, or None.
        vocabularies: Those of the model's text columns.
    """
    options = _options_from(layout.options)
    trained = Trained(layout, class_names, vocabularies)
    return _as_dataset(read_for_model(trained, nodes=nodes, edges=edges, options=options))


def _options_from(arguments: Mapping[str, Any]) -> Options:
    """Returns the options that are among the arguments, and the defaults of `read_files` for all others."""
    parameters = inspect.signature(read_files).parameters
    names = [field.name for field in fields(Options)]
    return Options(**{name: arguments.get(name, parameters[name].default) for name in names})


def _training_dataset(read: Callable[..., TableGraph], seen_ids: pyarrow.Array | None = None) -> TableDataset:
    """Returns the dataset that `read(seen_ids)` gives, with the means to read it again."""
    graph = read(seen_ids)
    assert graph.is_seen is not None
    reading = Reading(graph.is_seen, graph.notes, read_again=partial(_read_again, read, Path.cwd()))
    return replace(_as_dataset(graph), reading=reading)


def _read_again(read: Callable[..., TableGraph], directory: Path, seen_ids: pyarrow.Array) -> TableDataset:
    with chdir(directory):
        return _training_dataset(read, seen_ids)


def _as_dataset(graph: TableGraph) -> TableDataset:
    """Returns the same graph in tensors, which share the arrays' memory."""
    pyarrow.default_memory_pool().release_unused()  # or it would keep what the tables took
    if graph.context.relations:
        edge_index, edge_weight = union_edges(graph.context, len(graph.ids), seed=0)
    else:
        edge_index, edge_weight = undirected(*graph.plain_edges, nodes=len(graph.ids))
    return TableDataset(
        features=torch.from_numpy(graph.features),
        edge_index=edge_index,
        edge_weight=edge_weight,
        context=graph.context,
        vocabularies=graph.vocabularies,
        y=torch.from_numpy(graph.labels),
        class_names=graph.class_names,
        splits=[Split.from_arrays(split) for split in graph.splits],
        ids=graph.ids,
        label_source=graph.label_source,
        label_rows=graph.label_rows,
        notes=graph.notes,
        id_type=graph.id_type,
        label_type=graph.label_type,
        label_offset=graph.label_offset,
        layout=graph.layout,
    )
