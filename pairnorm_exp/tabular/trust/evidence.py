"""Says what a model has to go on for each node, and gives each node the logits that were validated for that.

A node's situation is its evidence, except where a model that reads labels can reach none from that node.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ...data.dataset import hops_from
from ...data.prepare import RawGraph
from ...plan.evidence import (
    BOTH,
    BOTH_WITHOUT_LABELS,
    EVIDENCE,
    FEATURES,
    LINKS_ALONE,
    NEIGHBOURS_WITHOUT_LABELS,
    NONE,
)
from ...train.fitted import FittedMethod
from ..saved.model import SavedModel, Situation
from .calibration import Calibration
from .interval import Bounds, bounds_of, bounds_within


def evidence_of(raw: RawGraph) -> np.ndarray:
    """Returns each node's entry in the column `evidence`. One value that is not missing counts as features."""
    with_features = raw.observed.any(1).numpy()
    has_neighbours = raw.graph.has_neighbours.numpy()
    places = np.select([with_features & has_neighbours, with_features, has_neighbours], [0, 1, 2], default=3)
    return np.array(EVIDENCE, object)[places]


def situations_of(raw: RawGraph, reads_labels: bool | None) -> np.ndarray:
    """Returns each node's situation. Only those of the nodes that the graph asks for mean anything."""
    situations = evidence_of(raw)
    if not reads_labels:
        return situations
    graph = raw.graph
    is_train = torch.zeros(graph.num_nodes, dtype=torch.bool).index_fill(0, graph.train, True)
    senders, receivers = graph.edge_index.numpy()
    is_next_to_label = np.zeros(graph.num_nodes, bool)
    is_next_to_label[receivers[is_train.numpy()[senders]]] = True
    if (is_next_to_label | (situations == NONE))[graph.is_asked.numpy()].all():  # no search is needed
        return situations
    is_in_reach = (hops_from(is_train, graph.edge_index) >= 0).numpy()
    if graph.hides_own_labels and is_train[graph.is_asked].any():
        is_in_reach &= ~_reaches_only_its_own_label(is_train.numpy(), is_in_reach, senders, receivers)
    with_features = raw.observed.any(1).numpy()
    sees_features = np.bincount(receivers[with_features[senders]], minlength=graph.num_nodes) > 0
    is_out_of_reach = ~is_in_reach & (situations != NONE)
    situations[is_out_of_reach & with_features & sees_features] = BOTH_WITHOUT_LABELS
    situations[is_out_of_reach & ~with_features & sees_features] = NEIGHBOURS_WITHOUT_LABELS
    situations[is_out_of_reach & with_features & ~sees_features] = FEATURES  # such links add next to nothing to them
    situations[is_out_of_reach & ~with_features & ~sees_features] = LINKS_ALONE
    return situations


def _reaches_only_its_own_label(
    is_train: np.ndarray, is_in_reach: np.ndarray, senders: np.ndarray, receivers: np.ndarray
) -> np.ndarray:
    """Says for each node whether it is labelled, and no other labelled node has a path to it.

    Edges may be directed. So it has to be the only labelled node in its strongly connected component, and no edge may
    enter that component from a node in reach of a label.
    """
    nodes = len(is_train)
    links = scipy.sparse.csr_array((np.ones(len(senders)), (senders, receivers)), shape=(nodes, nodes))
    _, component = scipy.sparse.csgraph.connected_components(links, connection="strong")
    is_only_one_inside = np.bincount(component, weights=is_train)[component] == 1
    brings_a_label = is_in_reach[senders] & (component[senders] != component[receivers])
    has_one_from_outside = np.isin(component, component[receivers[brings_a_label]])
    return is_train & is_only_one_inside & ~has_one_from_outside


def has_features(evidence: np.ndarray) -> Tensor:
    """Says for each node whether it has any feature, given its evidence or its situation."""
    return torch.from_numpy(np.isin(evidence, (BOTH, FEATURES, BOTH_WITHOUT_LABELS)))


def logits_on(model: SavedModel, raw: RawGraph, situations: np.ndarray | None = None) -> Tensor:
    """Returns the calibrated logits for any graph. Only the rows that it asks for mean anything.

    Args:
        situations: those of the graph's nodes, if the caller has them already.
    """
    if situations is None:
        situations = situations_of(raw, model.reads_labels)
    logits_of = cache(lambda member: member.predict(raw))
    return calibrated_logits(model, situations, logits_of, is_asked=raw.graph.is_asked)


def calibrated_logits(
    model: SavedModel, situations: np.ndarray, logits_of: Callable[[FittedMethod], Tensor], is_asked: Tensor
) -> Tensor:
    """Returns (nodes, classes), with each row that is asked for from the model of that node's situation.

    Args:
        logits_of: returns a member's own logits for all nodes. It is called only for members that are needed.
    """
    logits = torch.zeros(len(situations), model.outputs, dtype=torch.float64)
    as_chosen = Situation(model.fitted, scale=model.scale, bias=model.bias)
    for kind in set(situations[is_asked.numpy()]):
        nodes = torch.from_numpy(situations == kind) & is_asked
        logits[nodes] = _logits_in(model.situations.get(kind, as_chosen), nodes, logits_of)
    return logits.clamp_(min=model.floor)


def _logits_in(situation: Situation, nodes: Tensor, logits_of: Callable[[FittedMethod], Tensor]) -> Tensor:
    if situation.fitted is None:
        return torch.tensor(situation.bias, dtype=torch.float64)
    logits = situation.fitted.from_members(lambda member: logits_of(member)[nodes])
    return Calibration(situation.scale, situation.bias).apply(logits)


def bounds_for(model: SavedModel, situations: np.ndarray, logits: Tensor) -> Bounds | None:
    """Returns the interval around each of a regression's calibrated predictions, or None for classes."""
    if model.interval is None:
        return None
    bounds = bounds_of(model.interval, logits, has_features(situations))
    for kind, situation in model.situations.items():
        if situation.margins:
            nodes = situations == kind
            bounds.low[nodes], bounds.high[nodes] = bounds_within(situation.margins, logits[:, 0].numpy()[nodes])
    return bounds._replace(low=np.maximum(bounds.low, model.floor))
