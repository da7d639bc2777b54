"""Makes the graph that a saved model is to score, out of what it is given and what it remembers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from ..data.dataset import Dataset
from ..data.geometric import from_geometric
from ..data.load import is_network
from ..data.target import only_labels_where
from ..data.undirected import PlainEdges
from ..errors import ConfigError, DataError, DataWarning, Note
from ..plan import targets
from .matching import Match, match_rows, places_among_ids, with_labels_of
from .reading.dataset import Unlinked
from .reading.files import read_files
from .reading.for_model import parse_network, parse_tables
from .reading.from_parsed import dataset_of
from .reading.id_spelling import spelled_like
from .reading.layout import Layout
from .reading.network import is_graph_file
from .reading.numeric_ids import spelled_as_listed
from .reading.parsed import ParsedTables, edges_where
from .reading.table import Source, comparable_texts, is_in, text_array
from .saved.memory import Memory, Nodes
from .saved.model import SavedModel

# These keys of `dataset=files` say how a file is written. All others decide the model's inputs, and cannot change.
_CHANGEABLE_KEYS = (
    "id_column",
    "label_column",
    "source_column",
    "target_column",
    "weight_column",
    "edge_time_column",
    "separator",
    "decimal",
    "encoding",
    "header",
    "day_first",
    "date_format",
    "time_zone",
    "nodes_sheet",
    "edges_sheet",
)


_LEAST_SHARE_OF_OLD_ROWS = 0.9  # that a model without its memory accepts, since a few may have been deleted
_GIVE_EDGES = "If there are no edges, give a table that has only their header."
_REMEDIES = (
    "Give the whole graph, with the old rows and their labels, or put the run's folder remembered/ beside model/ if "
    "it has one. If the tables are a graph of their own, add --alone, or alone=True in load_run(DIR).predict."
)


@dataclass(frozen=True)
class NewGraph:
    """A graph to score, with every label that is known. Its first nodes are those that the user has asked for."""

    dataset: Dataset  # its own edges are not read
    plain_edges: PlainEdges  # none beside relations
    asked_ids: Sequence[str]  # as the user wrote them
    id_type: str | None
    own_nodes: Nodes | None  # those that the model was trained on, if they can be told apart
    is_alone: bool = False  # whether the user has said that the graph has nothing to do with the model's


def read_given(
    model: SavedModel, nodes: Source, edges: Source, data: Any, reading: Mapping[str, Any], to_update: bool = False
) -> ParsedTables | Dataset:
    """Reads the tables, or else a graph that is given as `data` or in the place of the nodes.

    Args:
        reading: the keys of `dataset=files` that differ for these tables.
        to_update: whether they are to be remembered, and not scored. Ids and labels are then enough.
    """
    network = _network_among(nodes, data)
    if (data is None) == (nodes is None) or (network is None and nodes is None and edges is not None):
        raise ConfigError("Give the nodes and the edges, or else a graph. The command takes --nodes and --edges.")
    if data is not None and network is None:
        return _from_geometric(model, data)

    if model.layout is None:
        raise ConfigError("This model was not trained on tables. In Python, write load_run(DIR).predict(data=data).")
    check_reading_keys(reading)
    changes = targets.typed("dataset", targets.naming(read_files, reading)).options if reading else {}
    layout = replace(model.layout, options=model.layout.options | changes)
    if network is None:
        return parse_tables(layout, model.classes, nodes, edges, may_be_labels_alone=to_update)
    if edges is not None and not (is_graph_file(edges) and edges == nodes):
        raise ConfigError("A graph has its own edges. Leave out the table of edges.")
    return parse_network(layout, model.classes, network)


def graph_for(model: SavedModel, memory: Memory, given: ParsedTables | Dataset, alone: bool = False) -> NewGraph:
    """Returns the graph in which to score what the user has given.

    Tables with all the remembered ids are the whole graph. Any others are joined to the remembered ones.

    Args:
        alone: whether what is given is a graph of its own, which has nothing to do with the model's.
    """
    if isinstance(given, Dataset):
        return _graph_of_tensors(model, memory, given, alone)
    layout = layout_of(model)
    has_its_edges = len(given.edges) == layout.edge_tables
    if alone or memory.tables is None:
        if not has_its_edges:
            raise ConfigError(f"Give the nodes and the edges. The command takes --nodes and --edges. {_GIVE_EDGES}")
        if alone:
            return replace(_whole_graph(model, given, given, own_nodes=None), is_alone=True)
        return _without_remembered_tables(model, memory, given)

    match = match_rows(given, memory, layout.reading_options)
    if match.is_known.sum() < len(memory.tables) or not has_its_edges:
        notes: list[Note] = []
        if not has_its_edges and memory.tables.has_edges and not match.is_known.all():
            notes.append(DataWarning(f"no edges were given, so the new rows have none of their own. {_GIVE_EDGES}"))
        return _graph_of_match(model, memory, replace(given, notes=[*given.notes, *notes]), match)

    match.refuse_to_lose_most_labels()
    notes = [*given.notes, *match.notes_on_replaced_rows(with_features=False)]
    if given.edge_count < memory.tables.edge_count / 2:
        notes.append(
            DataWarning(
                f"these tables have all the old ids, so they are the whole graph, but only {given.edge_count:,} edges, "
                f"against {memory.tables.edge_count:,} remembered. Give all the edges, or else only the new rows."
            )
        )
    tables = match.given if given.has_label_column else match.with_old_labels()
    if blank := int((match.with_old_labels().labels.filled & ~tables.labels.filled).sum()):
        notes.append(
            f"{blank:,} rows have a remembered label, and none in these tables. To use those labels, leave the label "
            "column out."
        )
    return _whole_graph(model, given, replace(tables, notes=notes), memory.nodes_without(match.reused_ids))


def joined_graph(model: SavedModel, memory: Memory, given: ParsedTables, counts_rows: bool = False) -> NewGraph:
    """Returns the remembered graph with the given rows and edges added. Only those rows are asked for.

    Args:
        counts_rows: whether the given ids are only pandas' row counter.
    """
    if memory.tables is None:
        graph = graph_for(model, memory, given)
        return replace(graph, asked_ids=graph.asked_ids[: len(given)])
    match = match_rows(given, memory, layout_of(model).reading_options, counts_rows)
    return _graph_of_match(model, memory, given, match)


def _graph_of_match(model: SavedModel, memory: Memory, given: ParsedTables, match: Match) -> NewGraph:
    """Joins the rows that `match` has matched. `given` has the same rows, with the ids as the user wrote them."""
    match.refuse_to_lose_most_labels()
    tables = match.joined()
    notes = [
        *given.notes,
        f"The given rows are joined to the {len(match.old):,} that the model remembers.",
        *match.notes_on_replaced_rows(with_features=True),
    ]
    dataset, edges, _ = dataset_for(model, replace(tables, notes=notes), given_rows=len(given))
    return NewGraph(
        dataset, edges, given.ids.written.to_pylist(), given.ids.stored_type, memory.nodes_without(match.reused_ids)
    )


def dataset_for(model: SavedModel, joined: ParsedTables, given_rows: int) -> Unlinked:
    """Returns the dataset of joined tables. With times, an edge waits until its ends have rows, and so a time."""
    layout = layout_of(model)
    edges = list(joined.edges)
    notes = list(joined.notes)
    for number, table in enumerate(edges if layout.time else []):
        has_rows = np.ones(len(table.source.rows), bool)
        for end in [table.source] if layout.reading_options.bipartite else [table.source, table.target]:
            ids, place_of_row = end.first_mentions
            has_rows &= is_in(spelled_as_listed(ids, joined.ids).cells, joined.ids.cells)[place_of_row]
        edges[number] = edges_where(table, has_rows)
        if not has_rows.all():
            notes.append(f"{(~has_rows).sum():,} edges are left out for now, because an end has no row yet.")
    return dataset_of(replace(joined, edges=edges, notes=notes), layout, model.classes, model.vocabularies, given_rows)


def layout_of(model: SavedModel) -> Layout:
    """Returns how the model's tables were read, or refuses a model that had none."""
    if model.layout is None:
        raise DataError("This model was not trained on tables. Score it with load_run(DIR).predict(data=data).")
    return model.layout


