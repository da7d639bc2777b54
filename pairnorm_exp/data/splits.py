"""Train, validation and test nodes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..errors import DataError
from ..plan.config import DatasetConfig
from .component import largest_component
from .dataset import Dataset, Split

PAPER_FRACTIONS = (0.03, 0.10)
PER_CLASS = (20, 30)  # train and validation nodes (Shchur et al., 2018)
DEVELOPMENT = 1500  # train and validation nodes together (Gasteiger et al., 2019)


def with_splits(dataset: Dataset, config: DatasetConfig) -> Dataset:
    dataset = largest_component(dataset) if config.largest_component else dataset
    name, own, notes, [seed] = str(config.split), list(dataset.splits), list(dataset.notes), config.split_seed
    if name == "auto":
        name = "given" if own else "stratified"
    if name == "public" and not own:
        raise DataError(f"dataset={config.loader.name} has no public split. Use dataset.split=random or stratified.")
    labelled, rng = (dataset.y >= 0).nonzero().flatten(), np.random.default_rng(seed)
    drawn = name in ("stratified", "random", "per_class", "development") or not own
    if name == "stratified":
        splits = [_draw(_by_class(dataset, labelled), config.fractions, rng)]
    elif name == "per_class":
        splits = [_per_class(dataset, labelled, rng)]
    elif name == "development":
        splits = [_development(dataset, labelled, rng)]
    elif drawn:
        splits = [_draw([labelled], config.fractions if name == "random" else PAPER_FRACTIONS, rng)]
    else:
        share = config.fractions[1] / sum(config.fractions)
        splits = [split if len(split.val) else _with_validation(dataset, split, share, rng) for split in own]
        if not all(len(split.val) for split in own):
            notes.append(
                f"Its split has no validation nodes, so {share:.0%} of each class's train nodes validate "
                "(dataset.fractions, dataset.split_seed). Its test nodes are kept."
            )
        if name == "paper":
            splits = [s._replace(test=labelled[~torch.isin(labelled, torch.cat([s.train, s.val]))]) for s in splits]
    for split in splits:
        _check(dataset, split, name)
    return replace(dataset, splits=splits, split_name=name, notes=notes + _untrained(dataset, splits, name, drawn))


def _by_class(dataset: Dataset, nodes: Tensor) -> list[Tensor]:
    return [nodes[dataset.y[nodes] == c] for c in range(len(dataset.class_names))]


def _with_validation(dataset: Dataset, split: Split, share: float, rng: np.random.Generator) -> Split:
    """A class's only train node stays one."""
    groups = [nodes[rng.permutation(len(nodes))] for nodes in _by_class(dataset, split.train)]
    val = torch.cat([nodes[1:][: max(1, round(share * len(nodes)))] for nodes in groups]).sort().values
    return Split(split.train[~torch.isin(split.train, val)], val, split.test)


def _per_class(dataset: Dataset, labelled: Tensor, rng: np.random.Generator) -> Split:
    parts = []
    for name, nodes in zip(dataset.class_names, _by_class(dataset, labelled), strict=True):
        if 0 < len(nodes) < sum(PER_CLASS):
            raise DataError(
                f"{dataset.label_source}: class {name!r} has {len(nodes)} labelled nodes, and dataset.split=per_class "
                f"needs {sum(PER_CLASS)}. Use dataset.split=stratified."
            )
        parts.append(nodes[rng.permutation(len(nodes))].tensor_split([PER_CLASS[0], sum(PER_CLASS)]))
    return _joined(parts)


def _development(dataset: Dataset, labelled: Tensor, rng: np.random.Generator) -> Split:
    drawn, test = labelled[rng.permutation(len(labelled))].tensor_split([DEVELOPMENT])
    groups = _by_class(dataset, drawn)
    if not len(test) or any(0 < len(nodes) < PER_CLASS[0] for nodes in groups):
        raise DataError(
            f"{dataset.label_source}: dataset.split=development draws {DEVELOPMENT} of its {len(labelled)} labelled "
            f"nodes, and needs {PER_CLASS[0]} of each class among them and some left over. "
            "Use dataset.split=stratified."
        )
    train = torch.cat([nodes[: PER_CLASS[0]] for nodes in groups])
    return _joined([[train, drawn[~torch.isin(drawn, train)], test]])


def _draw(groups: list[Tensor], fractions: tuple[float, ...], rng: np.random.Generator) -> Split:
    parts = []
    for nodes in groups:
        train, val = (max(1, round(share * len(nodes))) for share in fractions)
        parts.append(nodes[rng.permutation(len(nodes))].tensor_split([train, train + val]))
    return _joined(parts)


def _joined(parts: Sequence[Sequence[Tensor]]) -> Split:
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


def _untrained(dataset: Dataset, splits: list[Split], name: str, drawn: bool) -> list[str]:
    """Classes with no train node. A drawn split can be drawn better; a given one is the user's to keep."""
    lacking = []
    for split in splits:
        scored = torch.cat([split.val, split.test]).sort().values
        lacking += scored[~torch.isin(dataset.y[scored], dataset.y[split.train])][:1].tolist()
    if not lacking:
        return []
    node = lacking[0]
    where = f"node {node}" if dataset.label_rows is None else f"row {dataset.label_rows[node]}"
    which = f"{len(lacking)} of the {len(splits)} {name} splits" if len(splits) > 1 else f"the {name} split"
    problem = f"{dataset.label_source}, {where}: class {dataset.class_names[int(dataset.y[node])]!r} has no train node"
    if drawn:
        raise DataError(f"{problem} in {which}. Use dataset.split=stratified.")
    return [f"Warning: {problem} in {which}, so it cannot be learned there."]
