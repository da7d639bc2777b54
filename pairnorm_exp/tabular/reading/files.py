"""Loads users' own tables and graph files as a `Dataset`."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pyarrow
import torch
from pydantic import BeforeValidator

from ...data.dataset import Split, undirected
from ...data.union import union_edges
from ...plan.values import Name, Names
from .dataset import Reading, TableDataset
from .for_model import Trained, read_for_model
from .for_training import read_training_network, read_training_tables
from .layout import Layout
from .options import Options
from .table import Source
from .table_graph import TableGraph
from .text import Vocabulary

_KEYS_FOR_TABLES_ALONE = (
    "source_column",
    "target_column",
    "separator",
    "header",
    "nodes_sheet",
    "edges_sheet",
    "bipartite",
)

_Reader = Callable[..., TableDataset]


def _with_options(but: Sequence[str] = ()) -> Callable[[_Reader], _Reader]:
    """Puts the fields of `Options` in the place of a reader's `**options`. A config is checked against its signature."""

    def sign(reader: Any) -> _Reader:
        own = dict(inspect.signature(reader).parameters)
        del own["options"]
        others = [key for name, key in inspect.signature(Options).parameters.items() if name not in (*own, *but)]
        reader.__signature__ = inspect.Signature([*own.values(), *others])
        return reader

    return sign


@_with_options()
def read_files(
    nodes: Names,
    edges: Annotated[Names | None, BeforeValidator(lambda given: given or None)] = None,
    **options: Any,
) -> TableDataset:
    """Returns the dataset that one or more node tables and any edge tables describe.

    The arguments are the keys of `dataset=files`, which its YAML file explains. From Python, a table may also be a
    DataFrame.
    """
    return _training_dataset(partial(read_training_tables, nodes, edges, Options(**options)))


@_with_options(but=_KEYS_FOR_TABLES_ALONE)
def read_graph(path: Name, id_column: Name | None = None, **options: Any) -> TableDataset:
    """Returns the dataset in a GraphML, GML or GEXF file, whose attributes take the place of columns.

    The arguments are the keys of `dataset=graph`. From Python, `path` may also be a networkx graph.
    """
    id_column = id_column or ""  # which stands for the graph's own ids
    return _training_dataset(partial(read_training_network, path, Options(id_column=id_column, **options)))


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
    options = Options(**{key.name: layout.options.get(key.name, key.default) for key in fields(Options)})
    trained = Trained(layout, class_names, vocabularies)
    return _as_dataset(read_for_model(trained, nodes=nodes, edges=edges, options=options))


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
