"""run.json records a folder's sweep, so that a report or a rerun needs nothing else."""

import json
import platform
import time
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import psutil
from pydantic import Field, TypeAdapter

from ...errors import DataError
from ...plan import GROUPS, key_of, within
from ...plan.config import ReportConfig
from ...plan.job import Job
from ...plan.metrics import Metric
from ...plan.moved import with_present_names
from ...plan.records import DataSummary
from ...plan.task import SPLIT_SEED, may_be_chosen
from ...plan.trial import ENSEMBLE, NO_NORM, Ensemble, Trial
from .disk import check_names, write_whole

# Format 3 adds what `tune` needs. An earlier release would take the missing seeds of its losers for gaps.
FORMAT = 3
_PACKAGES = (
    "pairnorm-exp",
    "torch",
    "torch_geometric",
    "numba",
    "numpy",
    "scipy",
    "pandas",
    "lightgbm",
    "scikit-learn",
    "hydra-core",
    "omegaconf",
)
_REQUIRED_SETTINGS = {
    *GROUPS,
    SPLIT_SEED,
    "dataset.metrics",
    "missing_rate",
    "adjacency",
    "select_by",
    "measure",
    "predict",
}
_METHOD_SECTIONS = ("model", "norm", "impute", "train", "adjacency", "method", "dataset.feature_norm")


@dataclass(frozen=True, kw_only=True)
class ListedTrial:
    """A trial's key, and the settings that differ among the trials of one job. An ensemble has no scale or depth."""

    key: str
    scale: float | None = None
    depth: int | None = None
    seed: int
    fold: int
    on_plain_path: bool = False  # whether it is a network that no fast path takes, so that its time is not comparable
    seeds_if_chosen: int = 0  # for the first seed of a tuned candidate, how many seeds it has if it wins

    @classmethod
    def of(cls, trial: Trial, on_plain_path: bool) -> "ListedTrial":
        method, repeat = trial.method, trial.repeat
        return cls(
            key=trial.key,
            scale=method.scale,
            depth=method.depth,
            seed=repeat.seed,
            fold=repeat.fold,
            on_plain_path=on_plain_path,
        )


@dataclass(frozen=True)
class PlannedJob:
    """A job with one split seed and one point of its grid, or the ensembles of one task."""

    overrides: list[str]
    config: dict[str, Any]
    settings: dict[str, Any]  # by dotted key
    data: DataSummary
    trials: list[ListedTrial]
    own_metrics: list[Metric] = field(default_factory=list)  # the user's, so that a report need not import them
    chosen: list[str] = field(default_factory=list)  # the overrides that a grid or `tune` has given it
    candidate: int | None = None  # its number among the candidates of `tune`

    def __post_init__(self) -> None:
        if not self.trials or not self.settings.keys() >= _REQUIRED_SETTINGS:
            raise ValueError("a job lacks its trials or settings")
        has_rate = type(self.settings["missing_rate"]) in (int, float)
        has_metric = str(self.settings["select_by"]).removeprefix("val_") in self.metrics
        has_depths = self.is_ensemble or all(trial.depth is not None for trial in self.trials)
        if not (has_rate and has_metric and has_depths):
            raise ValueError("a job has impossible settings")

    @property
    def is_ensemble(self) -> bool:
        return self.settings["model"] == ENSEMBLE

    @property
    def metrics(self) -> dict[str, Metric]:
        """All the metrics that its trials are scored with, by name."""
        return self.data.kind.metrics | {metric.name: metric for metric in self.own_metrics}

    @property
    def metric(self) -> Metric:
        """The metric that it selects by."""
        return self.metrics[self.settings["select_by"].removeprefix("val_")]

    @classmethod
    def of(cls, job: Job, data: DataSummary, trials: Sequence[Trial], plain_depths: Container[int]) -> "PlannedJob":
        """Describes a job. The settings leave out those of a norm that the model ignores, and add which code ran.

        Args:
            plain_depths: the depths at which its model is a network on the plain path.
        """
        first = trials[0]
        settings = dict(job.settings)
        if first.method.norm == NO_NORM:
            settings = {key: value for key, value in settings.items() if not key.startswith("norm.")}
        settings["norm"] = first.method.norm.name
        settings["numerics"] = first.numerics
        settings["plug_in.source"] = "".join(component.source[:8] for component in first.components)
        planned = [ListedTrial.of(trial, trial.method.depth in plain_depths) for trial in trials]
        return cls(
            overrides=job.overrides,
            config=job.resolved,
            settings=settings,
            data=data,
            trials=planned,
            own_metrics=job.config.own_metrics,
            chosen=list(job.chosen),
            candidate=job.candidate,
        )

    @classmethod
    def of_ensembles(
        cls, ensembles: Sequence[Ensemble], member_names: list[str], job: Job, data: DataSummary
    ) -> "PlannedJob":
        """Describes one task's ensembles, one for each repeat, by the task's settings and the members' names.

        Args:
            job: that of any member.
        """
        first = ensembles[0]
        of_members = [*_METHOD_SECTIONS, *filter(may_be_chosen, job.swept), *map(key_of, job.chosen)]
        settings = {key: value for key, value in job.settings.items() if not within(key, of_members)}
        settings |= {
            "numerics": first.numerics,
            "plug_in.source": "".join(one.source[:8] for one in (first.task.missing_pattern, *first.task.metrics)),
            "method": first.name,
            "model": ENSEMBLE,
            "model.members": sorted(member_names),
            # Each member has its own value of these three.
            "norm": None,
            "impute": None,
            "adjacency": None,
        }
        listed = [ListedTrial(key=one.key, seed=one.repeat.seed, fold=one.repeat.fold) for one in ensembles]
        return cls(
            overrides=[], config={}, settings=settings, data=data, trials=listed, own_metrics=job.config.own_metrics
        )


