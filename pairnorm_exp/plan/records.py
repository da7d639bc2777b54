"""What the stages hand to each other, and what ends up in the store and in a run folder."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .metrics import METRICS

PARTS = ("train", "val", "test")
MEASURES = ("row_diff", "col_diff", "tpsd", "dirichlet_energy", "mean_average_distance", "row_diff_se", "col_diff_se")
SCORES = tuple(f"{part}_{name}" for name in METRICS for part in PARTS)

Scores = dict[str, float | None]  # by column; None where the score is undefined


@dataclass(frozen=True)
class Result:
    best_epoch: int
    seconds: float
    by_distance: list[tuple[int, int, int]]  # distance to features (-1: no path), test nodes, correct ones
    scores: Scores  # with the measures, if they were taken

    def columns(self) -> dict[str, Any]:
        return {"best_epoch": self.best_epoch, "seconds": self.seconds, **self.scores, "by_distance": self.by_distance}


@dataclass(frozen=True)
class Environment:
    device: str
    processor: str
    threads: int
    torch: str


@dataclass(frozen=True)
class Record:
    """How one trial ended."""

    key: str
    status: Literal["ok", "failed"]
    result: Result | None = None
    environment: Environment | None = None
    error: str | None = None

    def answers(self, measure: bool) -> bool:
        """Whether it makes training needless."""
        return self.result is not None and (not measure or MEASURES[0] in self.result.scores)


@dataclass(frozen=True)
class DataSummary:
    """The fields with defaults are absent from run folders of format 1."""

    fingerprint: str  # of features, edges, labels and splits
    nodes: int
    edges: int
    features: int
    classes: int
    without_features: int
    without_label: int
    split: str
    folds: int
    train: int  # the sizes of the first fold
    val: int
    test: int
    notes: list[str]
    source: str | None = None  # the fingerprint before any split was drawn
    guess: list[Scores] = field(default_factory=list)  # per fold: what always naming the largest class scores
