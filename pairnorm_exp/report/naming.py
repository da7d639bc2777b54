"""What panels, rows and lines are called."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..plan.metrics import METRICS, Metric
from ..plan.task import may_be_chosen
from ..plan.trial import ENSEMBLE
from ..select.cells import Cell
from ..select.results import Results

_PANEL = ("dataset", "split", "data")


def value_text(value: Any) -> str:
    return "null" if pd.isna(value) else _number(value) if isinstance(value, float) else str(value)


def _number(value: float) -> str:
    """Short, but never so short that two values share a row's name."""
    return f"{value:g}" if float(f"{value:g}") == value else repr(float(value))


def percent(rate: float) -> str:
    return f"{100 * rate:.12g} %"


def missing_text(cell: Cell) -> str:
    """The share of nodes that came without features, and the rate at which more were hidden."""
    own = cell.trials.own_missing.iloc[0]
    if not own:
        return percent(cell.rate)
    return f"{100 * own:.3g} % own" + (f" + {percent(cell.rate)}" if cell.rate else "")


def panels(results: Results) -> dict[str, list[Cell]]:
    """The cells of each dataset and split, by its title."""
    found: dict[str, list[Cell]] = {}
    for cell in results.cells:
        found.setdefault(panel_of(cell), []).append(cell)
    return found


def panel_of(cell: Cell) -> str:
    data = f", data {cell.fixed['data']}" if "data" in cell.fixed else ""
    return f"{cell.fixed['dataset']} ({cell.fixed['split']} split{data})"


def common_metric(cells: Sequence[Cell]) -> Metric:
    return cells[0].headline if len({cell.headline for cell in cells}) == 1 else METRICS["acc"]


def score_text(value: float, results: Results, metric: Metric = METRICS["acc"], sign: str = "") -> str:
    return f"{100 * value:{sign}.1f}" if results.report.percent and metric.sign > 0 else f"{value:{sign}.3f}"


def unit(results: Results, metric: Metric = METRICS["acc"]) -> str:
    return " in %" if results.report.percent and metric.sign > 0 else ""


def label(fixed: Mapping[str, Any], results: Results) -> str:
    """The method, and whatever else tells it from its neighbours in a panel."""
    return " ".join([method_name(fixed, results), *traits(fixed, results).values()])


def method_name(fixed: Mapping[str, Any], results: Results) -> str:
    parts = [fixed[key] for key in ("model", "norm") if fixed.get(key, "none") != "none"]
    if isinstance(named := fixed.get("method"), str):
        given = results.overridden & fixed.keys() if fixed.get("model") != ENSEMBLE else set()
        parts = [named, *(fixed[key] for key in ("model", "norm") if key in given)]
    return " + ".join(parts) or fixed.get("norm", "best")


def traits(fixed: Mapping[str, Any], results: Results) -> dict[str, str]:
    return {
        key: f"{key.removeprefix('model.')}={value_text(value)}"
        for key, value in fixed.items()
        if key in results.telling
        and key not in (*_PANEL, "model", "norm", "method", "missing_rate")
        and not pd.isna(value)
        and not is_mixed(fixed, key)
    }


def is_mixed(fixed: Mapping[str, Any], key: str) -> bool:
    """Whether this is an ensemble, and the setting one that each of its members has for itself."""
    return fixed.get("model") == ENSEMBLE and may_be_chosen(key) and key not in (*_PANEL, "model", "method")
