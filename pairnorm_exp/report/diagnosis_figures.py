"""Draws the learning curves, and each measure against the layer: a row of panels per depth, a colour per method."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..plan.metrics import Metric
from ..plan.records import Diagnosis
from .canvas import IN_LEGEND, line_styles, panel_figure, styled, value_axis, with_legend
from .naming import MEASURE_TITLES

_MOST_DEPTHS = 6
_ROW_HEIGHT = 1.6  # inches
_LOSS_CURVES = ("train loss, with dropout", "validation loss")  # a history's points have these, and then a score
_LAYER_FIGURES = {
    "gradients and ranks": ("grad_norm", "row_diff", "effective_rank"),
    "other measures": ("dirichlet_energy", "mean_average_distance", "col_diff", "tpsd"),
}
_MOST_MARKERS = 8  # on one line
_FLOOR_OPACITY = 0.25
FLOOR_MEANING = "Pale: only rounding"
_STAGE_STYLES: dict[str, dict[str, Any]] = {
    "start": {"linestyle": ":", "marker": ""},
    "best": {"linestyle": "-", "gid": IN_LEGEND},
}

_Diagnoses = dict[int, dict[str, Diagnosis]]  # by depth and method


def diagnosis_figures(
    title: str, methods: dict[str, pd.DataFrame], styles: dict[str, Any], metric: Metric
) -> Iterator[tuple[str, Figure]]:
    """Yields each figure with its name. Of a depth's runs only the first is drawn, since runs differ in length.

    Args:
        methods: The trials of each method, by its name.
        styles: The line style of each method, by its name.
        metric: The score that the histories have.
    """
    diagnoses = _first_diagnoses(methods)
    if not diagnoses:
        return
    if any(trials.depth.duplicated().any() for trials in methods.values()):
        title += ", first run"
    diagnoses = {depth: diagnoses[depth] for depth in _evenly_picked(sorted(diagnoses))}
    yield "learning curves", _learning_curves(title, diagnoses, styles, metric)
    if any(diagnosis.layers for by_method in diagnoses.values() for diagnosis in by_method.values()):
        for kind, measures in _LAYER_FIGURES.items():
            yield f"layers, {kind}", _measures_by_layer(title, diagnoses, styles=styles, measures=measures)


def layers_figure(layers: pd.DataFrame) -> Figure:
    """Returns a figure of one model's measures against the layer, from rows like those of layers.csv."""
    measures = [measure for group in _LAYER_FIGURES.values() for measure in group]
    title = f"The layers of the model. {FLOOR_MEANING}" if layers["at_floor"].any() else "The layers of the model"
    with styled():
        figure, panels = panel_figure(title, len(measures), columns=4, height=_ROW_HEIGHT)
        for axes, measure in zip(panels, measures, strict=True):
            is_at_floor = [measure in str(names).split() for names in layers["at_floor"]]
            plot_by_layer(axes, layers[measure], is_at_floor, line_styles([measure])[measure])
            axes.set(title=MEASURE_TITLES[measure], xlabel="layer")
            layer_axes(axes)
    return figure


def plot_by_layer(axes: Axes, values: Any, is_at_floor: Any, style: dict[str, Any]) -> None:
    """Plots a value for each layer, with few markers. The values that are only rounding are pale."""
    values = np.asarray(values, float)
    layers = np.arange(1, len(values) + 1)
    markevery = math.ceil(len(values) / _MOST_MARKERS) or None
    axes.plot(layers, np.where(is_at_floor, np.nan, values), markevery=markevery, **style)
    if np.any(is_at_floor):
        axes.plot(layers, values, color=style["color"], linestyle=style["linestyle"], alpha=_FLOOR_OPACITY)


def layer_axes(axes: Axes) -> None:
    """Sets the ticks and the scale of a panel that has its lines."""
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    value_axis(axes)


def _first_diagnoses(methods: dict[str, pd.DataFrame]) -> _Diagnoses:
    diagnoses: _Diagnoses = {}
    for name, trials in methods.items():
        for depth, diagnosis in zip(trials.depth, trials.diagnosis, strict=True):
            if diagnosis and diagnosis.history:
                diagnoses.setdefault(depth, {}).setdefault(name, diagnosis)
    return diagnoses


def _evenly_picked(depths: list[int]) -> list[int]:
    """Returns at most `_MOST_DEPTHS` of the depths, at even steps from the first to the last."""
    places = np.linspace(0, len(depths) - 1, min(len(depths), _MOST_DEPTHS))
    return [depths[place] for place in places.round().astype(int)]


def _labelled_grid(title: str, depths: list[int], headings: list[str]) -> tuple[Figure, dict[int, list[Axes]]]:
    """Returns a figure with a row of panels for each depth and a column for each heading, and those rows."""
    columns = len(headings)
    figure, all_axes = panel_figure(title, columns * len(depths), columns=columns, height=_ROW_HEIGHT)
    rows = {depth: all_axes[i * columns : (i + 1) * columns] for i, depth in enumerate(depths)}
    for axes, heading in zip(rows[depths[0]], headings, strict=True):
        axes.set_title(heading)
    for depth, row in rows.items():
        row[0].set_ylabel(f"depth {depth}")
    return figure, rows


def _learning_curves(title: str, diagnoses: _Diagnoses, styles: dict[str, Any], metric: Metric) -> Figure:
    figure, rows = _labelled_grid(title, list(diagnoses), [*_LOSS_CURVES, f"validation {metric.title}"])
    for depth, row in rows.items():
        for column, axes in enumerate(row):
            for name, diagnosis in diagnoses[depth].items():
                values = [point[column] for point in diagnosis.history]
                epochs = range(1, len(values) + 1)
                axes.plot(epochs, values, color=styles[name]["color"], linewidth=0.7, label=name, gid=IN_LEGEND)
            if depth == max(rows):
                axes.set_xlabel("epoch")
            if column < len(_LOSS_CURVES):
                value_axis(axes)
    return with_legend(figure)


def _measures_by_layer(title: str, diagnoses: _Diagnoses, styles: dict[str, Any], measures: Sequence[str]) -> Figure:
    title += ". Dotted: at the start; solid: at the best epoch"
    drawn = [diagnosis for by_method in diagnoses.values() for diagnosis in by_method.values()]
    layers = [layer for diagnosis in drawn for layer in diagnosis.layers]
    if any(measure in (layer.at_floor or []) for layer in layers for measure in measures):
        title += f". {FLOOR_MEANING}"
    figure, rows = _labelled_grid(title, list(diagnoses), [MEASURE_TITLES[measure] for measure in measures])
    for depth, row in rows.items():
        for measure, axes in zip(measures, row, strict=True):
            for name, diagnosis in diagnoses[depth].items():
                _plot_stages(axes, diagnosis, measure=measure, name=name, method_style=styles[name])
            if depth == max(rows):
                axes.set_xlabel("layer")
            layer_axes(axes)
    return with_legend(figure)


def _plot_stages(axes: Axes, diagnosis: Diagnosis, measure: str, name: str, method_style: dict[str, Any]) -> None:
    """Plots one method's measure against the layer, both at the start and at the best epoch."""
    for stage, stage_style in _STAGE_STYLES.items():
        records = [record for record in diagnosis.layers if record.stage == stage]
        values = np.array([record.values.get(measure) for record in records], float)
        style = method_style | stage_style
        if stage == "start" and np.isfinite(values).sum() == 1:  # a single point makes no line
            style |= {"marker": "o", "fillstyle": "none"}
        is_at_floor = [measure in (record.at_floor or []) for record in records]
        plot_by_layer(axes, values, is_at_floor, style | {"label": name})
