"""The figures of accuracy against depth, from the trials of Tables 1 to 3. scripts/rebuild-docs runs this file."""

from published import ROOT, cells_of

from pairnorm_exp.report.canvas import canvas, depth_axis, line_styles, saved, styled, with_legend

_TABLES = {"SGC": "table1", "GCN": "table2", "GAT": "table3"}
_STYLES = line_styles(["none", "pairnorm_si", "pairnorm"])


def _panel(axes, model, rate):
    only = {"dataset": "cora", "missing_rate": rate, "depth": "2,4,6,10,15,20,30"}
    for cell in cells_of(_TABLES[model], ["norm"], only | ({} if model == "SGC" else {"model.residual": "0"})):
        norm, best = cell.fixed["norm"], cell.chosen
        by_depth = cell.trials[cell.trials.scale.fillna(0) == best.scale.fillna(0).iloc[0]].groupby("depth").test_acc
        mean, spread, colour = by_depth.mean(), by_depth.std(), _STYLES[norm]["color"]
        axes.plot(mean.index, mean, label=f"norm={norm}", gid="named", **_STYLES[norm])
        axes.fill_between(mean.index, mean - spread, mean + spread, color=colour, alpha=0.18, linewidth=0)
        axes.scatter(best.depth.iloc[0], best.test_acc.mean(), 70, colour, marker="*", edgecolors="white", zorder=3)
    axes.set(title=model, xlabel="depth (★ chosen by validation)", ylim=(0, 0.87))
    depth_axis(axes)


def draw(name, title, rate, models):
    with styled():
        figure, panels = canvas(title, len(models))
        for axes, model in zip(panels, models, strict=True):
            _panel(axes, model, rate)
        panels[0].set_ylabel("test accuracy")
        (ROOT / "docs" / "figures" / f"{name}.png").write_bytes(saved(with_legend(figure), "png", 200))


if __name__ == "__main__":
    draw("deep", "Cora, nothing missing", "0", ["GCN", "GAT"])
    draw("missing", "Cora, 100 % missing", "1", ["SGC", "GCN", "GAT"])
