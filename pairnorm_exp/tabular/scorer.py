"""Scores a graph with a saved model. Nothing is trained."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from ..data import Graph
from ..data.context import Context
from ..data.dataset import NO_EDGES_WARNING, undirected
from ..data.matrix import Matrix, observed_mask, rows_of
from ..data.prepare import RawGraph
from ..data.target import is_labelled, only_labels_where
from ..data.union import union_edges
from ..errors import DataError, DataWarning, Note, Overflow, PairNormError, one_line
from ..train.machine import using_threads
from ..wording import printable
from .matching import places_among_ids
from .new_graph import NewGraph, comparable_ids
from .predictions import Scored, in_split, predictions_table, with_labels
from .reading.table import as_numpy
from .reading.times import time_text
from .saved.model import SavedModel

_NEW = -1  # the old number of a node that the model was not trained with


@dataclass(frozen=True)
class Request:
    """What is wanted of a saved model."""

    all_labels: bool = False  # whether the model's own train, validation and test nodes get all known labels too
    explain: bool = False
    threads: int | None = None


def score_graph(model: SavedModel, graph: NewGraph, request: Request, tell: Callable[[Note], None]) -> pd.DataFrame:
    """Returns the predictions for the nodes that are asked for, in their order. The plug-ins have to be importable.

    Args:
        tell: gets a description of the graph, with any warnings.
    """
    with using_threads(request.threads):
        return _score_graph(model, graph, request, tell)


def _score_graph(model: SavedModel, graph: NewGraph, request: Request, tell: Callable[[Note], None]) -> pd.DataFrame:
    dataset = graph.dataset
    ids = comparable_ids(dataset)
    old_numbers = np.full(len(ids), _NEW)
    parts = np.full(len(ids), "unlabelled", object)
    if graph.own_nodes:
        old_numbers = places_among_ids(ids, graph.own_nodes.id_column.cells)
        parts = np.array([*graph.own_nodes.parts, "unlabelled"], object)[old_numbers]  # `_NEW` picks the last entry
    parts[(parts == "unlabelled") & is_labelled(dataset.y).numpy()] = "labelled"

    order = _canonical_order(old_numbers, ids)
    places = np.empty_like(order)  # of the dataset's nodes in the reordered graph
    places[order] = np.arange(len(order))
    asked = places[: len(graph.asked_ids)]
    raw = _reordered_graph(graph, order, places, model.outputs).asking_for(torch.from_numpy(asked))
    for note in _notes_on(model, graph, raw, new_nodes=int((old_numbers == _NEW).sum())):
        tell(note)
    if graph.own_nodes or graph.is_alone:
        raw = replace(raw, is_new=torch.from_numpy(old_numbers[order] == _NEW))
    to_score = [raw.hiding_own_labels()] if request.all_labels else _with_own_nodes_apart(raw, parts[order])

    as_asked = replace(dataset, ids=graph.asked_ids, id_type=graph.id_type)
    asked_parts = parts[: len(asked)].tolist()
    with _explaining_failures(model):
        scored = [Scored.by(model, one) for one in to_score]
        return predictions_table(model, as_asked, scored, asked, asked_parts, request.explain, tell)


def _with_own_nodes_apart(raw: RawGraph, parts: np.ndarray) -> list[RawGraph]:
    """Returns one graph for the model's own nodes, without the validation and test labels, and one for all others.

    A graph that would ask for no node is left out.
    """
    is_own = in_split(parts) & raw.graph.is_asked
    is_other = ~is_own & raw.graph.is_asked
    graphs = []
    if is_own.any():
        is_held_out = torch.from_numpy((parts == "val") | (parts == "test"))
        graphs.append(with_labels(raw, only_labels_where(~is_held_out, raw.graph.y)).asking_for(is_own))
    if is_other.any():
        graphs.append(raw.asking_for(is_other).hiding_own_labels())
    return graphs


def _notes_on(model: SavedModel, graph: NewGraph, raw: RawGraph, new_nodes: int) -> list[Note]:
    dataset = graph.dataset
    known_labels = int(is_labelled(dataset.y).sum())
    of_them_new = f", {new_nodes:,} of them new" if graph.own_nodes else ""
    notes = [f"{len(dataset.y):,} nodes{of_them_new}; {known_labels:,} labels are known.", *dataset.notes]
    if not raw.graph.edge_index.numel():
        notes.append(NO_EDGES_WARNING)
    if dataset.context.times is not None and known_labels:
        notes.append(_note_on_newest_label(model, graph))
    trained_labels = model.trained_on.train_nodes
    if known_labels < trained_labels / 2 and model.reads_labels is not False:
        notes.append(
            DataWarning(
                f"the model was trained with {trained_labels:,} labels. If it reads labels, it does worse with "
                "so few: give the old nodes' rows and labels too."
            )
        )
    return notes


def _note_on_newest_label(model: SavedModel, graph: NewGraph) -> str:
    times = graph.dataset.context.times
    assert times is not None and model.layout and model.layout.time
    is_date = model.layout.time.date
    newest = times[is_labelled(graph.dataset.y).numpy()].max()
    age = times[: len(graph.asked_ids)].max() - newest
    note = f"The newest known label is from {time_text(newest, is_date)}"
    if age <= 0:
        return f"{note}, and no row to score is later."
    amount = f"{age:,.0f}" if age >= 100 else f"{age:.3g}"
    unit = "day" if amount == "1" else "days"
    if not is_date:
        unit = f"(in the unit of {printable(model.layout.time.name)})"
    return f"{note}, so it is {amount} {unit} older than the latest row to score."


def _canonical_order(old_numbers: np.ndarray, ids: pa.Array) -> np.ndarray:
    """Puts the old nodes in their old order, and the new ones after them by id. So the rows' order changes nothing."""
    old = np.flatnonzero(old_numbers != _NEW)
    new = np.flatnonzero(old_numbers == _NEW)
    by_id = as_numpy(pc.sort_indices(ids.take(new))).astype(np.int64)
    return np.concatenate([old[old_numbers[old].argsort()], new[by_id]])


def _reordered_graph(graph: NewGraph, order: np.ndarray, places: np.ndarray, classes: int) -> RawGraph:
    context = graph.dataset.context.of_nodes(order, len(order))
    if context.relations:
        edge_index, edge_weight = union_edges(context, len(order), seed=0)
    else:
        source, target, weights = graph.plain_edges
        edge_index, edge_weight = undirected(places[source], places[target], weights, len(order))
    features = rows_of(graph.dataset.features, torch.from_numpy(order))
    return graph_to_score(features, edge_index, edge_weight, graph.dataset.y[order], classes, context)


def graph_to_score(
    features: Matrix, edge_index: Tensor, edge_weight: Tensor, y: Tensor, classes: int, context: Context | None = None
) -> RawGraph:
    """Returns a graph in which every labelled node is a train node, and NaN marks the missing features."""
    labelled = is_labelled(y).nonzero().flatten()
    graph = Graph(
        features=features,
        edge_index=edge_index,
        edge_weight=edge_weight,
        y=y,
        train=labelled,
        val=labelled[:0],
        num_classes=classes,
        context=context or Context(),
    )
    return RawGraph(graph, observed=observed_mask(features))


@contextmanager
def _explaining_failures(model: SavedModel) -> Iterator[None]:
    try:
        yield
    except Overflow as error:
        raise DataError("Some features are so large that they overflow float32. Check their units.") from error
    except PairNormError:
        raise
    except Exception as error:  # a plug-in may be tied to the size of its graph, say
        raise DataError(f"The model {model.name} cannot score this graph ({one_line(error)}).") from error
