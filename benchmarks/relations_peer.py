"""Builds what a careful LightGBM user would for rows with keys, kinds of edge, text or times.

It reads the tables with pandas, and uses nothing of the package.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from .peer import FOLDS

_COMPONENTS = 64
_MOST_RELATIONS = 4  # beside the main one, the largest first
_WINDOWS = (1, 5, 50)  # earlier rows
_MOST_TREES = 2000

Summer = Callable[[np.ndarray], np.ndarray]  # sums the rows of each node's neighbours in one relation


def relations_peer(
    nodes: pd.DataFrame, edges: pd.DataFrame | None, keys: Mapping[str, Any], seed: int, threads: int
) -> np.ndarray:
    """Trains LightGBM, and returns its probabilities, (nodes, classes), or its numbers, (nodes,).

    Args:
        keys: Those of `dataset=files` that the task needs. The classes are in sorted order.
    """
    is_regression = keys.get("task") == "regression"
    y = nodes.label.to_numpy(float) if is_regression else pd.factorize(nodes.label, sort=True)[0]
    train, val = (np.flatnonzero((nodes.split == part) & nodes.label.notna()) for part in ("train", "val"))
    x = _own_columns(nodes, keys)
    if "time_column" in keys:
        around = list(_means_of_earlier_rows(nodes, x, keys))
    else:
        summers = _relations(nodes, edges, keys)
        known = np.column_stack([y, np.ones(len(y))]) if is_regression else np.eye(y.max() + 1)[y]
        around = [*_feature_means(x, summers), _out_of_fold(summers, known.astype(np.float32), train, seed)]
    table = np.hstack([x, *around], dtype=np.float32)

    classes = 1 if is_regression else y.max() + 1
    settings: dict[str, Any] = {
        "objective": {1: "regression", 2: "binary"}.get(classes, "multiclass"),
        "num_class": classes if classes > 2 else 1,
        "learning_rate": 0.1 if classes > 10 else 0.03,
        "feature_fraction": min(0.7, 100 / table.shape[1]),
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "lambda_l2": 10,
        "max_bin": 63 if classes > 10 else 255,
        "num_threads": threads,
        "deterministic": True,
        "force_col_wise": True,
        "seed": seed,
        "verbose": -1,
    }
    booster = lightgbm.train(
        settings,
        lightgbm.Dataset(table[train], y[train]),
        num_boost_round=_MOST_TREES,
        valid_sets=[lightgbm.Dataset(table[val], y[val])],
        callbacks=[lightgbm.early_stopping(10 if classes > 10 else 50, verbose=False)],
    )
    predicted = np.asarray(booster.predict(table, num_threads=threads))
    return np.column_stack([1 - predicted, predicted]) if classes == 2 else predicted


def _own_columns(nodes: pd.DataFrame, keys: Mapping[str, Any]) -> np.ndarray:
    others = ["id", "label", "split", keys.get("time_column"), *keys.get("link_by", ()), *keys.get("text", ())]
    features = nodes.drop(columns=others, errors="ignore")
    blocks = [pd.get_dummies(features).to_numpy(np.float32)] if features.shape[1] else [np.empty((len(nodes), 0))]
    for name in keys.get("text", ()):
        tfidf = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(nodes[name].fillna(""))
        components = TruncatedSVD(_COMPONENTS, random_state=0).fit_transform(tfidf)
        blocks.append(np.where(nodes[name].isna().to_numpy()[:, None], np.nan, components))
    return np.hstack(blocks, dtype=np.float32)


def _means_of_earlier_rows(nodes: pd.DataFrame, x: np.ndarray, keys: Mapping[str, Any]) -> Iterator[np.ndarray]:
    """Yields the means of the columns that are not one-hot, over each group's last few strictly earlier times."""
    numbers = pd.DataFrame(x).loc[:, lambda columns: columns.nunique() > 2]
    times = pd.Series(pd.factorize(nodes[keys["time_column"]], sort=True)[0])
    for name in keys["link_by"]:
        places = [nodes[name].fillna(""), times]
        by_time = numbers.groupby(places).mean()
        earlier = by_time.groupby(level=0).shift(1).groupby(level=0)
        for window in _WINDOWS:
            means = earlier.rolling(window, min_periods=1).mean().droplevel(0)
            yield means.reindex(pd.MultiIndex.from_arrays(places)).to_numpy()
        yield earlier.cumcount().reindex(pd.MultiIndex.from_arrays(places)).to_numpy()[:, None]


