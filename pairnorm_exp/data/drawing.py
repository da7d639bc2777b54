"""Makes the splits that a dataset does not come with, and the train or validation nodes that its own ones lack."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import DataError, Note
from ..plan.config import SPLITS, DatasetConfig
from .dataset import Dataset, Split
from .own_split import split_by_function
from .target import is_labelled
from .time_split import cut_by_time

PAPER_FRACTIONS = (0.03, 0.10)  # of train and validation nodes, for a dataset without a split of its own
# These two are those of Shchur et al. (2018).
TRAIN_PER_CLASS = 20
VAL_PER_CLASS = 30
DEVELOPMENT_NODES = 1500  # train and validation nodes together (Gasteiger et al., 2019)

# These two are those of Yang et al. (2016).
PLANETOID_VAL_NODES = 500
PLANETOID_TEST_NODES = 1000


def make_splits(dataset: Dataset, name: str, config: DatasetConfig, is_drawn: bool, notes: list[Note]) -> list[Split]:
    """Returns the splits of this name, each with validation nodes. Unless `is_drawn`, the dataset's own may serve."""
    [seed] = config.split_seed
    rng = np.random.default_rng(seed)
    if name not in (*SPLITS, "given"):
        return [split_by_function(dataset, name, seed=seed, notes=notes)]
    if name == "time":
        return [_split_by_time(dataset, config.fractions)]
    if is_drawn:
        return [_draw_split(dataset, name=name, fractions=config.fractions, rng=rng)]
    return _complete_own_splits(dataset, fractions=config.fractions, rng=rng, notes=notes)


def _split_by_time(dataset: Dataset, fractions: tuple[float, ...]) -> Split:
    if dataset.context.times is None:
        raise DataError("dataset.split=time needs each row's time. Name its column in dataset.time_column.")
    labelled = _labelled_nodes(dataset)
    if _leave_no_test_nodes(fractions):
        train, val = cut_by_time(labelled, dataset.context.times, fractions[:1])
        return Split(train, val, test=labelled[:0])
    return Split(*cut_by_time(labelled, dataset.context.times, fractions))


def _leave_no_test_nodes(fractions: tuple[float, ...]) -> bool:
    return round(sum(fractions), 9) == 1


def _draw_split(dataset: Dataset, name: str, fractions: tuple[float, ...], rng: np.random.Generator) -> Split:
    labelled = _labelled_nodes(dataset)
    if name == "stratified":
        return _draw_fractions(_group_by_class(dataset, labelled), fractions, rng)
    if name == "per_class":
        return _draw_per_class(dataset, labelled, rng)
    if name == "development":
        return _draw_development_set(dataset, labelled, rng)
    if name == "planetoid":
        return _draw_like_planetoid(dataset, labelled, rng)
    if name == "random":
        return _draw_fractions([labelled], fractions, rng)
    return _draw_fractions([labelled], PAPER_FRACTIONS, rng)


def _draw_fractions(groups: list[Tensor], fractions: tuple[float, ...], rng: np.random.Generator) -> Split:
    """Draws those fractions of each group, and at least one node, to train and to validate. The rest are to test."""
    train_fraction, val_fraction = fractions
    pieces: list[Sequence[Tensor]] = []
    for nodes in groups:
        train_count = max(1, round(train_fraction * len(nodes)))
        val_count = max(1, round(val_fraction * len(nodes)))
        shuffled = _shuffled(nodes, rng)
        if _leave_no_test_nodes(fractions):  # these are the nodes that `_with_validation_nodes` would draw
            val = shuffled[1 : 1 + val_count]
            pieces.append((_without(nodes, val), val, val[:0]))
        else:
            pieces.append(shuffled.tensor_split([train_count, train_count + val_count]))
    return _join_pieces(pieces)


def _draw_per_class(dataset: Dataset, labelled: Tensor, rng: np.random.Generator) -> Split:
    """Draws a fixed number of each class's nodes to train and to validate. The rest are to test."""
    needed = TRAIN_PER_CLASS + VAL_PER_CLASS
    pieces = []
    for class_name, nodes in zip(dataset.class_names, _group_by_class(dataset, labelled), strict=True):
        if 0 < len(nodes) < needed:
            raise DataError(
                f"{dataset.label_source}: class {class_name!r} has {len(nodes)} labelled nodes, and "
                f"dataset.split=per_class needs {needed}. Use dataset.split=stratified."
            )
        pieces.append(_shuffled(nodes, rng).tensor_split([TRAIN_PER_CLASS, needed]))
    return _join_pieces(pieces)


