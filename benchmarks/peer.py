"""Builds what a user would in an afternoon: LightGBM on the features and labels around each node."""

from typing import Any

import lightgbm
import numpy as np
import scipy.sparse

FOLDS = 5
_LABEL_HOPS = (1, 2, 4)
_MOST_TREES = 2000
_PATIENCE = 50  # trees


def lightgbm_peer(
    x: np.ndarray, edge_index: np.ndarray, y: np.ndarray, train: np.ndarray, val: np.ndarray, seed: int, threads: int
) -> np.ndarray:
    """Trains LightGBM, and returns its probabilities: (nodes, classes).

    Args:
        x: (nodes, features), with NaN where a value is missing.
        edge_index: (2, edges), with both directions.
    """
    classes = int(y.max()) + 1
    table = _feature_table(x, edge_index, y=y, train=train, seed=seed)
    settings: dict[str, Any] = {
        "learning_rate": 0.03,
        "feature_fraction": 0.7,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "num_threads": threads,
        "deterministic": True,
        "force_col_wise": True,
        "seed": seed,
        "verbose": -1,
    }
    if classes == 2:
        settings.update(objective="binary", metric="auc")
    else:
        settings.update(objective="multiclass", num_class=classes)
    booster = lightgbm.train(
        settings,
        lightgbm.Dataset(table[train], y[train]),
        num_boost_round=_MOST_TREES,
        valid_sets=[lightgbm.Dataset(table[val], y[val])],
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
    )
    probabilities = np.asarray(booster.predict(table, num_threads=threads))
    if classes == 2:
        return np.column_stack([1 - probabilities, probabilities])
    return probabilities


def _feature_table(x: np.ndarray, edge_index: np.ndarray, y: np.ndarray, train: np.ndarray, seed: int) -> np.ndarray:
    """Returns each node's own features, summaries of its neighbours' features, degrees, and the labels around it."""
    nodes = len(x)
    ones = np.ones(edge_index.shape[1], np.float32)
    links = scipy.sparse.csr_array((ones, tuple(edge_index)), shape=(nodes, nodes))
    degree = links.sum(1)[:, None]
    walk = scipy.sparse.diags_array(1 / np.maximum(degree[:, 0], 1)) @ links

    lowest = np.full_like(x, np.nan)
    highest = np.full_like(x, np.nan)
    for node in np.flatnonzero(degree):
        neighbours = links.indices[links.indptr[node] : links.indptr[node + 1]]
        around = x[neighbours]
        lowest[node] = np.fmin.reduce(around)
        highest[node] = np.fmax.reduce(around)

    # A train node sees only the labels of the other folds, or its own would come back to it.
    label_shares = _label_shares(walk, y, sources=train)
    for fold in np.array_split(np.random.default_rng(seed).permutation(train), FOLDS):
        label_shares[fold] = _label_shares(walk, y, sources=np.setdiff1d(train, fold))[fold]

    one_hop = _neighbour_mean(links, x)
    two_hops = _neighbour_mean(links, one_hop)
    return np.hstack([x, one_hop, lowest, highest, two_hops, degree, walk @ degree, label_shares], dtype=np.float32)


def _neighbour_mean(links: Any, values: np.ndarray) -> np.ndarray:
    """Returns the mean over each node's neighbours of the values that are not missing."""
    return _ratio(links @ np.nan_to_num(values), links @ np.isfinite(values).astype(np.float32))


def _label_shares(walk: Any, y: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Returns each class's share of the sources at which a random walk ends, for each length in `_LABEL_HOPS`."""
    mass = np.zeros((walk.shape[0], int(y.max()) + 1), np.float32)
    mass[sources, y[sources]] = 1
    shares = []
    for hop in range(1, max(_LABEL_HOPS) + 1):
        mass = walk @ mass
        if hop in _LABEL_HOPS:
            shares.append(_ratio(mass, mass.sum(1, keepdims=True)))
    return np.hstack(shares)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divides, and gives NaN where the denominator is 0."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
