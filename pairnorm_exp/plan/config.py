"""The typed settings of one job."""

import json
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter

from ..errors import ConfigError
from . import GROUPS
from .metrics import METRICS
from .values import (
    BelowOne,
    Count,
    Depth,
    Epochs,
    Flag,
    Folder,
    Many,
    Name,
    NotNegative,
    Positive,
    Seed,
    Share,
    Some,
    Threads,
    Whole,
    checked,
)

if TYPE_CHECKING:
    MetricName = str
    Criterion = str
else:
    MetricName = Literal[tuple(METRICS)]
    Criterion = Literal[(*(f"val_{name}" for name in METRICS), "auto")]

_BUILT_IN = "pairnorm_exp."
_NO_CONV = {"_target_": None}


@dataclass(frozen=True)
class Component:
    """A class or function named by `_target_`, with its arguments."""

    target: str
    arguments: str = "{}"  # JSON, to be hashable
    source: str = ""  # a hash of a plug-in's code; the plan fills it in
    name: str = field(default="", compare=False)
    ignores: tuple[str, ...] = field(default=(), compare=False)

    @property
    def options(self) -> dict[str, Any]:
        return json.loads(self.arguments)

    @property
    def built_in(self) -> bool:
        return self.target.startswith(_BUILT_IN)

    @property
    def versioned_as(self) -> str:
        """The component's entry in `numerics.VERSIONS`."""
        return self.target if self.built_in else "plug-in"


@dataclass(frozen=True)
class Training:
    epochs: Epochs
    lr: Positive
    weight_decay: NotNegative
    patience: Count | None
    label_smoothing: BelowOne = 0.0


@dataclass(frozen=True)
class DatasetConfig:
    loader: Component
    split: Literal["paper", "public", "random", "stratified", "per_class", "development", "auto"]
    split_seed: Some[Whole]
    fractions: tuple[Share, ...]
    feature_norm: Literal["row_sum", "standardize", "none"]
    metrics: Some[MetricName]
    largest_component: Flag = False
    folds: Some[Whole] | None = None

    def __post_init__(self) -> None:
        if len(self.fractions) != 2 or min(self.fractions) == 0 or sum(self.fractions) >= 1:
            raise ConfigError(
                f"dataset.fractions={list(self.fractions)} must be a train and a validation share that leave room "
                "for test nodes, such as dataset.fractions=[0.6,0.2]."
            )


@dataclass(frozen=True)
class ReportConfig:
    title: Name | None
    layout: Literal["table", "leaderboard"]
    figures: Flag
    columns: Name | None = None
    baseline: Name | None = None
    percent: Flag = False


@dataclass(frozen=True)
class Config:
    __pydantic_config__ = ConfigDict(extra="forbid")

    dataset: DatasetConfig
    model: Component
    norm: Component
    impute: Component
    missing_pattern: Component
    depth: Some[Depth]
    scale: Annotated[Some[Positive], Field(alias="norm.scale")]  # not among the norm's arguments: one job sweeps it
    seed: Some[Seed]
    missing_rate: Share
    adjacency: Literal["row", "sym"]
    select_by: Criterion
    select_over: Many[Name]
    train: Training
    device: Literal["auto", "cpu", "cuda"]
    threads: Threads | None
    memory_gb: Positive
    data_root: Folder | None
    store: Annotated[Folder, AfterValidator(Path.absolute)] | None
    measure: Flag
    predict: Flag
    dry_run: Flag
    report: ReportConfig
    # Keys that the first release lacked have defaults, so that its saved configs still run.
    ensemble: Flag = False
    save: Flag = False
    diagnose: Flag = False
    portfolios: dict[Name, Some[Name]] = field(default_factory=dict)

    @property
    def keeps_model(self) -> bool:
        return self.predict or self.save


_CONFIG, _SECTION, _TARGET = TypeAdapter(Config), TypeAdapter(dict[str, Any]), TypeAdapter(Name)
_IGNORES = TypeAdapter(Many[Literal["scale", "norm", "impute", "features", "graph"]])


def parse(raw: Mapping[str, Any], names: Mapping[str, str]) -> Config:
    """Checks a resolved config. `names` gives the chosen option of each group."""
    groups = {group: checked(_SECTION, raw.get(group), group) for group in GROUPS}
    for group, key in (("model", "scale_grid"), ("norm", "in_sgc")):  # read by other YAML, through interpolation
        groups[group].pop(key, None)
    scale = {"norm.scale": groups["norm"].pop("scale", None)}
    dataset = {
        one.name: groups["dataset"].pop(one.name, None if one.default is MISSING else one.default)
        for one in fields(DatasetConfig)[1:]
    }
    parts = {group: _component(group, groups[group], names[group]) for group in GROUPS}
    return checked(_CONFIG, {**raw, **parts, **scale, "dataset": {"loader": parts["dataset"], **dataset}})


def _component(group: str, section: dict[str, Any], name: str) -> Component:
    """Whatever is left in the section becomes the target's arguments."""
    target = checked(_TARGET, section.pop("_target_", None), f"{group}._target_")
    ignores = checked(_IGNORES, section.pop("ignores", []), f"{group}.ignores")
    if target.startswith(_BUILT_IN) and group == "model" and (conv := section.get("conv", _NO_CONV)) != _NO_CONV:
        checked(_TARGET, checked(_SECTION, conv, "model.conv").get("_target_"), "model.conv._target_")
    return Component(target, json.dumps(section, sort_keys=True), name=name, ignores=ignores)
