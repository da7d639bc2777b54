"""What the stages hand to each other, and what ends up in the store and in a run folder."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .config import Config
from .metrics import METRICS, main_metric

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
SCORES = tuple(f"{part}_{name}" for name in METRICS for part in PARTS)
OPTIONAL_FACTS = ("epochs", "parameters", "diverged_at")

Scores = dict[str, float | None]  # by column; None where the score is undefined


def curve_names(is_regression: bool) -> list[str]:
    """Returns the names of the values that a history has for each epoch."""
    return ["train_loss", "val_loss", f"val_{main_metric(is_regression).name}"]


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
    values: Scores  # grad_norm and the measures


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose=true` adds to a trial."""

    history: list[list[float]]  # the values of `curve_names` for each epoch
    layers: list[LayerRecord]
    obstacle: str | None = None  # why some of it is absent


@dataclass(frozen=True)
class Record:
    """How one trial ended."""

    key: str
    status: Literal["ok", "failed"]
    result: Result | None = None
    environment: Environment | None = None
    error: str | None = None
    diagnosis: Diagnosis | None = None

    def answers(self, config: Config) -> bool:
        """Says whether this record has all that the config asks for, so that the trial need not be trained."""
        if self.result is None or not self.has_metrics_of(config) or (config.diagnose and self.diagnosis is None):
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
        """Returns the record as a run folder is to hold it: with a diagnosis only if the config asks for one."""
        return self if config.diagnose else replace(self, diagnosis=None)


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
    def is_regression(self) -> bool:
        return self.classes == 0

    @property
    def uses_fractions(self) -> bool:
        """Whether `dataset.fractions` had a part in the split. A note says so where it only drew validation nodes."""
        is_cut = self.split in ("random", "stratified", "time")
        return is_cut or any("dataset.fractions" in note for note in self.notes)


@dataclass(frozen=True)
class Feature:
    """A column of a node table that a model reads."""

    name: str
    categories: list[str] | None = None  # one-hot encoded in this order; None for numbers
    length: int | None = None  # of the vector in each cell
    date: bool = False
    # How the cells were written, for a later table that does not show it.
    day_first: bool | None = None
    decimal: str | None = None
    unit: str | None = None
    declared: bool = False  # dataset.numeric or dataset.dates names it
    # Saved models of format 1 lack these two.
    is_flag: bool | None = None  # it held no numbers but 0 and 1
    empty_share: float | None = None  # of the rows that the model was trained on
    text: bool = False  # dataset.text names it, and `length` counts the principal components of its TF-IDF
    offsets: list[float] | None = None  # subtracted from its numbers before they are rounded; see `tables.offsets`

    @property
    def width(self) -> int:
        """The number of features that the column becomes."""
        if self.categories:
            return len(self.categories)
        return self.length or 1


@dataclass(frozen=True)
class EdgeKind:
    """The edges that make one relation or, if they are directed, two."""

    name: str
    table: int  # the place of their table in dataset.edges
    value: str | None = None  # in the type column; None for all of the table's edges that are of no other kind


@dataclass(frozen=True)
class Layout:
    """How a user's tables were read, so that later ones can be read alike."""

    options: dict[str, Any]  # the arguments of `read_files`, less the paths
    features: list[Feature]
    weighted: bool  # whether any edge table had weights
    columns: dict[str, list[str]] = field(default_factory=dict)  # all their names, by what they were read as
    label_type: str | None = None  # as `tables.stored_types` names it; None for text
    labels_from_text_file: bool = False  # such a file cannot say which type its labels have
    # Saved models of formats 1 and 2 lack the fields below.
    edge_tables: int = 1
    edge_files: list[str] = field(default_factory=list)  # their names, if there are several
    unweighted_tables: list[int] = field(default_factory=list)  # the places of those that had no weights
    edge_kinds: list[EdgeKind] = field(default_factory=list)  # none for one plain edge table
    time: Feature | None = None  # how the time column was written
    label_decimal: str | None = None  # the decimal mark of labels that are numbers
    suggestions: list[str] = field(default_factory=list)  # for a dry run to show
    # Saved models of formats 1 to 4 lack the fields below.
    label_offset: float = 0.0  # subtracted from labels that are numbers, and added to the predictions
    edge_time: Feature | None = None  # how the edges' times were written, if they had any

    @property
    def offsets(self) -> list[float]:
        """The offset of each column of the feature matrix."""
        return [offset for feature in self.features for offset in feature.offsets or [0.0] * feature.width]


@dataclass(frozen=True)
class Margins:
    """How far a 90 % interval reaches below and above some predicted numbers. Between those it is interpolated."""

    predicted: list[float]  # in rising order
    below: list[float]
    above: list[float]


@dataclass(frozen=True)
class Interval:
    """The margins of a regression's predictions. Nodes without any feature usually need wider ones."""

    with_features: Margins
    without_features: Margins


@dataclass(frozen=True)
class Shortlist:
    """The test nodes that are most probably of the rarer of two classes."""

    share: float  # of all test nodes
    nodes: int
    precision: float
    recall: float


@dataclass(frozen=True)
class Expectation:
    """The validation score of the nodes that have one kind of evidence."""

    evidence: str
    score: float | None
    nodes: int
    hidden: int  # so many of those nodes had more evidence, which was hidden
    weights: dict[str, float]  # of the members, if one of the four kinds of evidence has a mixture of its own


@dataclass(frozen=True)
class Assessment:
    """The one model that validation chose, on the test nodes of its split."""

    name: str
    metric: str
    nodes: int
    score: float | None
    interval: tuple[float, float] | None  # 95 %, from resampling the test nodes
    beside: dict[str, float | None]  # the same score of simpler models, by description
    by_features: dict[str, tuple[int, float | None]]  # test nodes with and without features: how many, and the score
    classes: list[str]
    confusion: list[tuple[int, int, int]]  # true class, predicted class, nodes
    reliability: list[tuple[float, float, int]]  # mean probability or number, observed share or mean, nodes
    positive: int | None  # with two classes the rarer, which the probabilities and the precision are of
    precision_recall: list[tuple[float, float]]
    weights: dict[str, float] = field(default_factory=dict)  # of an ensemble's members
    cautions: list[str] = field(default_factory=list)
    coverage: float | None = None  # of a regression: the share of labels that lie between `low` and `high`
    shortlists: list[Shortlist] = field(default_factory=list)
    score_in_table: float | None = None  # the trial's own, before any kind of evidence got a model of its own
    expectations: list[Expectation] = field(default_factory=list)
    importance: list[tuple[str, float]] = field(default_factory=list)  # each source, and the score lost without it
    refit_nodes: int | None = None  # the model was afterwards trained again, on so many nodes
