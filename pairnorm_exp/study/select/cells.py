"""Groups trials into the cells of a table, and chooses the best in each. No test score has a part in the choice.

Each split chooses for itself. Two splits of a graph overlap, so one's validation nodes are the other's test nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ...plan.metrics import CLASSES, Metric, headline
from ...plan.task import SPLIT_SEED, Task
from ...plan.trial import ENSEMBLE
from .columns import comparable

# These are the columns that hold a trial's `Repeat`. They are averaged, and never chosen.
SPLITS = [SPLIT_SEED, "fold"]
REPEATS = ["seed", *SPLITS]


@dataclass(frozen=True, eq=False)
class Cell:
    """The trials of one task among whose methods validation chooses.

    A candidate is a method with all its seeds on one split.
    """

    fixed: dict[str, Any]  # the settings that all its trials share
    over: Sequence[str]  # the settings that validation chooses
    trials: pd.DataFrame
    choices: list[pd.DataFrame]  # each split's winning candidate; none at all if some split has no complete one
    short: int = 0  # the candidates that were never planned with all of their split's seeds
    winners: Sequence[str] = ()  # under `tune`, the key of the trial that has won each split for its candidate

    @cached_property
    def chosen(self) -> pd.DataFrame:
        """The trials of all the splits' choices, whose mean test score is the cell's."""
        return pd.concat(self.choices).sort_index() if self.choices else self.trials.iloc[:0]

    @cached_property
    def _splits_by_choice(self) -> list[pd.DataFrame]:
        """For each method that was chosen, one trial from every split that chose it. The most frequent comes first."""
        by_method = groups(self.chosen.drop_duplicates(SPLITS), self.over)
        return sorted(by_method, key=lambda splits: (-len(splits), *_size(splits)))

    @property
    def usual_choice(self) -> pd.Series:
        """A trial of the method that the most splits chose. Ties go to the shallower, then the smaller."""
        return self._splits_by_choice[0].iloc[0]

    @property
    def splits_with_usual_choice(self) -> int:
        return len(self._splits_by_choice[0])

    @property
    def choices_differ(self) -> bool:
        return len(self._splits_by_choice) > 1

    @cached_property
    def gaps(self) -> int:
        """The number of its trials that failed or are unfinished. A tuned candidate that diverged is neither."""
        return int((~self.trials.status.isin(["ok", "diverged"] if self.choices else ["ok"])).sum())

    @cached_property
    def candidates(self) -> int:
        """The number of methods that validation had to choose from, on the split that had the most."""
        return max(len(groups(split, self.over)) for split in groups(self.trials, SPLITS))

    @cached_property
    def varied(self) -> list[str]:
        """The settings of which validation had several values to choose from."""
        return [key for key in self.over if self.trials[key].map(comparable).nunique() > 1]

    @property
    def is_ensemble(self) -> bool:
        return self.fixed.get("model") == ENSEMBLE

    @property
    def is_tuned(self) -> bool:
        """Whether `tune` has drawn its candidates."""
        return bool(self.trials.candidate.notna().any())

    @property
    def on_plain_path(self) -> bool:
        """Whether any of its finished trials trained a network on the plain path, which is slower than a fast path."""
        return bool(self.trials.on_plain_path[self.trials.status == "ok"].any())

    @property
    def splits(self) -> set[tuple[int, ...]]:
        """The splits that its score is from."""
        return set(zip(*(self.chosen[key] for key in SPLITS), strict=True))

    @property
    def repeats(self) -> set[tuple[int, ...]]:
        """The seeds and splits that its trials were planned with."""
        return set(zip(*(self.trials[key] for key in REPEATS), strict=True))

    @property
    def rate(self) -> float:
        return self.fixed["missing_rate"]

    @cached_property
    def task(self) -> Task:
        """The task, as far as the table's columns tell it. The scores of cells with equal tasks can be compared."""
        return Task.of(self.fixed)

    @property
    def metric(self) -> Metric:
        """The metric that was selected by."""
        return self.trials.metric.iloc[0]

    @property
    def headline(self) -> Metric:
        """The metric that a table shows."""
        return headline(self.metric)

    @property
    def test_scores(self) -> pd.Series:
        """The test score of each chosen trial, in the `headline` metric."""
        return self.chosen[f"test_{self.headline.name}"]

    @property
    def has_accuracy(self) -> bool:
        """Whether each of its nodes is predicted rightly or wrongly, as in a classification."""
        return self.metric.kind is CLASSES

    @property
    def main_scores(self) -> dict[str, float]:
        """The chosen trials' mean accuracies or R², and the spread of their test scores."""
        val, test = (f"{part}_{self.metric.kind.main.name}" for part in ("val", "test"))
        return {val: self.chosen[val].mean(), test: self.chosen[test].mean(), "test_std": self.chosen[test].std()}


