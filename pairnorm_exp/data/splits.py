"""Gives a dataset the splits that the config asks for, and checks them. `drawing.py` makes those that it lacks."""

from dataclasses import replace
from pathlib import Path

import torch

from ..errors import DataError, DataWarning
from ..plan.config import SPLITS, DatasetConfig
from .dataset import Dataset, Split
from .public import tuned_split
from .target import is_labelled

_ALWAYS_DRAWN = ("stratified", "random", "per_class", "development", "planetoid")
_TESTING_ON_THE_REST = ("paper", "stratified", "random", "per_class")


def with_splits(dataset: Dataset, config: DatasetConfig, data_root: Path | None = None) -> Dataset:
    """Returns the dataset with the splits that the config asks for, cut to its largest component if it says so."""
    if config.split == "tuned":
        dataset = replace(dataset, splits=[tuned_split(config.loader, dataset.y, data_root)])
    if config.largest_component:
        from .component import largest_component

        dataset = largest_component(dataset)
    name = str(config.split)
    if name == "auto":
        name = _default_split(dataset)
    if name == "public" and not dataset.splits:
        raise DataError(f"dataset={config.loader.name} has no public split. Use dataset.split=random or stratified.")

    notes = list(dataset.notes)
    is_plug_in = name not in (*SPLITS, "given")
    is_drawn = not is_plug_in and name != "time" and (name in _ALWAYS_DRAWN or not dataset.splits)
    is_own = not (is_plug_in or is_drawn or name == "time")
    splits = list(dataset.splits)
    if not is_own or any(not len(split.val) for split in splits):
        from .drawing import make_splits

        splits = make_splits(dataset, name, config, is_drawn, notes)
    if is_own and name == "paper":
        splits = [_testing_on_all_others(dataset, split) for split in splits]
    if config.labels_per_class:
        from .drawing import with_labels_per_class

        [seed] = config.split_seed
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
    if any(not len(split.test) for split in splits):
        notes.append(f"The {name} split has no labelled test node, so there are no test scores.")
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


def _testing_on_all_others(dataset: Dataset, split: Split) -> Split:
    """Returns the split with every labelled node that neither trains nor validates as a test node."""
    is_test = is_labelled(dataset.y).index_fill(0, torch.cat([split.train, split.val]), False)
    return Split(split.train, split.val, is_test.nonzero().flatten())


def _check_split(dataset: Dataset, split: Split, name: str) -> None:
    source = dataset.label_source
    for part in ("train", "val"):
        if not len(getattr(split, part)):
            raise DataError(
                f"{source}: the {name} split has no labelled {part} node. Label more nodes or change the split."
            )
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
        scored = torch.cat([split.val, split.test]).sort().values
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
