"""run.json: what a run folder records about its sweep, so that a report or a rerun needs nothing else."""

import json
import platform
import time
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import psutil
from pydantic import Field, TypeAdapter

from ..errors import DataError
from ..plan import GROUPS
from ..plan.config import ReportConfig
from ..plan.job import SPLIT_SEED, Job
from ..plan.metrics import METRICS
from ..plan.records import DataSummary
from ..plan.trial import NO_NORM, Trial
from .disk import write_whole

FORMAT = 2
_PACKAGES = ("pairnorm-exp", "torch", "torch_geometric", "numba", "numpy", "scipy", "pandas", "hydra-core", "omegaconf")
_SETTINGS = {*GROUPS, SPLIT_SEED, "dataset.metrics", "missing_rate", "adjacency", "select_by", "measure", "predict"}


@dataclass(frozen=True)
class PlannedTrial:
    key: str
    scale: float | None
    depth: int
    seed: int
    fold: int


@dataclass(frozen=True)
class PlannedJob:
    overrides: list[str]
    config: dict[str, Any]
    settings: dict[str, Any]
    data: DataSummary
    trials: list[PlannedTrial]

    def __post_init__(self) -> None:
        whole = (
            self.trials and self.settings.keys() >= _SETTINGS and type(self.settings["missing_rate"]) in (int, float)
        )
        if not whole or str(self.settings["select_by"]).removeprefix("val_") not in METRICS:
            raise ValueError("a job lacks its trials or settings")

    @classmethod
    def of(cls, job: Job, data: DataSummary, trials: list[Trial]) -> "PlannedJob":
        """The settings leave out those of a norm that the model ignores, and add which code ran."""
        first = trials[0]
        dropped = ("norm.",) if first.norm == NO_NORM else ()
        settings = {key: value for key, value in job.settings.items() if not key.startswith(dropped)}
        settings |= {"norm": first.norm.name, "numerics": first.numerics}
        settings |= {"plug_in.source": "".join(part.source[:8] for part in first.components)}
        planned = [PlannedTrial(t.key, t.scale, t.depth, t.inputs.seed, t.inputs.fold) for t in trials]
        return cls(job.overrides, job.resolved, settings, data, planned)


@dataclass(frozen=True)
class Rerun:
    arguments: list[str]  # the command, without the paths of the run folder and of the user's YAML
    directory: str  # what relative paths to the data start from
    own_primary: bool = False  # whether the user's YAML replaced the built-in files (--config-path)


@dataclass
class Manifest:
    """The fields after `jobs` are absent from format 1, or say where and when the sweep ran."""

    command: str
    report: ReportConfig
    select_over: list[str]
    swept: list[str]
    jobs: Annotated[list[PlannedJob], Field(min_length=1)]
    searched: list[str] = field(default_factory=list)
    grids: list[str] = field(default_factory=list)  # the keys that a job has a list of values for, to choose from
    rerun: Rerun | None = None
    copies: list[str] = field(default_factory=list)  # the user's files, as paths in the run folder
    format: int = FORMAT
    started: str = field(default_factory=lambda: time.strftime("%Y-%m-%dT%H:%M:%S%z"))
    versions: dict[str, str] = field(
        default_factory=lambda: {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
    )
    machine: str = f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores"


_MANIFEST = TypeAdapter(Manifest)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_whole(folder / "run.json", json.dumps(_MANIFEST.dump_python(manifest), indent=1))


def read_manifest(folder: Path) -> Manifest:
    path = folder / "run.json"
    if not path.is_file():
        raise DataError(
            f"{folder} holds no run (no run.json). Give a folder that pairnorm wrote, such as outputs/DATE/TIME."
        )
    try:
        fields = json.loads(path.read_bytes())
        if (written := int(fields["format"])) <= FORMAT:
            return _MANIFEST.validate_python(fields)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise DataError(f"{path} is damaged. Run its command again; stored trials are reused.") from error
    raise DataError(f"{path} has format {written}; this release reads up to {FORMAT}. Upgrade pairnorm-exp.")
