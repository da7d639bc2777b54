"""Draws each measure of smoothness against the layer, for untrained networks."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from ..study.select.cells import Cell
from ..study.select.results import Results
from .canvas import BAND_OPACITY, IN_LEGEND, line_styles, panel_figure, with_legend
from .diagnosis_figures import FLOOR_MEANING, layer_axes, plot_by_layer
from .naming import MEASURE_TITLES
from .untrained import networks_by_panel


def untrained_figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Yields a named figure for each dataset and missing rate. It has the median and the range of the runs."""
    by_panel = networks_by_panel(results)
    styles = line_styles(name for cells in by_panel.values() for name in cells)
    for title, cells in by_panel.items():
        networks = {name: _layers_of(cell) for name, cell in cells.items()}
        networks = {name: layers for name, layers in networks.items() if len(layers)}
        measures = [name for name in MEASURE_TITLES if any(layers[name].any() for layers in networks.values())]
        if not measures:
            continue
        figure, panels = panel_figure(f"{title}, untrained. {FLOOR_MEANING}", len(measures))
        for axes, measure in zip(panels, measures, strict=True):
            for name, layers in networks.items():
                values = layers.groupby("layer")[measure]
                is_marked = pd.Series([measure in names for names in layers.at_floor])
                is_at_floor = is_marked.groupby(layers.layer).mean() > 0.5
                plot_by_layer(axes, values.median(), is_at_floor, styles[name] | {"label": name, "gid": IN_LEGEND})
                band = {"color": styles[name]["color"], "alpha": BAND_OPACITY, "linewidth": 0}
                axes.fill_between(is_at_floor.index, values.min(), values.max(), where=~is_at_floor, **band)
            axes.set(title=MEASURE_TITLES[measure], xlabel="layer")
            layer_axes(axes)
        yield f"untrained {title}", with_legend(figure)


def _layers_of(cell: Cell) -> pd.DataFrame:
    """Returns a row for each layer of each of the cell's runs."""
    layers = [layer for diagnosis in cell.trials.diagnosis.dropna() for layer in diagnosis.layers]
    table = pd.DataFrame([layer.values for layer in layers], columns=list(MEASURE_TITLES), dtype=float)
    return table.assign(layer=[layer.layer for layer in layers], at_floor=[layer.at_floor for layer in layers])
