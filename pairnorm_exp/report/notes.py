"""What a reader of a table has to know."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ..plan.metrics import METRICS
from ..select.cells import Cell, rank
from ..select.comparisons import Difference, at_top_of_grid, no_better_than_guessing, without_effect
from ..select.distances import share_cut_off
from ..select.results import Results
from .naming import label, missing_text, value_text

GAP = "gap"


def caveats(results: Results, cells: list[Cell]) -> Iterator[str]:
    def where(cell: Cell) -> str:
        return label(cell.fixed, results) + f" at {missing_text(cell)}" * (results.frame.missing_rate.nunique() > 1)

    finished = [cell for cell in cells if len(cell.chosen)]
    # An ensemble's members are allowed to be weak.
    judged = sorted(finished, key=lambda cell: rank(cell.chosen))[:1] if results.has_ensembles else finished
    for cell in finished:
        tuned = [key for key in results.tuned if key not in results.grids or cell.trials[key].nunique() > 1]
        if values := cell.chosen[tuned].iloc[0].dropna().to_dict():
            yield f"Chosen for {where(cell)}: " + ", ".join(f"{k}={value_text(v)}" for k, v in values.items())
    if gaps := sum(cell.gaps for cell in cells):
        yield " ".join([f"Partial: {gaps} trials failed or are unfinished.", *gap_marks(cells)])
        if results.damaged:
            yield f"Warning: {results.damaged} damaged lines in trials/ were left out. Run the sweep's command again."
    if short := [where(cell) for cell in cells if cell.short]:
        yield (
            "Warning: candidates that were not run with all of their row's seeds and splits do not compete, in "
            f"{', '.join(short)}. Give the joined runs the same seeds."
        )
    if len({frozenset(cell.splits) for cell in finished}) > 1:
        yield "Warning: these rows were scored on different splits. Give their runs the same dataset.split_seed."
    if len(budgets := {len(manifest.jobs) for manifest in results.manifests if manifest.searched}) > 1:
        yield f"Warning: the joined searches had different budgets: {' and '.join(map(str, sorted(budgets)))} jobs."
    for key in ["norm", "adjacency", *results.extra]:
        # Most methods differ in other columns too, so a tie of two says nothing about the rest.
        if key in results.swept and key != "method" and without_effect(finished, key):
            yield f"Warning: {key} changed nothing here: all its values gave the same results."
    for key, name in (("depth", "depth"), ("scale", "norm.scale")):
        if name not in results.searched and (edges := [where(cell) for cell in judged if key in at_top_of_grid(cell)]):
            yield f"Warning: the chosen {key} is at the top of its grid for {', '.join(edges)}. Try larger ones."
    if guesses := [where(cell) for cell in judged if no_better_than_guessing(cell)]:
        yield f"Warning: no better on the test nodes than always naming the largest class: {', '.join(guesses)}."
    for score in results.scores:
        part, _, name = score.partition("_")
        if name in METRICS and any(cell.chosen[score].isna().any() for cell in finished):
            yield f"Warning: {score} is undefined, and left empty, where the {part} nodes are all of one class."
    trials = pd.concat([cell.trials for cell in cells])
    if (trials.row_diff.notna() & trials.effective_rank.isna()).any() and "effective_rank" in results.scores:
        yield "effective_rank is empty for trials that were stored without it. store=null trains them again."
    diagnosed = trials[trials.diagnosis.notna()]
    obstacles = zip(diagnosed.model, (one.obstacle for one in diagnosed.diagnosis), strict=True)
    for model, obstacle in dict.fromkeys(pair for pair in obstacles if pair[1]):
        yield f"Warning: the diagnosis of model={model} is incomplete or absent: {obstacle}."
    with_features = [cell for cell in finished if cell.trials.own_missing.iloc[0] < 1]
    shares = {missing_text(cell): share_cut_off(cell) for cell in sorted(with_features, key=lambda cell: cell.rate)}
    if cut_off := [f"{share:.1%} at {missing}" for missing, share in shares.items() if share]:
        yield f"Test nodes with no path to any features, which no depth helps: {', '.join(cut_off)}."


def gap_marks(cells: Sequence[Cell]) -> Iterator[str]:
    if any(cell.gaps and len(cell.chosen) for cell in cells):
        yield "† marks a choice among the finished trials."
    if any(cell.chosen.empty for cell in cells):
        yield f"'{GAP}': no candidate has all its runs."


def coverage(differences: Sequence[Difference]) -> Iterator[str]:
    """What the intervals are over."""
    for pairs, over_splits in sorted({(one.pairs, one.over_splits) for one in differences if one.pairs > 1}):
        if over_splits:
            yield f"Intervals over {pairs} splits, each averaged over its seeds, cover other splits of this graph."
        else:
            yield f"Intervals over {pairs} seeds cover other seeds on this one split, not other splits."
