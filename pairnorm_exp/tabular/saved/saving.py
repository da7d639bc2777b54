"""Says whether a fitted model can be saved, and gathers what is saved with it."""

import sys
from collections.abc import Callable

import torch

from ...data.dataset import Dataset, Split
from ...data.diffusion import fisf
from ...data.prepare import RawGraph, hide
from ...data.target import is_labelled
from ...errors import DataError, DataWarning, PairNormWarning
from ...plan.sources import users_files
from ...plan.targets import foreign_targets, locate
from ...plan.task import Method
from ...train.fitted import FittedMethod, FittedModel
from ..matching import places_among_ids
from ..predictions import parts_of
from ..reading.dataset import TableDataset
from ..reading.from_parsed import labels_in
from ..reading.parsed import ParsedTables
from ..trust.calibration import Calibration
from .memory import Memory, Nodes, TrainedOn
from .model import SavedModel


def obstacle_to_saving(fitted: FittedMethod, dataset: Dataset) -> str | None:
    """Returns the reason why this model could not score another graph, in words that follow its name, or None."""
    method = fitted.trial.method
    if fitted.state is None:
        return "cannot score nodes that it was not trained with"
    if locate(method.impute.target) is fisf:
        return "reads values that impute=fisf planted in this very graph, so it cannot score another"
    plug_ins = _plug_ins_of(method)
    if not plug_ins:
        return None
    if not all(_is_in_a_module(target) for target in plug_ins):
        return "is defined in a notebook or script. Move it to a module"
    try:
        rebuilt = fitted.predict(hide(dataset, fitted.trial.inputs))
        test = dataset.splits[fitted.trial.repeat.fold].test  # the other nodes may have been scored on another graph
        is_same = torch.allclose(rebuilt[test], fitted.predict()[test], rtol=1e-2, atol=1e-2)
    except Exception as error:  # a plug-in may raise anything
        return f"cannot be rebuilt from its state_dict ({type(error).__name__}: {error})"
    return None if is_same else "gives other logits when it is rebuilt from its state_dict"


def with_norm_statistics(fitted: FittedMethod, fitted_on: RawGraph) -> FittedMethod:
    """Returns the model with PairNorm's statistics for lone nodes. A plug-in that cannot give them does without."""
    try:
        return fitted.with_norm_statistics(fitted_on)
    except Exception:  # it may do more with its norms than call them, and they are replaced while they are measured
        if not _plug_ins_of(fitted.trial.method):
            raise
        return fitted


def _plug_ins_of(method: Method) -> list[str]:
    """Returns the `_target_`s of the user's that scoring a new graph calls."""
    return [target for component in (method.model, method.norm, method.impute) for target in foreign_targets(component)]


def _is_in_a_module(target: str) -> bool:
    module = sys.modules.get(getattr(locate(target), "__module__", ""))
    return hasattr(module, "__file__") and module is not sys.modules["__main__"]


def source_files(model: SavedModel) -> dict[str, bytes]:
    """Returns the user's files that the model needs, by their path below a folder on `sys.path`."""
    files: dict[str, bytes] = {}
    for member in model.members:
        for target in _plug_ins_of(member.trial.method):
            files |= users_files(target)
    return files


def to_save(
    name: str, fitted: FittedModel, calibration: Calibration, dataset: TableDataset, split: Split
) -> SavedModel:
    """Returns the model with all that it takes to score other tables."""
    is_no_test_node = torch.ones(len(dataset.y), dtype=torch.bool).index_fill(0, split.test, False)
    return SavedModel(
        name=name,
        fitted=fitted,
        classes=list(dataset.class_names),
        features=dataset.features.shape[1],
        layout=dataset.layout,
        trained_on=trained_on(dataset, split),
        scale=calibration.scale,
        bias=calibration.bias,
        vocabularies=list(dataset.vocabularies),
        offsets=dataset.offsets,
        has_negative_label=bool((dataset.y[is_no_test_node] < -dataset.label_offset).any()),
    )


def trained_on(dataset: TableDataset, split: Split) -> TrainedOn:
    """Returns what a model keeps of the graph that it was trained on."""
    return TrainedOn.of(
        nodes_to_remember(dataset, split),
        listed=None if dataset.label_rows is None else len(dataset.label_rows),
        is_linked=bool(dataset.edge_index.numel()),
        salt=f"{dataset.fingerprint} {dataset.layout}",
    )


def nodes_to_remember(dataset: Dataset, split: Split) -> Nodes:
    ids = dataset.ids or [str(number) for number in range(len(dataset.y))]
    return Nodes.of(list(ids), parts_of(dataset, split), dataset.y)


def memory_of(dataset: TableDataset, split: Split, warn: Callable[[PairNormWarning], None]) -> Memory:
    """Returns the memory of a model that was trained on the dataset.

    A dataset does not keep its tables' cells, so they are read again.
    """
    nodes = nodes_to_remember(dataset, split)
    if dataset.reading is None or dataset.layout is None:
        return Memory(nodes)
    try:
        tables = dataset.reading.parse(dataset.layout, dataset.class_names)
        _check_has_same_labels(tables, nodes, dataset)
    except DataError as error:
        warn(
            DataWarning(
                f"the model remembers no rows, because its tables have changed while it was trained: {error} "
                "Give it whole graphs, or train it again."
            )
        )
        return Memory(nodes)
    return Memory(nodes, tables)


def _check_has_same_labels(tables: ParsedTables, nodes: Nodes, dataset: TableDataset) -> None:
    assert dataset.layout is not None
    labelled = is_labelled(dataset.y).numpy()
    places = places_among_ids(nodes.id_column.cells, tables.ids.cells)[labelled]
    labels = labels_in(tables.labels, dataset.layout, dataset.class_names)
    if (places < 0).any() or (labels[places] != dataset.y.numpy()[labelled]).any():
        raise DataError(f"{tables.ids.file} now has other ids or labels.")
