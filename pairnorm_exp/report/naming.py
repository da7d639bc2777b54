"""Names panels, rows and lines, and writes values as text. A panel is one dataset with one split."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from ..plan import GROUPS
from ..plan.metrics import METRICS, Metric
from ..plan.task import may_be_chosen
from ..plan.trial import ENSEMBLE
from ..study.select.cells import Cell
from ..study.select.results import Results

NAMED_KEYS = (*GROUPS, "method")  # the settings whose values may have display names
_PANEL_KEYS = ("dataset", "split", "data")
_NAMED_ELSEWHERE = (*_PANEL_KEYS, "model", "norm", "method", "missing_rate")
MEASURE_TITLES = {
    "grad_norm": "gradient norm",
    "row_diff": "row-diff",
    "col_diff": "col-diff",
    "tpsd": "TPSD",
    "dirichlet_energy": "Dirichlet energy / ‖H‖²",
    "unscaled_energy": "Dirichlet energy",
    "mean_average_distance": "mean average distance",
    "effective_rank": "effective rank",
    "numerical_rank": "numerical rank",
}


def value_text(value: Any) -> str:
    """Returns a setting's value as a user would type it."""
    if pd.isna(value):
        return "null"
    if isinstance(value, float):
        return _float_text(value)
    return str(value)


def _float_text(value: float) -> str:
    """Returns a short form of the number, but never so short that two values share a row's name."""
    short = f"{value:g}"
    return short if float(short) == value else repr(float(value))


def percent(rate: float) -> str:
    """Returns a share as a percentage, such as "40 %"."""
    return f"{100 * rate:.12g} %"


def missing_text(cell: Cell) -> str:
    """Returns the share of nodes that came without features, and the rate at which more were hidden."""
    own_missing = cell.trials.own_missing.iloc[0]
    if not own_missing:
        return percent(cell.rate)
    text = f"{100 * own_missing:.3g} % own"
    if cell.rate:
        text += f" + {percent(cell.rate)}"
    return text


def missing_phrase(cell: Cell) -> str:
    """Returns what `missing_text` says, in words that a title can have without a note."""
    own_missing = cell.trials.own_missing.iloc[0]
    if not own_missing:
        return f"{percent(cell.rate)} missing"
    phrase = f"{100 * own_missing:.3g} % without features"
    return f"{phrase}, {percent(cell.rate)} hidden" if cell.rate else phrase


def panels(results: Results) -> dict[str, list[Cell]]:
    """Returns the cells of each dataset and split, by the panel's title."""
    cells_by_title: dict[str, list[Cell]] = {}
    for cell in results.cells:
        cells_by_title.setdefault(panel_title(cell, results), []).append(cell)
    return cells_by_title


def panel_of(cell: Cell) -> str:
    """Returns the typed name of a cell's panel, such as "cora (public split)"."""
    return f"{cell.fixed['dataset']} ({_split_text(cell)})"


def panel_title(cell: Cell, results: Results) -> str:
    """Returns what `panel_of` does, but with the dataset's name as these results show it."""
    return f"{shown(cell.fixed['dataset'], results)} ({_split_text(cell)})"


def _split_text(cell: Cell) -> str:
    data = f", data {cell.fixed['data']}" if "data" in cell.fixed else ""
    return f"{cell.fixed['split']} split{data}"


def shown(name: str, results: Results, otherwise: str | None = None) -> str:
    """Returns the display name for a typed one. Without any, it returns `otherwise`, or else the name itself."""
    return results.display_names.get(without_spaces(name), otherwise or name)


def without_spaces(name: str) -> str:
    """Returns the form in which a typed name is looked up, so that "gcn+pairnorm" finds "gcn + pairnorm"."""
    return name.replace(" ", "")


def setting_text(key: str, value: Any, results: Results) -> str:
    """Returns a setting's value as these results show it. Only the options of a group have display names."""
    return shown(value_text(value), results) if key in NAMED_KEYS else value_text(value)


