"""Makes the inputs of the relation methods that depend on no label: a node's own columns, and those around it."""

from collections.abc import Sequence

import numpy as np
import torch

from ...data import Graph
from ...train.interface import State
from ...train.methods.neighbours import ALL_ROWS, Rows, shown_labels
from .gathering import Gatherer
from .quantiles import fit_columns, most_telling, ranked_columns, ranks

_KEPT_COLUMNS = 128
_COMPONENTS = 32
RELATIONS_FOR_ONE_HOP = 8  # the most useful ones
RELATIONS_FOR_TWO_HOPS = 3
_COLUMNS_FOR_ONE_HOP = 96  # for all those relations together
_COLUMNS_FOR_TWO_HOPS = 48
MOST_COLUMNS = 400  # of `label_free_columns`, not counting three for each relation


def fit_own_columns(graph: Graph) -> State:
    """Returns the state that `own_columns` needs. The kept columns are in the order of how much they tell."""
    state = fit_columns(graph, _KEPT_COLUMNS, _COMPONENTS)
    kept = state["kept"]
    ranked = ranks(graph.with_gaps()[graph.train][:, kept], state["knots"][kept])
    centred = (ranked - ranked.nanmean(0)).nan_to_num(0)
    return state | {"kept": kept[most_telling(centred, shown_labels(graph)[graph.train])]}


def own_columns(state: State, graph: Graph) -> np.ndarray:
    """Returns a wide table's principal components, and then the kept columns as they are, with NaN in their gaps.

    They are raw values and not ranks, since a number to predict may follow a column far into its tail.
    """
    kept = graph.with_gaps()[:, state["kept"]]
    if "basis" not in state:
        return kept.numpy()
    components = ranked_columns(state, graph)[:, kept.shape[1] :]
    return torch.cat([components, kept], 1).numpy()


def label_free_columns(
    own: np.ndarray, gatherers: Sequence[Gatherer], times: np.ndarray | None, rows: Rows = ALL_ROWS
) -> np.ndarray:
    """Returns these nodes' own columns, their degrees, and the means of both over one and two hops.

    Args:
        gatherers: the most useful first.
    """
    share_missing = np.isnan(own).mean(1, keepdims=True, dtype=np.float32)
    parts = [own[rows], share_missing[rows], *(np.log1p(gatherer.degree[rows]) for gatherer in gatherers)]
    one_hop_relations = gatherers[:RELATIONS_FOR_ONE_HOP]
    two_hop_relations = gatherers[:RELATIONS_FOR_TWO_HOPS]
    if times is not None:
        parts += [_age_of_neighbours(gatherer, times, rows) for gatherer in one_hop_relations]

    # A neighbour without any other link is often a newcomer, or a throwaway account.
    degree_columns = [column for one in two_hop_relations for column in (np.log1p(one.degree), 1 / (1 + one.degree))]
    sent = np.hstack([share_missing, *degree_columns, own[:, : _COLUMNS_FOR_ONE_HOP // len(one_hop_relations)]])
    first_hops = [gatherer.present_mean(sent) for gatherer in two_hop_relations]
    parts += [first[rows] for first in first_hops]
    parts += [gatherer.present_mean(sent, rows) for gatherer in one_hop_relations[len(first_hops) :]]
    two_hop_width = 1 + len(degree_columns) + _COLUMNS_FOR_TWO_HOPS // len(two_hop_relations) ** 2
    for second in two_hop_relations:
        parts += [second.present_mean(first[:, :two_hop_width], rows) for first in first_hops]
    return np.hstack(parts)


def _age_of_neighbours(gatherer: Gatherer, times: np.ndarray, rows: Rows) -> np.ndarray:
    """Returns the logarithm of how long before a node its neighbours are, on average."""
    moments = times[:, None]
    age = moments[rows] - gatherer.present_mean(moments, rows)
    return np.log(np.maximum(age, 1e-9)).astype(np.float32)
