"""Turns a networkx graph, or a file that networkx reads, into a node table and an edge table."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from ...data.limits import MEBIBYTE, check_table_size
from ...data.load import is_network
from ...errors import DataError, DataWarning, Note
from ...wording import short_list
from .advice import as_override
from .delimited import open_maybe_gzipped
from .frames import typed_column
from .options import Options
from .read import GRAPH_FORMS, explaining_read_errors, file_form
from .table import Table, canonical_name, without_blanks

MAX_BYTES = 2**28  # after decompression. A parsed graph takes many times that

_GEPHI_DRAWING_ATTRIBUTES = ("r", "g", "b", "x", "y", "size")  # it adds them to GraphML
_EDGE_ID_ATTRIBUTES = ("id", "networkx_key")
_GML_START = r'(?m)^(?:[^"#\n]|"[^"\n]*")*?\bgraph\s*\['  # the first "graph [" outside quotes and comments
_LONGEST_CAUSE = 200  # characters of networkx's own error
# The brackets keep these names apart from those of the edges' attributes.
_SOURCE_COLUMN = "(source)"
_TARGET_COLUMN = "(target)"

Network = Any  # a networkx graph
CellsByName = dict[str, list[Any]]  # for each attribute, its value at each node or edge, or None


def is_graph_file(source: Any) -> bool:
    """Says whether an object is the path of a GraphML, GML or GEXF file."""
    return isinstance(source, str | Path) and file_form(Path(source)) in GRAPH_FORMS


def network_tables(source: Any, options: Options) -> tuple[Table, Table, Options]:
    """Returns a graph's node table, its edge table, and the options with which to read those two.

    Args:
        source: A networkx graph, or the path of a graph file.
        options: The user's options. An empty `id_column` asks for the graph's own ids.
    """
    if is_network(source):
        graph = source
        file = "the graph"
        form = None
    else:
        path = Path(source).expanduser()
        graph = _read_graph_file(path, options.encoding)
        file = str(path)
        form = file_form(path)
    if not graph.number_of_nodes():
        raise DataError(f"{file} has no node. Give a graph with at least one.")

    notes: list[Note] = []
    if options.directed and not graph.is_directed():
        raise DataError(f"The edges of {file} have no direction. Leave dataset.directed out, or give a directed graph.")
    defaults = graph.graph.get("node_default", {})
    attributes = _cells_by_name([{**defaults, **own} for _, own in graph.nodes(data=True)], file)
    ids = [str(node) for node in graph]
    if form in (".gexf", ".gml") and "label" in attributes:
        options = _settle_label_attribute(attributes, ids=ids, form=form, options=options, notes=notes)

    id_attribute = _find_id_attribute(attributes, options.id_column, file)
    # Ids keep the type that an attribute has, or that the user's own graph has, so that predictions join back to it.
    id_cells: list[Any] = ids
    if id_attribute:
        id_cells = attributes.pop(id_attribute)
        ids = typed_column(name=id_attribute, cells=id_cells, file=file, rows=np.arange(len(ids))).written.to_pylist()
    elif form is None and all(isinstance(node, Integral) for node in graph):
        id_cells = list(graph)
    node_cells: CellsByName = {"id": id_cells}
    node_cells.update(_usable_attributes(attributes, notes))
    _warn_of_gephi_drawing(attributes, options, notes)

    id_of_node = dict(zip(graph, ids, strict=True))
    edge_cells = _edge_cells(graph, id_of_node=id_of_node, weight_name=options.weight_column, file=file, notes=notes)
    nodes = _as_table(node_cells, f"{file} (nodes)", notes)
    edges = _as_table(edge_cells, f"{file} (edges)", notes=[])
    edges = replace(edges, is_undirected=not graph.is_directed())
    return nodes, edges, replace(options, id_column="id", source_column=_SOURCE_COLUMN, target_column=_TARGET_COLUMN)


def _read_graph_file(path: Path, encoding: str) -> Network:
    import networkx

    form = file_form(path)
    if form not in GRAPH_FORMS:
        raise DataError(
            f"{path} does not end in {', '.join(GRAPH_FORMS)}. For tables, write dataset=files dataset.nodes=FILE "
            "dataset.edges=FILE; for an .npz, dataset=npz."
        )
    with explaining_read_errors(path, encoding):
        with open_maybe_gzipped(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise DataError(
                f"{path} is over the limit of {MAX_BYTES // MEBIBYTE:,} MiB. Use tables, with dataset=files."
            )
        gml_text = content.decode(encoding) if form == ".gml" else ""
    if b"<!ENTITY" in content.replace(b"\0", b""):  # UTF-16 has zero bytes between the letters
        raise DataError(f"{path} declares XML entities, which can grow past any limit. Export it without them.")

    try:
        with warnings.catch_warnings(action="ignore"):  # of ports and the like, which are not read
            if form == ".gml":
                # networkx refuses an edge that is repeated, unless the file says that any may be.
                as_multigraph = re.sub(_GML_START, r"\g<0> multigraph 1 ", gml_text, count=1)
                return networkx.parse_gml(as_multigraph, label="id")
            if form == ".gexf":
                return networkx.read_gexf(io.BytesIO(content))
            return networkx.read_graphml(io.BytesIO(content))
    except Exception as error:  # networkx passes on whatever a damaged file causes
        cause = f"{type(error).__name__}: {error}".partition("\n")[0][:_LONGEST_CAUSE]
        raise DataError(f"{path} cannot be read as {form[1:].upper()} ({cause}). Export it again.") from error


def _cells_by_name(records: Sequence[dict[str, Any]], file: str) -> CellsByName:
    """Turns the attributes of each node, or of each edge, into columns."""
    names = dict.fromkeys(name for record in records for name in record)
    check_table_size(file, cells=len(records) * len(names))
    cells_by_name = {}
    for name in names:
        cells_by_name[str(name)] = [_as_python_value(record.get(name)) for record in records]
    return cells_by_name


def _as_python_value(value: Any) -> Any:
    """Returns an array or a tensor as a list, and any other value as it is."""
    return value.tolist() if hasattr(value, "tolist") else value


def _settle_label_attribute(
    attributes: CellsByName, ids: Sequence[str], form: str, options: Options, notes: list[Note]
) -> Options:
    """Decides whether `label` holds classes, ids or mere names, and removes it from the attributes if it is of no use.

    In GML and GEXF, `label` is meant for a node's name, though it may hold its class.

    Returns:
        The options, in which `id_column` is "label" if the labels are the ids.
    """
    labels = attributes["label"]
    counts = Counter(str(label) for label in labels)
    if form == ".gexf":
        # A node without a label gets its id as one. But node 1 may be of the class 1 that others are of.
        labels = [
            None if label == node_id and counts[node_id] == 1 else label
            for label, node_id in zip(labels, ids, strict=True)
        ]
        attributes["label"] = labels
    if labels.count(None) == len(labels):
        del attributes["label"]
        return options

    all_differ = len(counts) == len(ids)
    is_asked_for = "label" in (canonical_name(options.label_column), canonical_name(options.id_column))
    if is_asked_for or not all_differ:
        return options
    if form == ".gml" and not options.id_column and None not in labels:  # as networkx writes them
        notes.append("The nodes' labels are their ids. For the file's own numbers, set dataset.id_column=id.")
        return replace(options, id_column="label")
    notes.append("The nodes' labels are their names, and are left out.")
    del attributes["label"]
    return options


def _find_id_attribute(attributes: CellsByName, id_column: str, file: str) -> str | None:
    """Returns the name of the attribute that holds the ids, or None if the graph's own ids are meant."""
    wanted = canonical_name(id_column)
    found = next((name for name in attributes if canonical_name(name) == wanted), None)
    if not found and wanted not in ("", "id"):
        raise DataError(
            f"{file}: no node has {id_column!r}; they have {short_list(list(attributes))}. Set dataset.id_column."
        )
    return found