def groups(frame: pd.DataFrame, columns: Sequence[str]) -> list[pd.DataFrame]:
    """Groups the rows by these columns, in order of first appearance. A missing value is a value like any other."""
    values_by_column = [frame[column].tolist() for column in columns]
    rows_by_values: dict[tuple[str, ...], list[int]] = {}
    for row in range(len(frame)):
        values = tuple(comparable(column[row]) for column in values_by_column)
        rows_by_values.setdefault(values, []).append(row)
    if len(rows_by_values) == 1:
        return [frame]
    return [frame.take(rows) for rows in rows_by_values.values()]


def select(trials: pd.DataFrame, settings: Sequence[str], over: Sequence[str]) -> list[Cell]:
    """Returns a cell for each value of the settings that validation does not choose.

    Args:
        settings: the columns that tell trials apart, but for `REPEATS`.
        over: those of them that validation chooses.
    """
    fixed = [column for column in settings if column not in over]
    return [_cell(rows, fixed, over) for rows in groups(trials, fixed)]


def _cell(trials: pd.DataFrame, fixed: Sequence[str], over: Sequence[str]) -> Cell:
    splits = groups(trials, SPLITS)
    choices: list[pd.DataFrame | None] = []
    winners = []
    short = 0
    for split in splits:
        if "seeds_if_chosen" in split and split.seeds_if_chosen.any():
            winner = winner_among(split)
            winners += [] if winner is None else [winner.key]
            choices.append(None if winner is None else _with_all_its_seeds(winner, split, over))
        else:
            candidates = groups(split, over)
            short += sum(len(candidate) < split.seed.nunique() for candidate in candidates)
            choices.append(_best_with_all_seeds(candidates, seeds=split.seed.nunique()))
    made = [choice for choice in choices if choice is not None]
    shared = trials.iloc[0][fixed].to_dict()
    if "model" in over and (trials.model == ENSEMBLE).all():  # there is no other model to choose here
        shared["model"] = ENSEMBLE
    return Cell(
        fixed=shared,
        over=over,
        trials=trials,
        choices=made if len(made) == len(splits) else [],  # a mean over fewer splits could not be compared
        short=short,
        winners=winners,
    )


def _best_with_all_seeds(candidates: Sequence[pd.DataFrame], seeds: int) -> pd.DataFrame | None:
    complete = [candidate for candidate in candidates if (candidate.status == "ok").sum() >= seeds]
    return min(complete, key=rank, default=None)


def _with_all_its_seeds(winner: pd.Series, split: pd.DataFrame, over: Sequence[str]) -> pd.DataFrame | None:
    """Returns the trials of the tuned candidate whose first seed has won, or None until all have finished."""
    own = [candidate for candidate in groups(split, over) if winner.name in candidate.index]
    return _best_with_all_seeds(own, seeds=winner.seeds_if_chosen)