def _whole_graph(model: SavedModel, given: ParsedTables, tables: ParsedTables, own_nodes: Nodes | None) -> NewGraph:
    """Returns the graph of `tables`, which are the given ones with the model's spelling or labels. All is asked for."""
    dataset, edges, _ = dataset_of(tables, layout_of(model), model.classes, model.vocabularies)
    only_among_edges = (dataset.ids or [])[len(given) :]
    ids = [*given.ids.written.to_pylist(), *only_among_edges]
    return NewGraph(dataset, edges, ids, given.ids.stored_type, own_nodes)


def _without_remembered_tables(model: SavedModel, memory: Memory, given: ParsedTables) -> NewGraph:
    """Returns the graph of the given tables, or refuses them if they lack the rows that the model relies on."""
    nodes = memory.nodes
    if nodes is None:
        ids = given.ids.written.to_pylist()
        graph = _whole_graph(model, given, given, model.trained_on.nodes_at_start_of(ids))
        share = model.trained_on.share_among(ids)
        has_labels = given.has_label_column
    else:
        tables = replace(given, ids=spelled_like(given.ids, nodes.id_column))
        if not given.has_label_column:
            tables = with_labels_of(nodes, tables, model)
        graph = _whole_graph(model, given, tables, nodes)
        share = float((places_among_ids(nodes.id_column.cells, comparable_ids(graph.dataset)) >= 0).mean())
        has_labels = True
    return _unless_it_lacks_old_rows(model, graph, share, has_labels)


