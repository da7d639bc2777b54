"""Gives a split a chosen number of train nodes for each class, for `dataset.labels_per_class`."""

import numpy as np
import torch
from torch import Tensor

from ..errors import DataError
from .dataset import Dataset, Split


def with_labels_per_class(dataset: Dataset, split: Split, count: int, seed: int, may_take_test: bool) -> Split:
    """Returns the split with `count` train nodes of each class. A smaller count gives a subset of a larger one's.

    The nodes are taken from the split's own train nodes, then from those that are in no part of it, and last from its
    test nodes. Train nodes that are not taken are in no part, so the test nodes stay the same as long as they can.

    Args:
        may_take_test: whether the test nodes are simply all the other nodes, and so may be drawn from.
    """
    order = torch.from_numpy(np.random.default_rng(seed).permutation(len(dataset.y)))
    in_train = torch.isin(order, split.train)
    in_test = torch.isin(order, split.test)
    in_no_part = ~(in_train | in_test | torch.isin(order, split.val))
    pools = [order[in_train], order[in_no_part]]
    if may_take_test:
        pools.append(order[in_test])
    candidates = torch.cat(pools)

    chosen: list[Tensor] = []
    for label in dataset.y[dataset.y >= 0].unique().tolist():
        nodes = candidates[dataset.y[candidates] == label]
        if len(nodes) < count:
            raise DataError(
                f"dataset.labels_per_class={count}, but class {dataset.class_names[label]!r} has only {len(nodes)} "
                "labelled nodes that may train. Ask for fewer, or use a split with more train nodes."
            )
        chosen.append(nodes[:count])
    train = torch.cat(chosen).sort().values
    return Split(train, split.val, split.test[~torch.isin(split.test, train)])
