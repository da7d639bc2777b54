"""Scores a graph with a saved model. Nothing is trained."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..data import Graph
from ..data.context import Context
from ..data.dataset import NO_EDGES_WARNING, Dataset, undirected
from ..data.matrix import Matrix, observed_mask, rows_of
from ..data.prepare import RawGraph
from ..data.target import is_labelled, only_labels_where
from ..data.union import union_edges
from ..errors import DataError, DataWarning, Note, Overflow, PairNormError, one_line
from ..train.machine import using_threads
from .predictions import predictions_table
from .reading.stored_types import in_stored_type
from .reading.table import comparable_texts, text_array
from .saved.model import Nodes, SavedModel
from .trust.evidence import bounds_for, evidence_of, logits_on, situations_of
from .trust.reasons import reasons

_NEW = -1  # the old number of a node that the model was not trained with
_SHARE_OF_A_FAR_SMALLER_GRAPH = 0.25  # of the nodes that the model was trained with


@dataclass(frozen=True)
class _Match:
    """How the nodes of a graph relate to those that a model was trained with."""

    ids: pd.Index
    old_numbers: Tensor  # (nodes,)
    parts: np.ndarray  # (nodes,): each node's entry in the column `split`
    labels: Tensor  # (nodes,): those that the model may read, and none elsewhere


@dataclass(frozen=True)
class Request:
    """What is wanted of a saved model."""

    all_labels: bool = False  # whether the labels of the model's validation and test nodes may be read too
    explain: bool = False
    threads: int | None = None
    rows: int | None = None  # only so many nodes are scored, the first ones. None stands for all


def score_graph(model: SavedModel, dataset: Dataset, request: Request, tell: Callable[[Note], None]) -> pd.DataFrame:
    """Returns the predictions for the dataset's nodes, in their order. The model's plug-ins have to be importable.

    Args:
        tell: gets a description of the graph, with any warnings.
    """
    match = _match(model.nodes, dataset, request.all_labels)
    for note in _notes_on(model, dataset, match):
        tell(note)
    order = _canonical_order(match, len(model.nodes.ids))
    places = order.argsort()  # of the dataset's nodes in the reordered graph
    asked = places[: request.rows]
    raw = _reordered_graph(dataset, match.labels, order, model.outputs)
    raw = replace(raw, is_new=match.old_numbers[order] == _NEW)
    if request.rows is not None:
        raw = raw.asking_for(asked)

    with using_threads(request.threads), _explaining_failures(model):
        logits = logits_on(model, raw)
        found_reasons = reasons(model, raw, logits.argmax(1), tell) if request.explain else None
    evidence = evidence_of(raw)[places.numpy()]
    table = predictions_table(
        replace(dataset, class_names=model.classes),
        logits=logits[places],
        evidence=evidence,
        parts=match.parts.tolist(),
        bounds=bounds_for(model, situations_of(raw, model.reads_labels)[places.numpy()], logits[places]),
    )[: request.rows]
    if found_reasons is None:
        return table
    return table.join(found_reasons.loc[asked.numpy()].reset_index(drop=True))


def _match(old: Nodes, dataset: Dataset, all_labels: bool) -> _Match:
    ids = _comparable(dataset.ids or map(str, range(len(dataset.y))))
    old_numbers = torch.tensor(_old_numbers(old.ids, ids, dataset.id_type))
    parts = np.array([*old.parts, "unlabelled"], object)[old_numbers.numpy()]  # `_NEW` picks the last entry
    has_label_column = dataset.label_rows is not None
    labels = dataset.y if has_label_column else only_labels_where(old_numbers != _NEW, old.y[old_numbers])
    parts[(parts == "unlabelled") & is_labelled(labels).numpy()] = "labelled"
    if not all_labels:
        labels = only_labels_where(torch.from_numpy(~np.isin(parts, ("val", "test"))), labels)
    return _Match(ids=ids, old_numbers=old_numbers, parts=parts, labels=labels)


def _old_numbers(old_ids: Sequence[str], ids: pd.Index, id_type: str | None) -> np.ndarray:
    """Returns each id's place among the model's. Decimals are compared as numbers, whatever their decimal places."""
    if id_type == "decimal":
        old_values = in_stored_type(old_ids, id_type)
        values = in_stored_type(ids.tolist(), id_type)
        if old_values is not None and values is not None:
            return pd.Index(old_values).get_indexer(pd.Index(values))
    return _comparable(old_ids).get_indexer(ids)


def _comparable(ids: Iterable[str]) -> pd.Index:
    return pd.Index(comparable_texts(text_array(ids)).to_pylist())


def _notes_on(model: SavedModel, dataset: Dataset, match: _Match) -> list[Note]:
    old = model.nodes
    new_nodes = int((match.old_numbers == _NEW).sum())
    known_labels = int(is_labelled(match.labels).sum())
    trained_labels = int(is_labelled(old.train_labels).sum())
    lines = [f"{len(match.ids):,} nodes, {new_nodes:,} of them new; {known_labels:,} labels are known.", *dataset.notes]
    if dataset.label_rows is None:
        lines.append(
            f"There is no label column, so the labels of {known_labels:,} nodes are those saved with the model."
        )
    if new_nodes == len(match.ids):
        lines.append(DataWarning(f"no id is one of the model's, such as {old.ids[0]!r}. Are they written alike?"))
    if not dataset.edge_index.numel():
        lines.append(NO_EDGES_WARNING)
    if len(match.ids) < _SHARE_OF_A_FAR_SMALLER_GRAPH * len(old.ids):
        lines.append(
            DataWarning(
                f"the model was trained on a far larger graph, of {len(old.ids):,} nodes. A prediction depends on "
                "the rest of the graph, so give the whole graph: old nodes and new."
            )
        )
    if known_labels < trained_labels / 2 and model.reads_labels is not False:
        lines.append(
            DataWarning(
                f"the model was trained with {trained_labels:,} labels. If it reads labels, it does worse with "
                "so few: give the old nodes' rows and labels too."
            )
        )
    return lines


def _canonical_order(match: _Match, old_count: int) -> Tensor:
    """Puts the old nodes in their old order, and the new ones after them by id. So the rows' order changes nothing."""
    by_id = torch.from_numpy(match.ids.argsort())
    rank = match.old_numbers.where(match.old_numbers != _NEW, old_count)
    return by_id[rank[by_id].argsort(stable=True)]


def _reordered_graph(dataset: Dataset, labels: Tensor, order: Tensor, classes: int) -> RawGraph:
    context = dataset.context.of_nodes(order.numpy(), len(order))
    if context.relations:
        edge_index, edge_weight = union_edges(context, len(order), seed=0)
    else:
        source, target = order.argsort()[dataset.edge_index].numpy()
        edge_index, edge_weight = undirected(source, target, dataset.edge_weight.numpy(), len(order))
    return graph_to_score(rows_of(dataset.features, order), edge_index, edge_weight, labels[order], classes, context)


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