def _graph_of_tensors(model: SavedModel, memory: Memory, dataset: Dataset, alone: bool) -> NewGraph:
    """Returns a graph in which a node's number is its id."""
    ids = [str(number) for number in range(len(dataset.y))]
    dataset = replace(dataset, ids=ids)
    source, target = dataset.edge_index.numpy()
    edges = PlainEdges(source, target, dataset.edge_weight.numpy())
    if alone:
        return NewGraph(dataset, edges, ids, id_type="int64", own_nodes=None, is_alone=True)
    nodes = memory.nodes
    has_labels = dataset.label_rows is not None
    if nodes is not None and not has_labels:
        places = torch.from_numpy(places_among_ids(comparable_ids(dataset), nodes.id_column.cells))
        dataset = replace(dataset, y=only_labels_where(places >= 0, nodes.y[places]))
    graph = NewGraph(dataset, edges, ids, id_type="int64", own_nodes=nodes or model.trained_on.nodes_at_start_of(ids))
    share = len(ids) / len(model.trained_on.parts)
    return _unless_it_lacks_old_rows(model, graph, share, has_labels or nodes is not None)


def _unless_it_lacks_old_rows(model: SavedModel, graph: NewGraph, share: float, has_labels: bool) -> NewGraph:
    """Returns the graph of a model that remembers no tables, or refuses it if it lacks too many of the old rows.

    Args:
        share: the share of the model's training rows that the graph contains.
    """
    if not model.relies_on_other_rows:
        return graph
    lacks = f"{max(1 - share, 0.01):.0%} of the rows that it was trained on"
    if share < _LEAST_SHARE_OF_OLD_ROWS:
        raise DataError(
            f"This model predicts a row from other rows, and remembers none. What it was given lacks {lacks}. "
            f"{_REMEDIES}"
        )
    if model.reads_labels and not has_labels:
        raise DataError(f"This model reads the labels of other rows, and has none remembered or given. {_REMEDIES}")
    notes = list(graph.dataset.notes)
    if share < 1:
        notes.append(DataWarning(f"the model has no rows remembered, and these lack about {lacks}."))
    if graph.own_nodes is None:
        notes.append(
            DataWarning(
                "without remembered/, the model knows its validation and test rows only if the old rows come first, "
                "in their old order. These do not, so all labels are read, and those rows give no fair score."
            )
        )
    return replace(graph, dataset=replace(graph.dataset, notes=notes))


def comparable_ids(dataset: Dataset) -> pa.Array:
    """Returns the ids of a dataset's nodes in the form in which they are compared."""
    return comparable_texts(text_array(dataset.ids or ()))


def check_reading_keys(keys: Iterable[str]) -> None:
    """Refuses the keys of `dataset=files` that cannot differ from those that a model was trained with."""
    for key in keys:
        if key not in _CHANGEABLE_KEYS:
            raise ConfigError(
                f"dataset.{key} cannot change for a trained model. Allowed: {', '.join(_CHANGEABLE_KEYS)}."
            )


def check_reads_plain_edges(model: SavedModel) -> None:
    """Refuses a model that reads more of its tables than features and edges can tell."""
    layout = model.layout
    if layout and (layout.edge_kinds or layout.options.get("link_by") or layout.time or model.vocabularies):
        raise ConfigError(
            "This model reads relations, text or times, which x and edge_index do not hold. "
            "Give it tables: load_run(DIR).predict(nodes, edges)."
        )
    if layout and layout.label_offset:
        raise ConfigError("This model's numbers need more digits than float32 has. Use load_run(DIR).predict.")


def _network_among(nodes: Source, data: Any) -> Any:
    """Returns the networkx graph or the graph file that was given, or None."""
    if isinstance(data, str | Path):  # if it is no graph file, the reader says what is wrong with its name
        return data
    return next((given for given in (data, nodes) if is_network(given) or is_graph_file(given)), None)


def _from_geometric(model: SavedModel, data: Any) -> Dataset:
    is_dataset_of_graphs = hasattr(data, "indices") and hasattr(data, "get")
    if not is_dataset_of_graphs and not hasattr(data, "edge_index"):
        raise DataError(
            f"data was given as {type(data).__name__}. Give a networkx graph, a graph file or a torch_geometric Data, "
            "or else tables as predict(nodes, edges)."
        )
    check_reads_plain_edges(model)
    dataset = from_geometric(data, "data", model.classes, model.feature_offsets, is_regression=not model.classes)
    width = dataset.features.shape[1]
    if width != model.features:
        raise DataError(f"data has {width} features, and the model reads {model.features}.")
    return replace(dataset, label_type=model.layout.label_type if model.layout else None)
