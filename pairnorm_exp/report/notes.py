"""Writes the notes below a table, which say what its reader has to know."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ..plan.metrics import METRICS
from ..select.cells import Cell, rank
from ..select.comparisons import Difference, at_top_of_grid, no_better_than_guessing, without_effect
from ..select.distances import share_cut_off
from ..select.results import Results
from .naming import label, missing_text, value_text

GAP = "gap"  # stands for the score of a cell in which no candidate is complete


def caveats(results: Results, cells: list[Cell]) -> Iterator[str]:
    """Yields the notes and warnings for the cells of one panel."""
    finished = [cell for cell in cells if len(cell.chosen)]
    yield from _chosen_values(results, finished)
    yield from _incomplete_trials(results, cells)
    yield from _unfair_joins(results, finished)
    yield from _settings_without_effect(results, finished)
    yield from _doubtful_choices(results, finished)
    yield from _undefined_scores(results, finished)
    yield from _absent_measures(results, cells)
    yield from _nodes_cut_off(finished)


def _cell_name(cell: Cell, results: Results) -> str:
    name = label(cell.fixed, results)
    if results.frame.missing_rate.nunique() > 1:
        name += f" at {missing_text(cell)}"
    return name


def _cell_names(cells: list[Cell], results: Results) -> str:
    return ", ".join(_cell_name(cell, results) for cell in cells)


def _chosen_values(results: Results, finished: list[Cell]) -> Iterator[str]:
    for cell in finished:
        tuned = [key for key in results.tuned if key not in results.grids or cell.trials[key].nunique() > 1]
        values = cell.chosen[tuned].iloc[0].dropna().to_dict()
        if values:
            settings = ", ".join(f"{key}={value_text(value)}" for key, value in values.items())
            yield f"Chosen for {_cell_name(cell, results)}: {settings}"


def _incomplete_trials(results: Results, cells: list[Cell]) -> Iterator[str]:
    gaps = sum(cell.gaps for cell in cells)
    if gaps:
        yield " ".join([f"Partial: {gaps} trials failed or are unfinished.", *gap_notes(cells)])
        if results.damaged:
            yield f"Warning: {results.damaged} damaged lines in trials/ were left out. Run the sweep's command again."
    short = [cell for cell in cells if cell.short]
    if short:
        yield (
            "Warning: candidates that were not run with all of their row's seeds and splits do not compete, in "
            f"{_cell_names(short, results)}. Give the joined runs the same seeds."
        )


def _unfair_joins(results: Results, finished: list[Cell]) -> Iterator[str]:
    if len({frozenset(cell.splits) for cell in finished}) > 1:
        yield "Warning: these rows were scored on different splits. Give their runs the same dataset.split_seed."
    budgets = sorted({len(manifest.jobs) for manifest in results.manifests if manifest.searched})
    if len(budgets) > 1:
        yield f"Warning: the joined searches had different budgets: {' and '.join(map(str, budgets))} jobs."


def _settings_without_effect(results: Results, finished: list[Cell]) -> Iterator[str]:
    for key in ["norm", "adjacency", *results.extra]:
        # Most methods differ in other columns too, so a tie of two says nothing about the rest.
        if key in results.swept and key != "method" and without_effect(finished, key):
            yield f"Warning: {key} changed nothing here: all its values gave the same results."


def _doubtful_choices(results: Results, finished: list[Cell]) -> Iterator[str]:
    judged = finished
    if results.has_ensembles:  # an ensemble's members are allowed to be weak, so only the best is judged
        judged = sorted(finished, key=lambda cell: rank(cell.chosen))[:1]
    for column, config_key in (("depth", "depth"), ("scale", "norm.scale")):
        if config_key in results.searched:
            continue
        at_top = [cell for cell in judged if column in at_top_of_grid(cell)]
        if at_top:
            names = _cell_names(at_top, results)
            yield f"Warning: the chosen {column} is at the top of its grid for {names}. Try larger ones."
    guessing = [cell for cell in judged if no_better_than_guessing(cell)]
    if guessing:
        names = _cell_names(guessing, results)
        yield f"Warning: no better on the test nodes than always naming the largest class: {names}."


def _undefined_scores(results: Results, finished: list[Cell]) -> Iterator[str]:
    for score in results.scores:
        part, _, metric_name = score.partition("_")
        if metric_name in METRICS and any(cell.chosen[score].isna().any() for cell in finished):
            yield f"Warning: {score} is undefined, and left empty, where the {part} nodes are all of one class."


def _absent_measures(results: Results, cells: list[Cell]) -> Iterator[str]:
    trials = pd.concat([cell.trials for cell in cells])
    measured_without_rank = trials.row_diff.notna() & trials.effective_rank.isna()
    if measured_without_rank.any() and "effective_rank" in results.scores:
        yield "effective_rank is empty for trials that were stored without it. store=null trains them again."

    diagnosed = trials[trials.diagnosis.notna()]
    obstacles = []
    for model, diagnosis in zip(diagnosed.model, diagnosed.diagnosis, strict=True):
        if diagnosis.obstacle:
            obstacles.append((model, diagnosis.obstacle))
    for model, obstacle in dict.fromkeys(obstacles):
        yield f"Warning: the diagnosis of model={model} is incomplete or absent: {obstacle}."


def _nodes_cut_off(finished: list[Cell]) -> Iterator[str]:
    with_features = [cell for cell in finished if cell.trials.own_missing.iloc[0] < 1]
    with_features.sort(key=lambda cell: cell.rate)
    shares = {missing_text(cell): share_cut_off(cell) for cell in with_features}
    cut_off = [f"{share:.1%} at {missing}" for missing, share in shares.items() if share]
    if cut_off:
        yield f"Test nodes with no path to any features, which no depth helps: {', '.join(cut_off)}."


def gap_notes(cells: Sequence[Cell]) -> Iterator[str]:
    """Yields the meaning of each mark that these cells have for unfinished trials."""
    if any(cell.gaps and len(cell.chosen) for cell in cells):
        yield "† marks a choice among the finished trials."
    if any(cell.chosen.empty for cell in cells):
        yield f"'{GAP}': no candidate has all its runs."


def interval_notes(differences: Sequence[Difference]) -> Iterator[str]:
    """Yields sentences that say whether the intervals of these differences cover other seeds or other splits."""
    kinds = {(difference.pairs, difference.over_splits) for difference in differences if difference.pairs > 1}
    for pairs, over_splits in sorted(kinds):
        if over_splits:
            yield f"Intervals over {pairs} splits, each averaged over its seeds, cover other splits of this graph."
        else:
            yield f"Intervals over {pairs} seeds cover other seeds on this one split, not other splits."