def _relations(nodes: pd.DataFrame, edges: pd.DataFrame | None, keys: Mapping[str, Any]) -> list[Summer]:
    """Returns the relations, with the main one first."""
    count = len(nodes)
    if edges is None:
        return [_through_groups(np.arange(count), pd.factorize(nodes[name])[0], count) for name in keys["link_by"]]
    ids = pd.Index(nodes.id)
    source = ids.get_indexer(edges.source)
    if keys.get("bipartite"):
        return [_through_groups(source, pd.factorize(edges.target)[0], count)]
    target = ids.get_indexer(edges.target)

    def matrix(chosen: np.ndarray) -> Any:
        ends = (source[chosen], target[chosen])
        return scipy.sparse.csr_array((np.ones(len(ends[0]), np.float32), ends), shape=(count, count))

    everything = matrix(source != target)
    matrices = [everything.maximum(everything.T)]
    if "type_column" in keys:
        types = edges[keys["type_column"]]
        for name in types.value_counts().index[: _MOST_RELATIONS // 2]:
            of_type = matrix((types == name).to_numpy())
            matrices += [of_type, of_type.T.tocsr()]
    return [one.dot for one in matrices]


def _through_groups(members: np.ndarray, groups: np.ndarray, count: int) -> Summer:
    """Weights each group by one over the root of its size, and leaves out the node itself."""
    member_of = scipy.sparse.csr_array((np.ones(len(members)), (members, groups)), shape=(count, groups.max() + 1))
    weights = 1 / np.sqrt(member_of.sum(0))[:, None]
    own_part = member_of @ weights
    return lambda values: (member_of @ (weights * (member_of.T @ values)) - own_part * values).round(9)


def _ratio(amount: np.ndarray, mass: np.ndarray) -> np.ndarray:
    return amount / np.where(mass > 1e-8, mass, np.nan)


def _feature_means(x: np.ndarray, summers: list[Summer]) -> Iterator[np.ndarray]:
    """Yields each relation's counts, and the means of the features and the counts over one and two hops."""
    counts = np.hstack([summer(np.ones((len(x), 1))) for summer in summers])
    yield counts
    for summer in summers:
        values = np.hstack([x, counts]) if summer is summers[0] or x.shape[1] < _COMPONENTS else counts
        for _ in range(2):
            values = _ratio(summer(np.nan_to_num(values)), summer(np.isfinite(values).astype(np.float32)))
            yield values


def _out_of_fold(summers: list[Summer], known: np.ndarray, train: np.ndarray, seed: int) -> np.ndarray:
    """Returns the labels around each node. A train node sees only those of the other folds."""
    shares = _labels_around(summers, known, sources=train)
    for fold in np.array_split(np.random.default_rng(seed).permutation(train), FOLDS):
        shares[fold] = _labels_around(summers, known, sources=np.setdiff1d(train, fold))[fold]
    return shares


def _labels_around(summers: list[Summer], known: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Returns the mean of the sources' labels after one and two hops in each relation, and four in the main one."""
    is_source = np.zeros((len(known), 1), np.float32)
    is_source[sources] = 1
    columns = []
    for summer in summers:
        hops = (1, 2, 4) if summer is summers[0] else (1, 2)
        degree = np.maximum(summer(np.ones_like(is_source)), 1e-8)
        mass = np.hstack([known * is_source, is_source])
        for hop in range(1, max(hops) + 1):
            mass = summer(mass) / degree
            if hop in hops:
                columns += [_ratio(mass[:, :-1], mass[:, -1:]), mass[:, -1:] * degree]
    return np.hstack(columns, dtype=np.float32)
