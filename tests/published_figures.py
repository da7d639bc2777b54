"""Draws accuracy against depth from the trials of Tables 1 to 3. scripts/rebuild-docs runs this file."""

from published import ROOT, cells_of

from pairnorm_exp.report.canvas import (
    BAND_OPACITY,
    IN_LEGEND,
    depth_axis,
    draw_star,
    figure_bytes,
    line_styles,
    panel_figure,
    styled,
    with_legend,
)

_TABLES = {"SGC": "table1", "GCN": "table2", "GAT": "table3"}
_STYLES = line_styles(["none", "pairnorm_si", "pairnorm"])


def _draw_panel(axes, model, rate):
    """Draws one model on Cora: a line for each norm, at the scale that validation chose."""
    only = {"dataset": "cora", "missing_rate": rate, "depth": "2,4,6,10,15,20,30"}
    if model != "SGC":
        only["model.residual"] = "0"
    for cell in cells_of(_TABLES[model], ["norm"], only):
        norm = cell.fixed["norm"]
        colour = _STYLES[norm]["color"]
        chosen = cell.chosen
        has_chosen_scale = cell.trials.scale.fillna(0) == chosen.scale.fillna(0).iloc[0]
        by_depth = cell.trials[has_chosen_scale].groupby("depth").test_acc
        mean = by_depth.mean()
        spread = by_depth.std()
        axes.plot(mean.index, mean, label=f"norm={norm}", gid=IN_LEGEND, **_STYLES[norm])
        axes.fill_between(mean.index, mean - spread, mean + spread, color=colour, alpha=BAND_OPACITY, linewidth=0)
        draw_star(axes, chosen.depth.iloc[0], chosen.test_acc.mean(), colour)
    axes.set(title=model, xlabel="depth (★ chosen by validation)", ylim=(0, 0.87))
    depth_axis(axes)


def write_figure(name, title, rate, models):
    """Writes docs/figures/NAME.png, with a panel for each model."""
    with styled():
        figure, panels = panel_figure(title, len(models))
        for axes, model in zip(panels, models, strict=True):
            _draw_panel(axes, model, rate)
        panels[0].set_ylabel("test accuracy")
        png = figure_bytes(with_legend(figure), "png", dpi=200)
    (ROOT / "docs" / "figures" / f"{name}.png").write_bytes(png)


if __name__ == "__main__":
    write_figure("deep", title="Cora, nothing missing", rate="0", models=["GCN", "GAT"])
    write_figure("missing", title="Cora, 100 % missing", rate="1", models=["SGC", "GCN", "GAT"])
