"""Reads the graph that a saved model is to score, as the graph that it was trained on was read."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.dataset import Dataset
from ..data.geometric import from_geometric
from ..data.load import is_network
from ..errors import ConfigError, DataError
from ..plan import targets
from .reading.files import read_files, read_new_tables
from .reading.network import is_graph_file
from .reading.table import Source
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


def read_for(model: SavedModel, nodes: Source, edges: Source, data: Any, reading: Mapping[str, Any]) -> Dataset:
    """Reads the tables, or else a graph that is given as `data` or in the place of the nodes.

    Args:
        reading: the keys of `dataset=files` that differ for these tables.
    """
    network = _network_among(nodes, data)
    is_one_source = (data is None) != (nodes is None)
    reads_edges = model.layout is None or model.layout.edge_tables > 0
    lacks_edges = reads_edges and nodes is not None and edges is None
    has_edges_without_nodes = nodes is None and edges is not None
    if not is_one_source or (network is None and (lacks_edges or has_edges_without_nodes)):
        raise ConfigError(
            "Give the nodes and the edges, or else a graph. The command takes --nodes and --edges. "
            "If there are no edges, give a table that has only their header."
        )
    if data is not None and network is None:
        return _from_geometric(model, data)

    if model.layout is None:
        raise ConfigError("This model was not trained on tables. In Python, write load_run(DIR).predict(data=data).")
    check_reading_keys(reading)
    changes = targets.typed("dataset", targets.naming(read_files, reading)).options
    layout = replace(model.layout, options=model.layout.options | changes)
    if network is None:
        return read_new_tables(layout, model.classes, nodes, edges, model.vocabularies)
    if edges is not None and not (is_graph_file(edges) and edges == nodes):
        raise ConfigError("A graph has its own edges. Leave out the table of edges.")
    return read_new_tables(layout, model.classes, network, None, model.vocabularies)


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
    if model.interval:
        raise ConfigError("A regression scores tables or a networkx graph. For tensors, call load_run(DIR).model.")
    dataset = from_geometric(data, "data", model.classes, model.feature_offsets)
    width = dataset.features.shape[1]
    if width != model.features:
        raise DataError(f"data has {width} features, and the model reads {model.features}.")
    return replace(dataset, label_type=model.layout.label_type if model.layout else None)
