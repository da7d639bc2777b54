"""What panels, rows and lines are called."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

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
        fixed = cell.fixed
        data = f", data {fixed['data']}" if "data" in fixed else ""
        found.setdefault(f"{fixed['dataset']} ({fixed['split']} split{data})", []).append(cell)
    return found


def label(fixed: Mapping[str, Any], results: Results) -> str:
    """The method, and whatever else tells it from its neighbours in a panel."""
    named = fixed.get("method") if isinstance(fixed.get("method"), str) else None
    parts = [fixed[key] for key in ("model", "norm") if fixed.get(key, "none") != "none"]
    if named:
        parts = [fixed[key] for key in ("model", "norm") if key in fixed and key in results.swept]
    others = [
        f"{key.removeprefix('model.')}={value_text(value)}"
        for key, value in fixed.items()
        if key in results.telling
        and key not in (*_PANEL, "model", "norm", "method", "missing_rate")
        and not pd.isna(value)
    ]
    return " ".join([" + ".join([named, *parts] if named else parts) or "best", *others])