@dataclass(frozen=True)
class Rerun:
    """What `--rerun` needs."""

    arguments: list[str]  # the command, without the paths of the run folder and of the user's YAML
    directory: str  # what relative paths to the data start from
    own_primary: bool = False  # whether the user's YAML replaced the built-in files (--config-path)


@dataclass
class Manifest:
    """The content of run.json. Format 1 lacks the fields from `searched` to `config_flags`, and format 2 the last."""

    command: str
    report: ReportConfig
    select_over: list[str]
    swept: list[str]
    jobs: Annotated[list[PlannedJob], Field(min_length=1)]
    searched: list[str] = field(default_factory=list)
    grids: list[str] = field(default_factory=list)  # the keys that a job has a list of values for, to choose from
    rerun: Rerun | None = None
    copies: list[str] = field(default_factory=list)  # the user's files, as paths in the run folder
    left_out: list[str] = field(default_factory=list)  # a sentence for each member that an ensemble had to do without
    config_flags: list[str] = field(default_factory=list)  # such as --config-dir=conf
    format: int = FORMAT
    started: str = field(default_factory=lambda: time.strftime("%Y-%m-%dT%H:%M:%S%z"))
    versions: dict[str, str] = field(
        default_factory=lambda: {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
    )
    machine: str = f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores"

    @property
    def is_untrained(self) -> bool:
        """Whether it only measures networks that have trained for no epoch."""
        return all(job.settings.get("train.epochs") == 0 for job in self.jobs)

    def extend(self, other: "Manifest") -> None:
        """Adds the jobs of another manifest, and the keys that they vary."""
        self.jobs += other.jobs
        self.swept = list(dict.fromkeys([*self.swept, *other.swept]))
        self.searched = list(dict.fromkeys([*self.searched, *other.searched]))
        self.grids = list(dict.fromkeys([*self.grids, *other.grids]))


_MANIFEST = TypeAdapter(Manifest)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_whole(folder / "run.json", json.dumps(_MANIFEST.dump_python(manifest), indent=1))


def read_manifest(folder: Path) -> Manifest:
    """Reads run.json, and refuses one that is damaged or of a later format."""
    path = folder / "run.json"
    if not path.is_file():
        raise DataError(
            f"{folder} holds no run (no run.json). Give a folder that pairnorm wrote, such as outputs/DATE/TIME."
        )
    try:
        fields = json.loads(path.read_bytes())
        its_format = int(fields["format"])
        manifest = _MANIFEST.validate_python(with_present_names(fields)) if its_format <= FORMAT else None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DataError(f"{path} is damaged. Run its command again; stored trials are reused.") from error
    if manifest is None:
        raise DataError(f"{path} has format {its_format}; this release reads up to {FORMAT}. Upgrade pairnorm-exp.")
    check_names(manifest.copies, folder)
    return manifest
