"""Finds the published figures, among those in published/, whose protocol a cell has kept."""

from pathlib import Path
from typing import Any

from ..plan import ADDED, within
from ..plan.metrics import METRICS
from ..study.select.results import Results
from .against import Comparison, Match, matches_of, settings_of
from .their_table import read_figures

_USUAL = ADDED | {
    "impute": "zero",
    "missing_pattern": "outside_train",
    "model.residual": 0,
    "model.jumping_knowledge": None,
    "model.drop_edge": 0,
}
# The settings that all the figures of a file have. The file's own columns add to these, or replace them.
_PROTOCOLS: dict[str, dict[str, Any]] = {
    "table1": {
        "split": "paper",
        "model": "sgc",
        "adjacency": "row",
        "select_by": "val_acc",
        "model.dropout": 0.6,
        "train.epochs": 1500,
        "train.lr": 0.005,
        "train.weight_decay": 5e-4,
        "train.patience": None,
    },
    "depths": {"split": "public", "dataset.feature_norm": "row_sum"},
    "imputation": {
        "split": "development",
        "dataset.largest_component": True,
        "dataset.feature_norm": "none",
        "missing_pattern": "anywhere",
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
        figures = [figure for figure in read_figures(path, METRICS) if figure.metric.name in results.metrics]
        own_columns = {key for figure in figures for key in figure.keys}
        expected = {key: value for key, value in (_USUAL | protocol).items() if key not in own_columns}
        # Only in Table 1 did validation choose the depth. A filling's options were tuned in its papers too.
        free = ["depth"] if name == "table1" and "depth" in results.over else []
        cells = [cell for cell in results.cells if cell.choices and _keeps(settings_of(cell, results), expected)]
        cells = [cell for cell in cells if all(within(key, [*free, "scale", "impute"]) for key in cell.varied)]
        matches = [match for match in matches_of(figures, cells, results, free) if _reaches_their_depth(match)]
        if matches:
            source = path.read_text("utf-8").partition("\n")[0].removeprefix("# ")
            comparisons.append(Comparison("the paper", f"Theirs are from {source}.", matches))
    return comparisons


def _keeps(settings: dict[str, Any], expected: dict[str, Any]) -> bool:
    return all(settings.get(key, value) == value for key, value in expected.items())


def _reaches_their_depth(match: Match) -> bool:
    depths = match.cell.trials.depth
    return depths.min() <= int(match.figure.keys["depth"]) <= depths.max()