def _draw_development_set(dataset: Dataset, labelled: Tensor, rng: np.random.Generator) -> Split:
    """Draws a development set, in which a fixed number of each class train and the others validate."""
    development, test = _shuffled(labelled, rng).tensor_split([DEVELOPMENT_NODES])
    groups = _group_by_class(dataset, development)
    if not len(test) or any(0 < len(nodes) < TRAIN_PER_CLASS for nodes in groups):
        raise DataError(
            f"{dataset.label_source}: dataset.split=development draws {DEVELOPMENT_NODES} of its {len(labelled)} "
            f"labelled nodes, and needs {TRAIN_PER_CLASS} of each class among them and some left over. "
            "Use dataset.split=stratified."
        )
    train = torch.cat([nodes[:TRAIN_PER_CLASS] for nodes in groups])
    return Split(_sorted(train), _sorted(_without(development, train)), _sorted(test))


def _draw_like_planetoid(dataset: Dataset, labelled: Tensor, rng: np.random.Generator) -> Split:
    """Draws a fixed number of each class to train, and fixed numbers of the other nodes to validate and to test."""
    shuffled = _shuffled(labelled, rng)
    groups = _group_by_class(dataset, shuffled)
    train = torch.cat([nodes[:TRAIN_PER_CLASS] for nodes in groups])
    others = _without(shuffled, train)
    needed = PLANETOID_VAL_NODES + PLANETOID_TEST_NODES
    if len(others) < needed or any(0 < len(nodes) < TRAIN_PER_CLASS for nodes in groups):
        raise DataError(
            f"{dataset.label_source}: dataset.split=planetoid needs {TRAIN_PER_CLASS} labelled nodes of each class, "
            f"and {needed} more. Use dataset.split=stratified."
        )
    val, test, _ = others.tensor_split([PLANETOID_VAL_NODES, needed])
    return Split(_sorted(train), _sorted(val), _sorted(test))


def _complete_own_splits(
    dataset: Dataset, fractions: tuple[float, ...], rng: np.random.Generator, notes: list[Note]
) -> list[Split]:
    """Returns the dataset's own splits. Where one has no validation nodes, they are drawn from its train nodes."""
    train_fraction, val_fraction = fractions
    val_share = val_fraction / (train_fraction + val_fraction)
    splits = []
    for split in dataset.splits:
        if not len(split.val):
            split = _with_validation_nodes(dataset, split=split, val_share=val_share, rng=rng)
        splits.append(split)
    if any(not len(split.val) for split in dataset.splits):
        which = "the train nodes" if dataset.is_regression else "each class's train nodes"
        if dataset.context.times is not None:
            which = "the train nodes, the latest,"
        note = f"Its split has no validation nodes, so {val_share:.0%} of {which} validate "
        note += "(dataset.fractions, dataset.split_seed)."
        notes.append(f"{note} Its test nodes are kept." if len(splits[0].test) else note)
    return splits


def _with_validation_nodes(dataset: Dataset, split: Split, val_share: float, rng: np.random.Generator) -> Split:
    """Moves that share of each class's train nodes to validation, or with times the latest of all train nodes.

    Without times, a class's only train node stays one.
    """
    if dataset.context.times is not None and len(split.train):
        train, val = cut_by_time(split.train, dataset.context.times, [1 - val_share])
        return Split(train, val, split.test)
    moved = []
    for nodes in _group_by_class(dataset, split.train):
        count = max(1, round(val_share * len(nodes)))
        all_but_one = _shuffled(nodes, rng)[1:]
        moved.append(all_but_one[:count])
    val = _sorted(torch.cat(moved))
    return Split(_without(split.train, val), val, split.test)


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


def _labelled_nodes(dataset: Dataset) -> Tensor:
    return is_labelled(dataset.y).nonzero().flatten()


def _group_by_class(dataset: Dataset, nodes: Tensor) -> list[Tensor]:
    """Returns the nodes of each class. Those of a regression are one group."""
    if dataset.is_regression:
        return [nodes]
    return [nodes[dataset.y[nodes] == label] for label in range(len(dataset.class_names))]


def _join_pieces(pieces: Sequence[Sequence[Tensor]]) -> Split:
    """Returns one split, given the train, validation and test nodes of each group."""
    train, val, test = zip(*pieces, strict=True)
    return Split(_sorted(torch.cat(train)), _sorted(torch.cat(val)), _sorted(torch.cat(test)))


def _shuffled(nodes: Tensor, rng: np.random.Generator) -> Tensor:
    return nodes[rng.permutation(len(nodes))]


def _sorted(nodes: Tensor) -> Tensor:
    return nodes.sort().values


def _without(nodes: Tensor, excluded: Tensor) -> Tensor:
    return nodes[~torch.isin(nodes, excluded)]
