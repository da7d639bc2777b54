"""Calls the function that `dataset.split=module.name` names, and checks the nodes that it returns."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import ConfigError, Note, described, one_line
from ..kernels.randomness import seeded
from ..plan import targets
from .dataset import Dataset, Split
from .graph import Graph
from .target import is_labelled


def split_by_function(dataset: Dataset, target: str, seed: int, notes: list[Note]) -> Split:
    """Returns the split that the user's function makes. Nodes without a label are left out of it, with a note."""
    setting = f"dataset.split={target}"
    function = targets.locate(target, key="dataset.split")
    offered = {"rng": np.random.default_rng(seed), "seed": seed}
    try:
        targets.bind_arguments(function, ["graph"], list(offered))
    except TypeError as error:
        raise ConfigError(
            f"{setting} cannot be called: {error}. It gets the graph, and `rng` or `seed` if it names them."
        ) from error
    keywords = {name: offered[name] for name in targets.asked_for(function, offered)}
    try:
        with seeded(seed):
            returned = function(_whole_graph(dataset), **keywords)
    except Exception as error:  # a user's function may raise anything
        raise ConfigError(f"{setting} failed ({one_line(error)}).") from error
    if not isinstance(returned, tuple | list) or len(returned) != len(Split._fields):
        found = f"{len(returned)} items" if isinstance(returned, tuple | list) else described(returned)
        raise ConfigError(f"{setting} returned {found}. It has to return three sets of nodes: train, val, test.")

    parts = [
        _node_numbers(nodes, len(dataset.y), f"{setting}, for {part},")
        for part, nodes in zip(Split._fields, returned, strict=True)
    ]
    labelled = [nodes[is_labelled(dataset.y[nodes])] for nodes in parts]
    left_out = sum(map(len, parts)) - sum(map(len, labelled))
    if left_out:
        notes.append(f"{left_out:,} nodes of {setting} have no label, and are left out of the split.")
    return Split(*labelled)


def _whole_graph(dataset: Dataset) -> Graph:
    """Returns the dataset with all its labels, and without a split."""
    no_nodes = torch.empty(0, dtype=torch.long)
    return Graph(
        features=dataset.features,
        edge_index=dataset.edge_index,
        edge_weight=dataset.edge_weight,
        y=dataset.y.clone(),
        train=no_nodes,
        val=no_nodes,
        num_classes=dataset.outputs,
        context=dataset.context,
    )


def _node_numbers(given: Any, nodes: int, source: str) -> Tensor:
    """Returns sorted node numbers, from a mask or from numbers in any kind of collection."""
    refusal = ConfigError(
        f"{source} returned {described(given)}. Give node numbers from 0 to {nodes - 1}, or a mask of {nodes} booleans."
    )
    try:
        values = np.asarray(list(given) if isinstance(given, set | frozenset) else given)
    except (TypeError, ValueError) as error:
        raise refusal from error
    if values.shape == (nodes,) and np.isin(values, (0, 1)).all():
        return torch.from_numpy(np.flatnonzero(values))
    are_whole = values.dtype.kind in "iu" or not values.size
    if values.ndim != 1 or not are_whole or ((values < 0) | (values >= nodes)).any():
        raise refusal
    return torch.from_numpy(np.unique(values).astype(np.int64))
