"""Draws scores and measures against depth, missing rate and time. Rarer figures are imported where needed."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..plan.metrics import METRICS
from ..plan.trial import ENSEMBLE
from ..study.select.cells import SPLITS, Cell, groups, rank
from ..study.select.results import Results
from ..study.store.assessment import Assessment
from .canvas import (
    BAND_OPACITY,
    IN_LEGEND,
    MOST_LINES,
    TITLE_SIZE,
    depth_axis,
    draw_star,
    figure_bytes,
    line_styles,
    panel_figure,
    styled,
    value_axis,
    with_legend,
)
from .display_names import with_display_names
from .naming import (
    MEASURE_TITLES,
    common_metric,
    label,
    label_without,
    missing_phrase,
    panel_of,
    panels,
    percent,
    shown,
)
from .notes import PLAIN_PATH

_MOST_COLUMNS = 3
_LONGEST_PANEL_NAME = 80  # characters of it that go into a file's name
_SMOOTHNESS = ("row_diff", "col_diff", "dirichlet_energy", "mean_average_distance", "effective_rank")
_PART_DASHES = {"train": ":", "val": "--"}


def draw_figures(results: Results, assessment: Assessment | None) -> dict[str, Figure]:
    """Returns all of a report's figures, each by a name that is safe in a path."""
    figures: dict[str, Figure] = {}
    gaps = sum(cell.gaps for cell in results.cells)
    unfinished = f"Partial: {gaps:,} of {len(results.frame):,} trials failed or are unfinished"
    with styled():
        for title, figure in _titled_figures(with_display_names(results), assessment):
            name = re.sub(r"[^A-Za-z0-9_]+", "-", title).strip("-")
            if gaps:
                figure.suptitle(f"{figure.get_suptitle()}\n{unfinished}", fontsize=TITLE_SIZE)
            if name in figures:
                name += f"-{len(figures)}"
            figures[name] = figure
    return figures


def figure_files(results: Results, assessment: Assessment | None) -> dict[str, dict[str, bytes]]:
    """Returns the content of each figure's files, by the figure's name and the file's suffix."""
    files = {}
    figures = draw_figures(results, assessment)
    for name in list(figures):
        figure = figures.pop(name)  # so that its memory is freed before the next is rendered
        png = figure_bytes(figure, "png")
        figure.set_layout_engine("none")  # laying out is half the cost, and need not be done twice
        files[name] = {"png": png, "pdf": figure_bytes(figure, "pdf")}
        figure.clear()
    return files


def _titled_figures(results: Results, assessment: Assessment | None) -> Iterator[tuple[str, Figure]]:
    if results.is_untrained:
        from .untrained_figure import untrained_figures

        yield from untrained_figures(results)
        return
    if assessment and assessment.nodes:
        from .assessment_figure import draw_assessment

        yield "chosen model", draw_assessment(assessment)
    if assessment and assessment.importance:
        from .importance_figure import draw_importance

        yield "importance", draw_importance(assessment)
    styles = line_styles(_line_name(cell, results) for cell in results.cells)
    for panel, cells in panels(results).items():
        for kind, figure in _PanelFigures(results, styles=styles, panel=panel, cells=cells).figures():
            yield f"{panel_of(cells[0])[:_LONGEST_PANEL_NAME]} {kind}", figure
    if results.axis_columns:
        from .key_figures import key_figures

        for name, figure in key_figures(results):
            yield name[: 2 * _LONGEST_PANEL_NAME], figure


def _line_name(cell: Cell, results: Results) -> str:
    """Returns a cell's label without its depth, because one line joins all depths."""
    return label_without(["depth"], cell, results)


def _name_within_model(cell: Cell, results: Results) -> str:
    return re.sub(r"^none\b", "no norm", label_without(["depth", "model"], cell, results))


def _missing_phrases_by_rate(cells: list[Cell]) -> dict[float, str]:
    """Returns what is missing at each rate. Cells may differ in the share of nodes that came without features."""
    texts = {}
    for rate in {cell.rate for cell in cells}:
        distinct = dict.fromkeys(missing_phrase(cell) for cell in cells if cell.rate == rate)
        texts[rate] = " or ".join(distinct)
    return texts


class _Curve(NamedTuple):
    """Holds one method at one missing rate."""

    name: str
    trials: pd.DataFrame  # along depth, with the other chosen values held fixed
    first_cell: Cell  # there are several where each depth has a cell of its own


