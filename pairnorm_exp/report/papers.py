"""Finds the published figures, among those in published/, whose protocol a cell has kept."""

from pathlib import Path
from typing import Any

from ..plan import ADDED, within
from ..plan.metrics import METRICS
from ..study.select.cells import Cell
from ..study.select.results import Results
from ..wording import loosely
from .against import Comparison, Match, cell_settings, matches_of
from .their_table import read_scores

_USUAL = ADDED | {
    "impute": "zero",
    "missing_pattern": "outside_train",
    "model.residual": 0,
    "model.jumping_knowledge": None,
    "model.drop_edge": 0,
}
# The settings that all the scores of a file have. A tuple has several that are allowed.
# The file's own columns add to these, or replace them.
_PROTOCOLS: dict[str, dict[str, Any]] = {
    "table1": {
        "split": "paper",
        "model": "sgc",
        "adjacency": "row",
        "select_by": "val_acc",
        "scale": (None, 0.1, 1, 10, 50, 100),
        "model.dropout": 0.6,
        "train.epochs": 1500,
        "train.lr": 0.005,
        "train.weight_decay": 5e-4,
        "train.patience": None,
    },
    "depths": {
        "split": "public",
        "dataset.feature_norm": "row_sum",
        "select_by": ("val_acc", "val_loss"),
        "model.alpha": 0.1,
        "model.theta": 0.5,
        "model.conv_weight_decay": 0.01,
        "model.hop_dropout": 0.5,
        "train.patience": (None, 100, 200),
    },
    "imputation": {
        "split": "development",
        "dataset.largest_component": True,
        "dataset.feature_norm": "none",
        "missing_pattern": "anywhere",
        "select_by": "val_acc",
        "adjacency": "sym",
        "model.hidden": 64,
        "model.dropout": 0.5,
        "model.input_dropout": 0,
        "train.epochs": 10_000,
        "train.lr": 0.005,
        "train.weight_decay": 0,
        "train.patience": 200,
    },
    "tuned": {"adjacency": "sym", "model.input_dropout": 0, "train.patience": None},
}
_FOLDER = Path(__file__).with_name("published")


def compare_with_papers(results: Results) -> list[Comparison]:
    """Returns a comparison for each source that has a figure for any of the cells."""
    comparisons = []
    for name, protocol in _PROTOCOLS.items():
        path = _FOLDER / f"{name}.csv"
        figures = [figure for figure in read_scores(path, METRICS) if figure.metric.name in results.metrics]
        own_columns = {key for figure in figures for key in figure.keys}
        expected = {key: value for key, value in (_USUAL | protocol).items() if key not in own_columns}
        free = ["depth"] if name == "table1" and "depth" in results.over else []  # there, validation chose it
        cells = [cell for cell in results.cells if cell.choices and _keeps_protocol(cell, results, expected, free)]
        matches = [match for match in matches_of(figures, cells, results, free) if _reaches_their_depth(match)]
        if matches:
            source = path.read_text("utf-8").partition("\n")[0].removeprefix("# ")
            title = "a published benchmark" if name == "depths" else "the paper"
            comparisons.append(Comparison(title, f"Theirs are from {source}.", matches))
    return comparisons


def _keeps_protocol(cell: Cell, results: Results, expected: dict[str, Any], free: list[str]) -> bool:
    """Says whether a cell has these settings. Validation may choose what the papers tuned: scales and fillings."""
    settings = cell_settings(cell, results)
    for key, allowed in expected.items():
        values = allowed if isinstance(allowed, tuple) else [allowed]
        if key in settings and loosely(settings[key]) not in map(loosely, values):
            return False
    return all(within(key, [*free, "scale", "impute"]) for key in cell.varied)


def _reaches_their_depth(match: Match) -> bool:
    depths = match.cell.trials.depth
    return depths.min() <= int(match.figure.keys["depth"]) <= depths.max()