def common_metric(cells: Sequence[Cell]) -> Metric:
    """Returns the metric that all these cells are shown in, or the main one if they differ."""
    headlines = {cell.headline for cell in cells}
    return cells[0].headline if len(headlines) == 1 else cells[0].metric.kind.main


def score_text(value: float, results: Results, metric: Metric = METRICS["acc"], sign: str = "") -> str:
    """Returns a score in the report's unit. With `sign="+"`, a positive one has its sign too."""
    factor, usual_decimals = (100, 1) if _is_in_percent(results, metric) else (1, 3)
    decimals = usual_decimals if results.report.decimals is None else results.report.decimals
    return f"{factor * value:{sign}.{decimals}f}"


def unit(results: Results, metric: Metric = METRICS["acc"]) -> str:
    """Returns the words that follow a metric's name in a title: " in %", or nothing."""
    return " in %" if _is_in_percent(results, metric) else ""


def _is_in_percent(results: Results, metric: Metric) -> bool:
    return results.report.percent and metric.sign > 0  # a loss is no share


def label(fixed: Mapping[str, Any], results: Results) -> str:
    """Returns the name of the method with these settings, and whatever else tells it from others in its panel."""
    return " ".join([method_name(fixed, results), *traits(fixed, results).values()])


def label_without(keys: Collection[str], cell: Cell, results: Results) -> str:
    """Returns a cell's label without these settings, which a column's heading or an axis shows."""
    if "method" in keys:  # the model and the norm follow from the method, unless they were set beside it
        keys = [*keys, *(key for key in ("model", "norm") if key not in results.overridden)]
    if cell.is_ensemble:  # its model has to stay, or its label would be empty
        keys = [key for key in keys if key != "model"]
    return label({key: value for key, value in cell.fixed.items() if key not in keys}, results)


def row_label(cell: Cell, results: Results) -> str:
    """Returns a cell's label without the setting that the main table's columns show."""
    return label_without([results.column], cell, results)


def method_name(fixed: Mapping[str, Any], results: Results) -> str:
    """Returns a name such as "gcn + pairnorm". A named method adds only the model or norm that overrides its own."""
    fixed = {key: value for key, value in fixed.items() if not pd.isna(value)}
    method = fixed.get("method")
    if fixed.get("model") == ENSEMBLE:
        return shown(method or ENSEMBLE, results)
    if method:
        parts = [method, *(fixed[key] for key in ("model", "norm") if key in fixed and key in results.overridden)]
    else:
        parts = [fixed[key] for key in ("model", "norm") if fixed.get(key, "none") != "none"]
    # Nothing is left to name if validation chose the model, and either chose the norm too or there is none.
    parts = parts or [fixed.get("norm", "best")]
    names = [shown(part, results) for part in parts]
    if len(parts) > 1 and " + " in names[0]:  # that name may tell of a norm that has been replaced
        names[0] = parts[0]
    typed = " + ".join(parts)
    if not method and typed in results.method_names:  # a joined run has a method of this name
        typed = f"model={typed}"
        names[0] = names[0] if results.display_names else f"model={names[0]}"
    return shown(typed, results, otherwise=" + ".join(names))


def traits(fixed: Mapping[str, Any], results: Results) -> dict[str, str]:
    """Returns "key=value" for each setting that tells rows apart and that no title or method's name shows."""
    texts = {}
    for key, value in fixed.items():
        is_telling = key in results.telling and key not in _NAMED_ELSEWHERE
        if is_telling and not pd.isna(value) and not is_mixed(fixed, key):
            name = key.removeprefix("model.")
            typed = f"{name}={value_text(value)}"
            texts[key] = shown(typed, results, otherwise=f"{name}={setting_text(key, value, results)}")
    return texts


def is_mixed(fixed: Mapping[str, Any], key: str) -> bool:
    """Says whether these are an ensemble's settings, and the key one that each of its members has for itself."""
    return fixed.get("model") == ENSEMBLE and may_be_chosen(key) and key not in (*_PANEL_KEYS, "model", "method")
