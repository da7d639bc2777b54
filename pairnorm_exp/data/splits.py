"""Draws a dataset's train, validation and test nodes, or completes and checks those that it came with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..errors import DataError, DataWarning, Note
from ..plan.config import SPLITS, DatasetConfig
from .component import largest_component
from .dataset import Dataset, Split
from .few_labels import with_labels_per_class
from .own_split import split_by_function
from .public import tuned_split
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

_ALWAYS_DRAWN = ("stratified", "random", "per_class", "development", "planetoid")
_TESTING_ON_THE_REST = ("paper", "stratified", "random", "per_class")


def with_splits(dataset: Dataset, config: DatasetConfig, data_root: Path | None = None) -> Dataset:
    """Returns the dataset with the splits that the config asks for, cut to its largest component if it says so."""
    if config.split == "tuned":
        dataset = replace(dataset, splits=[tuned_split(config.loader, data_root)])
    if config.largest_component:
        dataset = largest_component(dataset)
    name = str(config.split)
    if name == "auto":
        name = _default_split(dataset)
    if name == "public" and not dataset.splits:
        raise DataError(f"dataset={config.loader.name} has no public split. Use dataset.split=random or stratified.")

    [seed] = config.split_seed
    rng = np.random.default_rng(seed)
    notes = list(dataset.notes)
    is_plug_in = name not in (*SPLITS, "given")
    is_drawn = not is_plug_in and name != "time" and (name in _ALWAYS_DRAWN or not dataset.splits)
    if is_plug_in:
        splits = [split_by_function(dataset, name, seed=seed, notes=notes)]
    elif name == "time":
        splits = [_split_by_time(dataset, config.fractions)]
    elif is_drawn:
        splits = [_draw_split(dataset, name=name, fractions=config.fractions, rng=rng)]
    else:
        splits = _complete_own_splits(dataset, fractions=config.fractions, rng=rng, notes=notes)
        if name == "paper":
            splits = [_testing_on_all_others(dataset, split) for split in splits]
    if config.labels_per_class:
        may_take_test = name in _TESTING_ON_THE_REST
        splits = [
            with_labels_per_class(dataset, split, config.labels_per_class, seed, may_take_test) for split in splits
        ]

    for split in splits:
        _check_split(dataset, split, name)
    problem = _find_class_without_train_node(dataset, splits, name)
    if problem:
        if is_drawn:  # a drawn split can be drawn better, but a given one is the user's to keep
            raise DataError(f"{problem}. Use dataset.split=stratified.")
        notes.append(DataWarning(f"{problem}, so it cannot be learned there."))
    if any(_trains_on_the_future(dataset, split) for split in splits):
        notes.append(
            DataWarning(
                f"the {name} split has train rows that are later than some of its test rows, so its scores do not "
                "show how well the future is predicted. For that, use dataset.split=time."
            )
        )
    is_shuffled = is_plug_in or (is_drawn and name not in ("stratified", "per_class"))
    return replace(
        dataset, splits=splits, split_name=name, is_shuffled=is_shuffled, notes=notes, inductive=config.inductive
    )


def _trains_on_the_future(dataset: Dataset, split: Split) -> bool:
    times = dataset.context.times
    if times is None or not len(split.test):
        return False
    return bool(times[split.train.numpy()].max() > times[split.test.numpy()].min())


def _default_split(dataset: Dataset) -> str:
    if dataset.splits:
        return "given"
    if dataset.context.times is not None:
        return "time"
    return "random" if dataset.is_regression else "stratified"


def _split_by_time(dataset: Dataset, fractions: tuple[float, ...]) -> Split:
    if dataset.context.times is None:
        raise DataError("dataset.split=time needs each row's time. Name its column in dataset.time_column.")
    return Split(*cut_by_time(_labelled_nodes(dataset), dataset.context.times, fractions))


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
    pieces = []
    for nodes in groups:
        train_count = max(1, round(train_fraction * len(nodes)))
        val_count = max(1, round(val_fraction * len(nodes)))
        pieces.append(_shuffled(nodes, rng).tensor_split([train_count, train_count + val_count]))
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
        notes.append(f"{note} Its test nodes are kept." if dataset.needs_test_nodes else note)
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


def _testing_on_all_others(dataset: Dataset, split: Split) -> Split:
    """Returns the split with every labelled node that neither trains nor validates as a test node."""
    test = _without(_labelled_nodes(dataset), torch.cat([split.train, split.val]))
    return Split(split.train, split.val, test)


def _check_split(dataset: Dataset, split: Split, name: str) -> None:
    source = dataset.label_source
    for part, nodes in split._asdict().items():
        if not len(nodes) and (part != "test" or dataset.needs_test_nodes):
            raise DataError(
                f"{source}: the {name} split has no labelled {part} node. Label more nodes or change the split."
            )
    for part in ("train", "val"):
        if dataset.is_regression and len(dataset.y[getattr(split, part)].unique()) == 1:
            raise DataError(
                f"{source}: all {part} nodes of the {name} split have the same number, so "
                "nothing can be learned or scored. Label more nodes, or change the split."
            )
    all_nodes = torch.cat(split)
    if len(all_nodes.unique()) < len(all_nodes):
        raise DataError(
            f"{source}: some nodes are in two of train, val and test of the {name} split. Make the three disjoint."
        )


def _find_class_without_train_node(dataset: Dataset, splits: list[Split], name: str) -> str | None:
    """Returns the words for a class that is scored but has no train node in some split, or None if there is none."""
    if dataset.is_regression:
        return None
    examples = []  # a node of such a class, for each split that has one
    for split in splits:
        scored = _sorted(torch.cat([split.val, split.test]))
        of_untrained_class = scored[~torch.isin(dataset.y[scored], dataset.y[split.train])]
        if len(of_untrained_class):
            examples.append(int(of_untrained_class[0]))
    if not examples:
        return None

    node = examples[0]
    class_name = dataset.class_names[int(dataset.y[node])]
    place = f"node {node}" if dataset.label_rows is None else f"row {dataset.label_rows[node]}"
    which_splits = f"{len(examples)} of the {len(splits)} {name} splits" if len(splits) > 1 else f"the {name} split"
    return f"{dataset.label_source}, {place}: class {class_name!r} has no train node in {which_splits}"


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
