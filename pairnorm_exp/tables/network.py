"""A networkx graph, or a file that networkx reads → a node table and an edge table."""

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

from ..errors import DataError
from .advice import as_override, short_list
from .delimited import open_maybe_gzipped
from .frames import typed_column
from .limits import check_table_size
from .options import Options
from .read import GRAPH_FORMS, explaining_read_errors, file_form
from .table import Table, canonical_name, without_blanks

MAX_BYTES = 2**28  # after decompression. A parsed graph takes many times that
_DRAWING = ("r", "g", "b", "x", "y", "size")  # what Gephi adds to GraphML
_GML_START = r'(?m)^(?:[^"#\n]|"[^"\n]*")*?\bgraph\s*\['
_ENDS = ("(source)", "(target)")

Attributes = dict[str, Any]


def is_network(data: Any) -> bool:
    """Without the time that it takes to import networkx."""
    return any(kind.__module__.startswith("networkx.") for kind in type(data).__mro__)


def is_graph_file(source: Any) -> bool:
    return isinstance(source, str | Path) and file_form(Path(source)) in GRAPH_FORMS


def network_tables(source: Any, options: Options) -> tuple[Table, Table, Options]:
    """The tables, and the options that read them."""
    path = None if is_network(source) else Path(source).expanduser()
    graph, file, form = (
        (_read(path, options.encoding), str(path), file_form(path)) if path else (source, "the graph", "")
    )
    if not graph.number_of_edges():
        raise DataError(f"{file} has no edge. Give a graph with at least one.")
    notes: list[str] = []
    defaults = graph.graph.get("node_default", {})
    nodes = _by_name([{**defaults, **attributes} for _, attributes in graph.nodes(data=True)], file)
    keys = [str(node) for node in graph]
    if form in (".gexf", ".gml") and "label" in nodes:
        options = _settle_captions(nodes, keys, form, options, notes)
    named = next((name for name in nodes if canonical_name(name) == canonical_name(options.id_column)), None)
    if named:
        keys = typed_column(named, nodes.pop(named), file, np.arange(len(keys))).written.to_pylist()
    elif canonical_name(options.id_column) not in ("", "id"):
        raise DataError(
            f"{file}: no node has {options.id_column!r}; they have {short_list([*nodes])}. Set dataset.id_column."
        )
    nested = [name for name, cells in nodes.items() if any(isinstance(cell, Mapping) for cell in cells)]
    if dropped := [name for name in nodes if name in nested or canonical_name(name) == "id"]:
        notes.append(f"Left out, as ids or nested attributes: {short_list(dropped)}.")
    if {*_DRAWING} <= nodes.keys() - {*options.ignore}:
        notes.append(
            "Warning: Gephi's colours, places and sizes are among the features, and colours often show the label. "
            f"To leave them out, set {as_override('ignore', [*options.ignore, *_DRAWING])}."
        )
    whole = not named and not form and all(isinstance(node, Integral) for node in graph)
    nodes = {"id": list(graph) if whole else keys} | {
        name: cells for name, cells in nodes.items() if name not in dropped
    }
    edges = _edges(graph, dict(zip(graph, keys, strict=True)), options.weight_column, file, notes)
    options = replace(options, id_column="id", source_column=_ENDS[0], target_column=_ENDS[1])
    return _table(nodes, f"{file} (nodes)", notes), _table(edges, f"{file} (edges)", []), options


def _read(path: Path, encoding: str) -> Any:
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
            raise DataError(f"{path} is over the limit of {MAX_BYTES // 2**20:,} MiB. Use tables, with dataset=files.")
        text = content.decode(encoding) if form == ".gml" else ""
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise DataError(f"{path} declares XML entities, which can grow past any limit. Export it without them.")
    try:
        with warnings.catch_warnings(action="ignore"):  # of ports and the like, which are not read
            if form == ".gml":  # networkx refuses an edge that is repeated, unless the file says that any may be
                return networkx.parse_gml(re.sub(_GML_START, r"\g<0> multigraph 1 ", text, count=1), "id")
            return (networkx.read_gexf if form == ".gexf" else networkx.read_graphml)(io.BytesIO(content))
    except Exception as error:  # networkx passes on whatever a damaged file causes
        cause = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
        raise DataError(f"{path} cannot be read as {form[1:].upper()} ({cause}). Export it again.") from error


def _by_name(records: Sequence[Attributes], file: str) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    check_table_size(file, len(records) * len(names))
    return {str(name): [_plain(record.get(name)) for record in records] for name in names}


def _plain(value: Any) -> Any:
    """Arrays and tensors become lists."""
    return value.tolist() if hasattr(value, "tolist") else value


def _settle_captions(
    nodes: dict[str, list[Any]], ids: Sequence[str], form: str, options: Options, notes: list[str]
) -> Options:
    """In GML and GEXF, `label` is meant for a node's name, though it may hold its class."""
    labels, counts = nodes["label"], Counter(map(str, nodes["label"]))
    if form == ".gexf":  # a node without one gets its id. But node 1 may be of the class 1 that others are of
        labels = [None if one == own and counts[own] == 1 else one for one, own in zip(labels, ids, strict=True)]
    nodes["label"] = labels
    if labels.count(None) == len(labels):
        del nodes["label"]
    elif len(counts) == len(ids) and "label" not in map(canonical_name, (options.label_column, options.id_column)):
        if form == ".gml" and not options.id_column and None not in labels:  # as networkx writes them
            notes.append("The nodes' labels are their ids. For the file's own numbers, set dataset.id_column=id.")
            return replace(options, id_column="label")
        notes.append("The nodes' labels are their names, and are left out.")
        del nodes["label"]
    return options


def _edges(graph: Any, ids: Mapping[Any, str], weight: str | None, file: str, notes: list[str]) -> dict[str, list[Any]]:
    defaults, links = graph.graph.get("edge_default", {}), list(graph.edges(data=True))
    edges = {name: [ids[link[end]] for link in links] for end, name in enumerate(_ENDS)}
    for name, cells in _by_name([{**defaults, **link[2]} for link in links], file).items():
        if canonical_name(name) == canonical_name(weight) and (
            lacking := cells.count(None)
        ):  # Gephi leaves a weight of 1 out
            cells = [1 if cell is None else cell for cell in cells]
            notes.append(f"{lacking:,} edges have no weight, and get 1.")
        edges |= {} if name in ("id", "networkx_key") else {name: cells}
    return edges


def _table(columns: Mapping[str, Sequence[Any]], file: str, notes: list[str]) -> Table:
    rows = np.arange(1, len(next(iter(columns.values()))) + 1)
    return without_blanks(
        Table(file, [typed_column(name, cells, file, rows) for name, cells in columns.items()], notes=notes)
    )