class _PanelFigures:
    """Draws the figures of one dataset and split."""

    def __init__(self, results: Results, styles: dict[str, Any], panel: str, cells: list[Cell]) -> None:
        finished = [cell for cell in cells if len(cell.chosen)]
        best_first = sorted(finished, key=lambda cell: rank(cell.chosen))
        names = list(dict.fromkeys(_line_name(cell, results) for cell in best_first))
        drawn = names[:MOST_LINES]

        self.results = results
        self.styles = {name: style for name, style in styles.items() if name in drawn}
        self.title = panel
        if len(names) > MOST_LINES:
            self.title += f", the {MOST_LINES} best of {len(names):,} by validation"
        self.cells = [cell for cell in finished if _line_name(cell, results) in drawn]
        self.cells_with_depths = [cell for cell in self.cells if cell.usual_choice.model != ENSEMBLE]
        self.missing_phrases = _missing_phrases_by_rate(self.cells)
        self.lacks_features = any(cell.rate or cell.trials.own_missing.iloc[0] for cell in self.cells)
        self.rates = sorted(self.missing_phrases)
        self.metric = common_metric(cells)
        self.main_metric = self.metric.kind.main
        self.score = f"test_{self.metric.name}"

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Yields each figure that these cells call for, with its kind."""
        if not self.cells:
            return
        if len(self.rates) > 1 and "depth" not in self.cells[0].fixed:
            yield "accuracy by missing rate", self._score_by_rate()
        tuned = [cell for cell in self.cells if cell.is_tuned]
        if tuned:
            from .budget_figure import budget_figure

            for rate in sorted({cell.rate for cell in tuned}):
                lines = {label(cell.fixed, self.results): cell for cell in tuned if cell.rate == rate}
                yield f"score by budget {percent(rate)}", budget_figure(self._title_at(rate), lines)
        has_curves = self.cells_with_depths and self.results.frame.depth.nunique() > 1
        if self.results.is_leaderboard:
            yield "accuracy by time", self._score_by_time()
        elif has_curves and not any("depth" in cell.varied for cell in tuned):
            yield "accuracy by depth", self._score_by_depth()
            if self.results.frame.row_diff.notna().any():
                for rate in self.rates:
                    yield f"smoothness {percent(rate)}", self._smoothness_by_depth(rate)
        if self.results.is_diagnosed:
            from .diagnosis_figures import diagnosis_figures

            for rate in self.rates:
                methods = {curve.name: curve.trials for curve in self._curves(self.cells_with_depths, rate)}
                for kind, figure in diagnosis_figures(self._title_at(rate), methods, self.styles, self.main_metric):
                    yield f"{kind} {percent(rate)}", figure

    def _title_at(self, rate: float) -> str:
        if self.lacks_features:
            return f"{self.title}, {self.missing_phrases[rate]}"
        return self.title

    def _curves(self, cells: list[Cell], rate: float) -> Iterator[_Curve]:
        cells_by_name: dict[str, list[Cell]] = {}
        for cell in cells:
            if cell.rate == rate:
                cells_by_name.setdefault(_line_name(cell, self.results), []).append(cell)
        for name, of_line in cells_by_name.items():
            trials = pd.concat([self._trials_along_depth(cell) for cell in of_line])
            yield _Curve(name, trials[trials.status == "ok"], of_line[0])

    def _trials_along_depth(self, cell: Cell) -> pd.DataFrame:
        """Returns the trials that have the values which their split chose, at any depth."""
        held = [*SPLITS, *(key for key in self.results.over if key != "depth")]
        chosen = cell.chosen.index
        return pd.concat(trials for trials in groups(cell.trials, held) if trials.index.isin(chosen).any())

    def _score_by_rate(self) -> Figure:
        figure, [axes] = panel_figure(self.title, 1)
        for name, style in self.styles.items():
            chosen = pd.concat([cell.chosen for cell in self.cells if _line_name(cell, self.results) == name])
            _plot_mean(axes, chosen, x="missing_rate", y=self.score, style=style, legend=name)
        axes.set(xlabel="missing rate", ylabel=f"test {self.metric.title}")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        return with_legend(figure)

    def _score_by_depth(self) -> Figure:
        """Draws a panel per missing rate, and per model where several models have several lines each."""
        models: list[Any] = list(dict.fromkeys(cell.fixed.get("model") for cell in self.cells_with_depths))
        panel_per_model = len(models) > 1 and len(self.styles) >= 2 * len(models)
        if not panel_per_model:
            models = [None]
        places = [(rate, model) for rate in self.rates for model in models]
        columns = min(len(models), _MOST_COLUMNS) if panel_per_model else _MOST_COLUMNS
        figure, all_axes = panel_figure(self.title, len(places), columns=columns)
        for axes, (rate, model) in zip(all_axes, places, strict=True):
            self._draw_depth_panel(axes, rate, model)
            if axes is not all_axes[0]:
                axes.sharey(all_axes[0])
        all_axes[0].set_ylabel(f"test {self.metric.title}")
        all_axes[0].autoscale()
        return with_legend(figure)

    def _draw_depth_panel(self, axes: Axes, rate: float, model: str | None) -> None:
        """Draws the score against depth for one model's methods, or for all if `model` is None."""
        xlabel = "depth"
        for name, trials, cell in self._curves(self.cells_with_depths, rate):
            if model is not None and model != cell.fixed.get("model"):
                continue
            style = self.styles[name]
            if model is not None:  # the title names the model, so a norm has one line in the legend and one colour
                name = _name_within_model(cell, self.results)
                style = line_styles(_name_within_model(other, self.results) for other in self.results.cells)[name]
            _plot_mean(axes, trials, x="depth", y=self.score, style=style, legend=name)
            if cell.trials.depth.nunique() > 1:
                xlabel = "depth (★ chosen by validation)"
                draw_star(axes, cell.usual_choice.depth, cell.chosen[self.score].mean(), style["color"])
        title_parts = [shown(model, self.results)] if model else []
        if self.lacks_features:
            title_parts.append(self.missing_phrases[rate])
        axes.set(xlabel=xlabel, title=", ".join(title_parts))
        depth_axis(axes)

    def _smoothness_by_depth(self, rate: float) -> Figure:
        metrics = (METRICS["loss"], self.main_metric)
        headings = {f"test_{metric.name}": f"{metric.title} (dotted: train, dashed: val)" for metric in metrics}
        headings |= {measure: MEASURE_TITLES[measure] for measure in _SMOOTHNESS}
        figure, all_axes = panel_figure(self._title_at(rate), len(headings))
        for axes, (score, heading) in zip(all_axes, headings.items(), strict=True):
            for name, trials, _ in self._curves(self.cells_with_depths, rate):
                scales = " or ".join(f"{scale:g}" for scale in sorted(trials.scale.dropna().unique()))
                legend = f"{name}, s = {scales}" if scales else name
                _plot_mean(
                    axes, trials, x="depth", y=score, style=self.styles[name] | {"linestyle": "-"}, legend=legend
                )
                if score.startswith("test"):
                    for part, dash in _PART_DASHES.items():
                        thin = self.styles[name] | {"linestyle": dash, "marker": "", "linewidth": 0.8}
                        _plot_mean(axes, trials, x="depth", y=score.replace("test", part), style=thin)
            axes.set(xlabel="depth", title=heading)
            depth_axis(axes)
            value_axis(axes)
        return with_legend(figure)

    def _score_by_time(self) -> Figure:
        figure, all_axes = panel_figure(self.title, len(self.rates))
        for axes, rate in zip(all_axes, self.rates, strict=True):
            xlabel = "seconds for all trials"
            for name, _, cell in self._curves(self.cells, rate):
                seconds = cell.trials.seconds.sum()
                scores = cell.chosen[f"test_{cell.metric.name}"]
                style = self.styles[name] | {"linestyle": "", "markersize": 4.5}
                axes.plot(seconds, scores.mean(), label=name, gid=IN_LEGEND, **style)
                axes.errorbar(seconds, scores.mean(), yerr=scores.std(), color=style["color"], linewidth=0.8)
                if cell.on_plain_path:
                    axes.annotate(PLAIN_PATH, (seconds, scores.mean()), xytext=(3, 3), textcoords="offset points")
                    xlabel = f"seconds for all trials\n({PLAIN_PATH} plain path: not comparable)"
            axes.set(xscale="log", xlabel=xlabel, title=self.missing_phrases[rate])
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
            shortest, longest = axes.get_xlim()
            if longest < 10 * shortest:  # a logarithmic axis might then have no labelled tick
                axes.set_xscale("linear")
        metric_titles = dict.fromkeys(cell.metric.title for cell in self.cells)
        all_axes[0].set_ylabel(f"test {' or '.join(metric_titles)}")
        return with_legend(figure)


def _plot_mean(axes: Axes, trials: pd.DataFrame, x: str, y: str, style: dict[str, Any], legend: str = "") -> None:
    """Plots the mean of one column against another. A line in the legend also gets a band of one standard deviation."""
    by_x = trials.groupby(x)[y]
    mean = by_x.mean()
    spread = by_x.std()
    axes.plot(mean.index, mean, label=legend, gid=IN_LEGEND if legend else None, **style)
    if legend and spread.notna().any():
        axes.fill_between(
            mean.index, mean - spread, mean + spread, color=style["color"], alpha=BAND_OPACITY, linewidth=0
        )
