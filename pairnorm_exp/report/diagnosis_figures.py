"""The learning curves, and each measure against the layer: a row of panels per depth, a colour per method."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..plan.records import Diagnosis
from .canvas import canvas, value_axis, with_legend

_MOST_DEPTHS = 6
_PANELS = {
    "gradients and ranks": {"grad_norm": "gradient norm", "row_diff": "row-diff", "effective_rank": "effective rank"},
    "other measures": {
        "dirichlet_energy": "Dirichlet energy / ‖H‖²",
        "mean_average_distance": "mean average distance",
        "col_diff": "col-diff",
        "tpsd": "TPSD",
    },
}
_Rows = dict[int, dict[str, Diagnosis]]  # by depth and method


def diagnosis_figures(
    title: str, methods: dict[str, pd.DataFrame], styles: dict[str, Any]
) -> Iterator[tuple[str, Figure]]:
    """methods: each one's trials. Of a depth's runs the first is drawn, since runs differ in length and best epoch."""
    rows: _Rows = {}
    for name, trials in methods.items():
        for depth, diagnosis in zip(trials.depth, trials.diagnosis, strict=True):
            if diagnosis and diagnosis.history:
                rows.setdefault(depth, {}).setdefault(name, diagnosis)
    if not rows:
        return
    title += ", first run" * any(trials.depth.duplicated().any() for trials in methods.values())
    shown = np.array(sorted(rows))[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_DEPTHS)).round().astype(int)]
    rows = {depth: rows[depth] for depth in shown.tolist()}
    yield "learning curves", _curves(title, rows, styles)
    if any(one.layers for by_name in rows.values() for one in by_name.values()):
        for kind, panels in _PANELS.items():
            yield f"layers, {kind}", _layers(title, rows, styles, panels)


def _curves(title: str, rows: _Rows, styles: dict[str, Any]) -> Figure:
    figure, all_axes = canvas(title, 3 * len(rows), 3, 1.6)
    headings = "train loss, with dropout", "validation loss", "validation accuracy"
    for place, axes in enumerate(all_axes):
        depth, column = list(rows)[place // 3], place % 3
        for name, diagnosis in rows[depth].items():
            values, colour = [point[column] for point in diagnosis.history], styles[name]["color"]
            axes.plot(range(1, len(values) + 1), values, color=colour, linewidth=0.7, label=name, gid="named")
        axes.set(title=headings[column] * (place < 3), ylabel=f"depth {depth}" * (not column))
        axes.set_xlabel("epoch" * (depth == max(rows)))
        if column < 2:
            value_axis(axes)
    return with_legend(figure)


def _layers(title: str, rows: _Rows, styles: dict[str, Any], panels: dict[str, str]) -> Figure:
    width = len(panels)
    figure, all_axes = canvas(f"{title}. Dotted: at the start; solid: at the best epoch", width * len(rows), width, 1.6)
    for place, axes in enumerate(all_axes):
        depth, value = list(rows)[place // width], list(panels)[place % width]
        for name, diagnosis in rows[depth].items():
            for stage, own in {
                "start": {"linestyle": ":", "marker": ""},
                "best": {"linestyle": "-", "gid": "named"},
            }.items():
                layers = [one for one in diagnosis.layers if one.stage == stage]
                values = np.array([one.values.get(value) for one in layers], float)
                lone = (
                    {"marker": "o", "fillstyle": "none"} if stage == "start" and np.isfinite(values).sum() == 1 else {}
                )
                axes.plot([one.layer for one in layers], values, label=name, **styles[name] | own | lone)
        axes.set(title=panels[value] * (place < width), ylabel=f"depth {depth}" * (not place % width))
        axes.set_xlabel("layer" * (depth == max(rows)))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        value_axis(axes)
    return with_legend(figure)
