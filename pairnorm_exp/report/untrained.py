"""Makes the table of how fast each measure of smoothness shrinks in untrained networks."""

from collections.abc import Iterator

import pandas as pd

from ..study.select.cells import Cell
from ..study.select.decay import decay_factors
from ..study.select.results import Results
from .naming import label, missing_phrase, panel_title
from .notes import absent_measure_notes
from .tables import Entry, Table

_MEANING = (
    "Each layer multiplies the measure by this factor, so near 1 it keeps its size. The fit leaves out the first "
    "layers and the values that are only rounding, and is empty if too few remain."
)


def networks_by_panel(results: Results) -> dict[str, dict[str, Cell]]:
    """Returns, for each dataset and missing rate, a named cell for each network. Validation chooses nothing."""
    results = results.without_choosing(results.over)
    by_panel: dict[str, dict[str, Cell]] = {}
    for cell in results.cells:
        title = panel_title(cell, results) + (f", {missing_phrase(cell)}" if cell.rate else "")
        by_panel.setdefault(title, {})[label(cell.fixed, results)] = cell
    return by_panel


def decay_tables(results: Results) -> Iterator[Table]:
    """Yields a table for each panel, with a row for each network and a column for each measure."""
    for panel, cells in networks_by_panel(results).items():
        factors = {name: _factors_of(cell) for name, cell in cells.items()}
        measures = list(dict.fromkeys(measure for runs in factors.values() for measure in runs))
        rows = []
        for name, runs in factors.items():
            texts = [_mean_text(values.dropna(), results) for _, values in runs.reindex(columns=measures).items()]
            rows.append([Entry(text) for text in (name, *texts)])
        most_runs = max(map(len, factors.values()))
        spread = f"Mean ± standard deviation over {most_runs} runs." if most_runs > 1 else "One seed."
        caption = f"{_MEANING} {spread}"
        yield Table(
            title=f"Decay per layer of an untrained network: {panel}",
            header=["method", *measures],
            rows=rows,
            notes=[caption, *absent_measure_notes(results, list(cells.values()))],
            caption=caption,
        )


def _factors_of(cell: Cell) -> pd.DataFrame:
    """Returns a row for each of the cell's runs, and a column for each measure."""
    return pd.DataFrame(map(decay_factors, cell.trials.diagnosis.dropna()))


def _mean_text(factors: pd.Series, results: Results) -> str:
    if factors.empty:
        return ""
    decimals = 3 if results.report.decimals is None else results.report.decimals
    spread = f"±{factors.std():.{decimals}f}" if len(factors) > 1 else ""
    return f"{factors.mean():.{decimals}f}{spread}"
