"""What the stages hand to each other, and what ends up in the store and in a run folder."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .config import Config
from .metrics import METRICS, TargetKind, kind_with

PARTS = ("train", "val", "test")
MEASURES = (
    "row_diff",
    "col_diff",
    "tpsd",
    "dirichlet_energy",
    "mean_average_distance",
    "row_diff_se",
    "col_diff_se",
    "effective_rank",  # the first release's records lack it
)
LAYER_MEASURES = (*MEASURES, "numerical_rank", "unscaled_energy")
_SLOW_MEASURES = ("row_diff", "col_diff", "row_diff_se", "col_diff_se", "effective_rank")
SCORES = tuple(f"{part}_{name}" for name in METRICS for part in PARTS)
OPTIONAL_FACTS = ("epochs", "parameters", "diverged_at")

Scores = dict[str, float | None]  # by column; None where the score is undefined


@dataclass(frozen=True)
class Result:
    """The numbers of one finished trial."""

    best_epoch: int
    seconds: float
    by_distance: list[tuple[int, int, int]]  # distance to features (-1: no path), test nodes, right classes
    scores: Scores  # with the measures, if they were taken
    # These are the `OPTIONAL_FACTS`. A method may have none, and the records of earlier releases lack them.
    epochs: int | None = None  # how many were trained
    parameters: int | None = None
    diverged_at: int | None = None  # the epoch

    def columns(self) -> dict[str, Any]:
        """Returns all that it knows as one flat dict."""
        facts = {name: getattr(self, name) for name in OPTIONAL_FACTS if getattr(self, name) is not None}
        always = {"best_epoch": self.best_epoch, "seconds": self.seconds, "by_distance": self.by_distance}
        return always | self.scores | facts


@dataclass(frozen=True)
class Environment:
    """Where a trial ran, as far as that affects its rounding."""

    device: str
    processor: str
    threads: int
    torch: str
    libraries: dict[str, str] = field(default_factory=dict, repr=False)  # the others' versions; earlier records lack it

    @property
    def versions(self) -> dict[str, str]:
        """The version of each library that it knows of."""
        return {"torch": self.torch} | self.libraries


@dataclass(frozen=True)
class LayerRecord:
    """One layer of a model, before training or at the best epoch."""

    stage: Literal["start", "best"]
    layer: int  # from 1
    values: Scores  # grad_norm and the `LAYER_MEASURES`
    at_floor: list[str] | None = None  # the measures that are only rounding; the first release did not tell


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose=true` adds to a trial."""

    history: list[list[float]]  # the values of `TargetKind.curve_names` for each epoch
    layers: list[LayerRecord]
    obstacle: str | None = None  # why some of it is absent

    @property
    def marks_floors(self) -> bool:
        return all(layer.at_floor is not None for layer in self.layers)

    def without_slow_measures(self) -> "Diagnosis":
        """Returns it with only the measures that an untrained network gets by default."""
        layers = []
        for layer in self.layers:
            values = {name: value for name, value in layer.values.items() if name not in _SLOW_MEASURES}
            at_floor = [name for name in layer.at_floor or [] if name in values]
            layers.append(replace(layer, values=values, at_floor=at_floor))
        return replace(self, layers=layers)


@dataclass(frozen=True)
class Record:
    """How one trial ended."""

    key: str
    status: Literal["ok", "failed"]
    result: Result | None = None
    environment: Environment | None = None
    error: str | None = None
    diagnosis: Diagnosis | None = None

    @property
    def has_diverged(self) -> bool:
        """Whether it failed because its numbers grew without bound. `error` starts with the exception's class."""
        return (self.error or "").startswith(("NotFinite:", "Overflow:"))

    def answers(self, config: Config) -> bool:
        """Says whether this record has all that the config asks for, so that the trial need not be trained."""
        if self.result is None or not self.has_metrics_of(config):
            return False
        if config.diagnose and not (self.diagnosis and self.diagnosis.marks_floors):
            return False
        return not config.measure or MEASURES[0] in self.result.scores

    def has_metrics_of(self, config: Config) -> bool:
        """Says whether it has the built-in metrics that the config names. Earlier releases stored fewer."""
        wanted = [name for name in config.dataset.metrics if name in METRICS]
        return self.result is not None and all(f"val_{name}" in self.result.scores for name in wanted)

    def completed_by(self, earlier: "Record | None") -> "Record":
        """Adds the measures and the diagnosis that only an earlier training took, if that had the same outcome."""
        if not (self.result and earlier and earlier.result):
            return self
        if any(earlier.result.scores.get(name) != self.result.scores.get(name) for name in ("val_acc", "val_loss")):
            return self
        result = replace(self.result, scores=earlier.result.scores | self.result.scores)
        return replace(self, result=result, diagnosis=self.diagnosis or earlier.diagnosis)

    def for_run(self, config: Config) -> "Record":
        """Returns the record as a run folder is to hold it: with no more of a diagnosis than the config asks for."""
        if not (config.diagnose and self.diagnosis):
            return replace(self, diagnosis=None)
        if config.train.epochs == 0 and not config.measure:
            return replace(self, diagnosis=self.diagnosis.without_slow_measures())
        return self


@dataclass(frozen=True)
class DataSummary:
    """A dataset with its splits, in numbers. Run folders of format 1 lack the fields that have defaults."""

    fingerprint: str  # of features, edges, labels and splits
    nodes: int
    edges: int
    features: int
    classes: int  # 0 for a regression
    without_features: int
    without_label: int
    split: str
    folds: int
    train: int  # the sizes of the first fold
    val: int
    test: int
    notes: list[str]
    source: str | None = None  # the fingerprint before any split was drawn
    guess: list[Scores] = field(default_factory=list)  # per fold: what saying the same of all nodes scores

    @property
    def kind(self) -> TargetKind:
        return kind_with(self.classes)

    @property
    def uses_fractions(self) -> bool:
        """Whether `dataset.fractions` had a part in the split. A note says so where it only drew validation nodes."""
        is_cut = self.split in ("random", "stratified", "time")
        return is_cut or any("dataset.fractions" in note for note in self.notes)
