"""What a user would build in an afternoon: LightGBM on the features and labels around each node."""

import lightgbm
import numpy as np
import scipy.sparse

FOLDS = 5


def lightgbm_peer(
    x: np.ndarray, edge_index: np.ndarray, y: np.ndarray, train: np.ndarray, val: np.ndarray, seed: int, threads: int
) -> np.ndarray:
    """(nodes, classes) probabilities. x has NaN where a value is missing; edge_index has both directions."""
    nodes, classes = len(x), int(y.max()) + 1
    links = scipy.sparse.csr_array((np.ones(edge_index.shape[1], np.float32), tuple(edge_index)), shape=(nodes, nodes))
    degree = links.sum(1)[:, None]
    walk = scipy.sparse.diags_array(1 / np.maximum(degree[:, 0], 1)) @ links

    def mean(values: np.ndarray) -> np.ndarray:
        return _ratio(links @ np.nan_to_num(values), links @ np.isfinite(values).astype(np.float32))

    def spread(sources: np.ndarray) -> np.ndarray:
        mass = np.zeros((nodes, classes), np.float32)
        mass[sources, y[sources]] = 1
        hops = [mass := walk @ mass for _ in range(4)]
        return np.hstack([_ratio(hops[hop - 1], hops[hop - 1].sum(1, keepdims=True)) for hop in (1, 2, 4)])

    low, high = np.full_like(x, np.nan), np.full_like(x, np.nan)
    for node in np.flatnonzero(degree):
        around = x[links.indices[links.indptr[node] : links.indptr[node + 1]]]
        low[node], high[node] = np.fmin.reduce(around), np.fmax.reduce(around)
    labels = spread(train)
    for fold in np.array_split(np.random.default_rng(seed).permutation(train), FOLDS):
        labels[fold] = spread(np.setdiff1d(train, fold))[fold]
    near = mean(x)
    table = np.hstack([x, near, low, high, mean(near), degree, walk @ degree, labels], dtype=np.float32)

    task = (
        {"objective": "binary", "metric": "auc"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    )
    settings = {"learning_rate": 0.03, "feature_fraction": 0.7, "bagging_fraction": 0.8, "bagging_freq": 1}
    machine = {"num_threads": threads, "deterministic": True, "force_col_wise": True, "seed": seed, "verbose": -1}
    booster = lightgbm.train(
        {**task, **settings, **machine},
        lightgbm.Dataset(table[train], y[train]),
        num_boost_round=2000,
        valid_sets=[lightgbm.Dataset(table[val], y[val])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    p = np.asarray(booster.predict(table, num_threads=threads))
    return np.column_stack([1 - p, p]) if classes == 2 else p


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)