def winner_among(split: pd.DataFrame) -> pd.Series | None:
    """Returns the best trial among the first seeds of one split's tuned candidates. Ties go as for `rank`."""
    first_seeds = split[(split.seeds_if_chosen > 0) & (split.status == "ok")]
    return None if first_seeds.empty else _best_first(first_seeds).iloc[0]


def _best_first(trials: pd.DataFrame) -> pd.DataFrame:
    """Sorts single trials by their validation score. Those without a score come last."""
    loss = -trials.metric.iloc[0].sign * trials[trials.select_by.iloc[0]].round(12)
    return trials.assign(loss=loss).sort_values(["loss", "depth", "scale"], kind="stable")


def scores_by_budget(cell: Cell) -> pd.DataFrame:
    """Returns the first seed's `val` and `test` score that each smaller budget would have given a tuned cell.

    Its index is the budget. A score is the mean over the splits, each with its own best candidate so far.
    """
    columns = {f"val_{cell.metric.name}": "val", f"test_{cell.metric.name}": "test"}
    by_split = []
    for split in groups(cell.trials[cell.trials.seeds_if_chosen > 0], SPLITS):
        drawn = split.sort_values("candidate", kind="stable").reset_index(drop=True)
        best_first = _best_first(drawn).index
        winners = [best_first[best_first < budget][0] for budget in range(1, len(drawn) + 1)]
        by_split.append(drawn.loc[winners, list(columns)].set_axis(range(1, len(drawn) + 1)))
    return (sum(by_split[1:], by_split[0]) / len(by_split)).rename(columns=columns).dropna()


def validation_mean(candidate: pd.DataFrame) -> float:
    """Returns a candidate's mean validation score. It is rounded, so that equal counts tie in any order of summing."""
    return round(candidate[candidate.select_by.iloc[0]].mean(), 12)


def rank(candidate: pd.DataFrame) -> tuple[float, int, float]:
    """Returns a key that sorts the best mean validation score first. Ties go to the shallower, then the smaller."""
    sign = candidate.metric.iloc[0].sign
    return -sign * validation_mean(candidate), *_size(candidate)


def _size(candidate: pd.DataFrame) -> tuple[int, float]:
    """Returns a candidate's depth and scale. A missing one counts as 0, so an ensemble wins a tie with a member."""
    depth, scale = candidate.depth.iloc[0], candidate.scale.iloc[0]
    return 0 if pd.isna(depth) else depth, 0 if pd.isna(scale) else scale


def picks(cells: Sequence[Cell]) -> list[Cell]:
    """Returns the cell with the best mean validation score, for each task that has several of these cells.

    A pick is only a mark beside scores that are all shown. No score and no saved model depends on it.
    """
    return [min(rivals, key=lambda cell: rank(cell.chosen)) for rivals in _contests(cells)]


def best_by_test(cells: Sequence[Cell]) -> list[Cell]:
    """Returns the cells with the best mean test score, for each task that has several of these cells."""
    best = []
    for rivals in _contests(cells):
        scores = {cell: round(cell.headline.sign * cell.test_scores.mean(), 12) for cell in rivals}
        highest = pd.Series(scores.values()).max()
        best += [cell for cell in rivals if scores[cell] == highest]
    return best


def _contests(cells: Sequence[Cell]) -> list[list[Cell]]:
    """Returns the finished cells of each task that has several cells."""
    by_task: dict[Task, list[Cell]] = {}
    for cell in cells:
        by_task.setdefault(cell.task, []).append(cell)
    contests = [[cell for cell in rivals if cell.choices] for rivals in by_task.values() if len(rivals) > 1]
    return [finished for finished in contests if finished]


def best_trial(cells: Sequence[Cell]) -> str | None:
    """Returns the key of the trial that the first split chooses among these cells, with the first seed.

    The cells are all of one task and one run, so they have the same splits in the same order.
    """
    on_first_split = [cell.choices[0] for cell in cells if cell.choices]
    return min(on_first_split, key=rank).key.iloc[0] if on_first_split else None