def _usable_attributes(attributes: CellsByName, notes: list[Note]) -> CellsByName:
    """Returns the attributes that can be columns, and notes which cannot."""
    usable = {}
    dropped = []
    for name, cells in attributes.items():
        is_nested = any(isinstance(cell, Mapping) for cell in cells)
        if is_nested or canonical_name(name) == "id":
            dropped.append(name)
        else:
            usable[name] = cells
    if dropped:
        notes.append(f"Left out, as ids or nested attributes: {short_list(dropped)}.")
    return usable


def _warn_of_gephi_drawing(attributes: CellsByName, options: Options, notes: list[Note]) -> None:
    if all(name in attributes and name not in options.ignore for name in _GEPHI_DRAWING_ATTRIBUTES):
        notes.append(
            DataWarning(
                "Gephi's colours, places and sizes are among the features, and colours often show the label. "
                f"To leave them out, set {as_override('ignore', [*options.ignore, *_GEPHI_DRAWING_ATTRIBUTES])}."
            )
        )


def _edge_cells(
    graph: Network, id_of_node: Mapping[Any, str], weight_name: str | None, file: str, notes: list[Note]
) -> CellsByName:
    edges = list(graph.edges(data=True))
    cells_by_name = {
        _SOURCE_COLUMN: [id_of_node[source] for source, _, _ in edges],
        _TARGET_COLUMN: [id_of_node[target] for _, target, _ in edges],
    }
    defaults = graph.graph.get("edge_default", {})
    attributes = _cells_by_name([{**defaults, **own} for _, _, own in edges], file)
    for name, cells in attributes.items():
        is_weight = weight_name is not None and canonical_name(name) == canonical_name(weight_name)
        if is_weight and None in cells:  # Gephi leaves a weight of 1 out
            notes.append(f"{cells.count(None):,} edges have no weight, and get 1.")
            cells = [1 if cell is None else cell for cell in cells]
        if name not in _EDGE_ID_ATTRIBUTES:
            cells_by_name[name] = cells
    return cells_by_name


def _as_table(cells_by_name: CellsByName, file: str, notes: list[Note]) -> Table:
    first_cells = next(iter(cells_by_name.values()))
    rows = np.arange(1, len(first_cells) + 1)
    columns = [typed_column(name=name, cells=cells, file=file, rows=rows) for name, cells in cells_by_name.items()]
    return without_blanks(Table(file, columns, notes=notes, has_only_data=True))
