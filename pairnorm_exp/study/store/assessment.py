"""assessment.json says how the chosen model did on the test nodes, in more detail than a trial's result has."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from ...errors import DataError
from .disk import write_whole
from .encoding import checksum, with_checksum

FORMAT = 2  # format 1 has no `expected`, and its `expectations` are of the validation nodes
NAME = "assessment.json"


@dataclass(frozen=True)
class Shortlist:
    """The test nodes that are most probably of the rarer of two classes."""

    share: float  # of all test nodes
    nodes: int
    precision: float
    recall: float


@dataclass(frozen=True)
class Expectation:
    """The score of test nodes that were scored as new nodes would be, with the validation labels known."""

    evidence: str  # the kind that those nodes have, or "any"
    score: float | None
    nodes: int
    hidden: int  # so many of those nodes had more evidence, which was hidden
    weights: dict[str, float] = field(default_factory=dict)  # of the members, if this kind has a mixture of its own
    interval: tuple[float, float] | None = None  # 95 %


@dataclass(frozen=True)
class Period:
    """The test nodes of a stretch of time, scored as for an `Expectation`."""

    start: str
    end: str
    nodes: int
    score: float | None
    predicted: float  # the mean probability of the rarer of two classes, or the mean confidence, or the mean number
    observed: float  # that class's share, or the share that is predicted rightly, or the mean label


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
    expected: Expectation | None = None  # of all test nodes
    expectations: list[Expectation] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)
    importance: list[tuple[str, float]] = field(default_factory=list)  # each source, and the score lost without it
    refit_nodes: int | None = None  # the model was afterwards trained again, on so many nodes


_ASSESSMENT = TypeAdapter(Assessment)


def write_assessment(folder: Path, assessment: Assessment) -> None:
    fields = {"format": FORMAT, **_ASSESSMENT.dump_python(assessment, mode="json")}
    write_whole(folder / NAME, json.dumps(with_checksum(fields)))


def read_assessment(folder: Path) -> Assessment | None:
    """Returns None for a run that chose no single model."""
    if not (folder / NAME).exists():
        return None
    try:
        fields = json.loads((folder / NAME).read_bytes())
        if fields.pop("checksum") != checksum(fields):
            raise ValueError("its checksum is wrong")
        return _ASSESSMENT.validate_python(fields)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(f"{folder / NAME} is damaged. Delete it, or run the sweep's command again.") from error
