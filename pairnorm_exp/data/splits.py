"""Train, validation and test nodes."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..errors import DataError
from ..plan.config import DatasetConfig
from .dataset import Dataset, Split

PAPER_FRACTIONS = (0.03, 0.10)


def with_splits(dataset: Dataset, config: DatasetConfig) -> Dataset:
    name, own = config.split, list(dataset.splits)
    if name == "auto":
        name = "given" if own else "stratified"
    if name == "public" and not own:
        raise DataError(f"dataset={config.loader.name} has no public split. Use dataset.split=random or stratified.")
    labelled = (dataset.y >= 0).nonzero().flatten()
    rng = np.random.default_rng(config.split_seed)
    if name == "stratified":
        groups = [(dataset.y == c).nonzero().flatten() for c in range(len(dataset.class_names))]
        splits = [_draw(groups, config.fractions, rng)]
    elif name == "random" or not own:
        splits = [_draw([labelled], config.fractions if name == "random" else PAPER_FRACTIONS, rng)]
    elif name == "paper":
        splits = [s._replace(test=labelled[~torch.isin(labelled, torch.cat([s.train, s.val]))]) for s in own]
    else:
        splits = own
    for split in splits:
        _check(dataset, split, name)
    return replace(dataset, splits=splits, split_name=name)


def _draw(groups: list[Tensor], fractions: tuple[float, ...], rng: np.random.Generator) -> Split:
    parts = []
    for nodes in groups:
        train, val = (max(1, round(share * len(nodes))) for share in fractions)
        parts.append(nodes[rng.permutation(len(nodes))].tensor_split([train, train + val]))
    return Split(*(torch.cat(part).sort().values for part in zip(*parts, strict=True)))


def _check(dataset: Dataset, split: Split, name: str) -> None:
    source = dataset.label_source
    for part, nodes in split._asdict().items():
        if not len(nodes):
            raise DataError(
                f"{source}: the {name} split has no labelled {part} node. Label more nodes or change the split."
            )
    everyone = torch.cat(split)
    if len(everyone.unique()) < len(everyone):
        raise DataError(f"{source}: some nodes are in two of train, val and test. Make the masks disjoint.")
    for node in everyone[~torch.isin(dataset.y[everyone], dataset.y[split.train])].sort().values[:1].tolist():
        where = f"node {node}" if dataset.label_rows is None else f"row {dataset.label_rows[node]}"
        raise DataError(
            f"{source}, {where}: class {dataset.class_names[int(dataset.y[node])]!r} has no train node in the {name} "
            "split. Move one of its nodes to train, or use dataset.split=stratified."
        )
