"""The typed settings of one job."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, TypeAdapter

from ..errors import ConfigError
from . import GROUPS, TRAINING_PLUG_INS, flat
from .component import Component
from .metrics import ALL_METRICS, CLASSES, NUMBER, REGRESSION_METRICS, Metric, TargetKind, own_metrics
from .values import (
    BelowOne,
    Count,
    Decimals,
    Depth,
    Epochs,
    Flag,
    Folder,
    Many,
    Name,
    NotNegative,
    Positive,
    SampleSize,
    Seed,
    Share,
    Some,
    Texts,
    Threads,
    Whole,
    checked,
    one_of_or_plug_in,
)

SPLITS = ("paper", "public", "random", "stratified", "per_class", "development", "planetoid", "tuned", "time", "auto")
_SPLITS_BY_CLASS = ("per_class", "development", "planetoid")
GIVEN_DATA = "torch_geometric.data.Data"  # the loader's `_target_` when `run()` is given the data
_NO_CONV = {"_target_": None}


@dataclass(frozen=True)
class Training:
    """The keys under `train`."""

    epochs: Epochs
    lr: Positive
    weight_decay: NotNegative
    patience: Count | None
    # The settings below are the built-in loop's. A method that trains itself refuses those that it does not take.
    label_smoothing: BelowOne = 0.0
    class_weight: Literal["balanced"] | None = None
    clip_norm: Positive | None = None
    batch_nodes: Count | None = None
    sample_nodes: SampleSize | None = None
    loss: Component | None = None
    penalty: Component | None = None
    optimizer: Component | None = None
    schedule: Component | None = None

    def __post_init__(self) -> None:
        for name in ("label_smoothing", "class_weight"):
            if self.loss and getattr(self, name):
                raise ConfigError(
                    f"train.{name} changes the built-in loss, which train.loss._target_ replaces. Leave one out."
                )

    @property
    def plug_ins(self) -> dict[str, Component]:
        """The classes and functions that it names, by the name of their section."""
        return {name: getattr(self, name) for name in TRAINING_PLUG_INS if getattr(self, name)}

    @property
    def changed_options(self) -> list[str]:
        """The names of the training loop's settings that are away from their defaults."""
        options = [option for option in fields(self) if option.default is not MISSING]
        return [option.name for option in options if getattr(self, option.name) != option.default]


@dataclass(frozen=True)
class DatasetConfig:
    """The keys under `dataset`. Those that are not listed here are the loader's arguments."""

    loader: Component
    split: Annotated[str, one_of_or_plug_in(SPLITS)]
    split_seed: Some[Whole]
    fractions: tuple[Share, ...]
    feature_norm: Literal["row_sum", "standardize", "none"]
    metrics: Some[Annotated[str, one_of_or_plug_in(ALL_METRICS)]]
    largest_component: Flag = False
    folds: Some[Whole] | None = None
    labels_per_class: Count | None = None
    inductive: Flag = False

    def __post_init__(self) -> None:
        if len(self.fractions) != 2 or min(self.fractions) == 0 or round(sum(self.fractions), 9) > 1:
            raise ConfigError(
                f"dataset.fractions={list(self.fractions)} must be a train and a validation share that sum to 1 or "
                "less, such as dataset.fractions=[0.6,0.2]. The rest are test nodes."
            )
        allowed = self.kind.metrics
        for name in self.metrics:
            if name in ALL_METRICS and name not in allowed:
                kind = "classes, and dataset.task is regression" if self.kind is NUMBER else "dataset.task=regression"
                raise ConfigError(f"dataset.metrics has {name}, which is for {kind}. Use any of {', '.join(allowed)}.")

    @property
    def kind(self) -> TargetKind:
        return NUMBER if self.loader.options.get("task") == "regression" else CLASSES

    @property
    def has_times(self) -> bool:
        """Whether its rows have times. A user's own loader may mean something else by that key."""
        is_ours = self.loader.built_in or self.loader.target == GIVEN_DATA
        return is_ours and self.loader.options.get("time_column") is not None


def _by_dotted_key(section: Any) -> Any:
    return flat(section) if isinstance(section, dict) else section or {}


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


@dataclass(frozen=True)
class ReportConfig:
    """The keys under `report`."""

    title: Name | None
    layout: Literal["table", "leaderboard"]
    figures: Flag
    columns: Name | None = None
    baseline: Name | None = None
    percent: Flag = False
    show_depth: Flag = True
    names: dict[Name, Name] = field(default_factory=dict)
    x: Name | None = None
    y: Name | None = None
    bold: Literal["test", "validation", "none"] = "test"
    decimals: Decimals | None = None
    rows: Texts = ()
    only: Annotated[dict[str, Texts], BeforeValidator(_by_dotted_key)] = field(default_factory=dict)
    against: Annotated[Name, AfterValidator(_absolute)] | None = None

    def __post_init__(self) -> None:
        if self.y is not None and self.x in (None, self.y):
            raise ConfigError(f"report.y={self.y} draws a heat map, which needs another swept key as report.x.")

    @property
    def needs_checking(self) -> bool:
        """Whether it names a key, a row or a file that a sweep may not have."""
        return any([self.columns, self.baseline, self.x, self.rows, self.only, self.against])


@dataclass(frozen=True)
class Config:
    """All the keys of conf/config.yaml, checked."""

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
    select_by: Name
    select_over: Many[Name]
    train: Training
    device: Literal["auto", "cpu", "cuda"]
    threads: Threads | None
    memory_gb: Positive | None
    data_root: Folder | None
    store: Annotated[Folder, AfterValidator(Path.absolute)] | None
    measure: Flag
    predict: Flag
    dry_run: Flag
    report: ReportConfig
    # Keys that the first release lacked have defaults, so that its saved configs still run.
    ensemble: Flag = False
    save: Flag = False
    refit: Flag = False
    explain: Flag = False
    diagnose: Flag = False
    portfolios: dict[Name, Some[Name]] = field(default_factory=dict)
    logger: Component | None = None
    tune: Count | None = None

    def __post_init__(self) -> None:
        allowed = [*(f"val_{name}" for name in self.metrics), "auto"]
        if self.select_by not in allowed:
            if self.select_by.removeprefix("val_") in REGRESSION_METRICS:
                raise ConfigError(f"select_by={self.select_by} is for dataset.task=regression. Add that, or change it.")
            raise ConfigError(
                f"select_by={self.select_by} is not one of {', '.join(allowed)}. "
                "For a metric of your own, add 'dataset.metrics=[acc,module.name]' and select by val_name."
            )
        if self.train.epochs == 0 and (not self.diagnose or self.keeps_model or self.ensemble or self.tune):
            raise ConfigError(
                "train.epochs=0 trains nothing. Give 1 or more. To measure untrained networks, write "
                "experiment=untrained, without tune, an ensemble or a saved model."
            )
        if self.dataset.kind is NUMBER:
            self._refuse_settings_for_classes()

    def _refuse_settings_for_classes(self) -> None:
        is_set = {
            "train.label_smoothing": self.train.label_smoothing,
            "train.class_weight": self.train.class_weight,
            "dataset.labels_per_class": self.dataset.labels_per_class,
            f"dataset.split={self.dataset.split}": self.dataset.split in _SPLITS_BY_CLASS,
            "missing_pattern=by_class": self.missing_pattern.target == "pairnorm_exp.data.missing.by_class",
        }
        for setting, value in is_set.items():
            if value:
                raise ConfigError(f"{setting} needs classes, and dataset.task=regression has none. Leave one out.")

    @property
    def own_metrics(self) -> list[Metric]:
        """The user's own among `dataset.metrics`."""
        return own_metrics(self.dataset.metrics, self.dataset.kind)

    @property
    def metrics(self) -> dict[str, Metric]:
        """All the metrics that its trials are scored with, by name."""
        return self.dataset.kind.metrics | {metric.name: metric for metric in self.own_metrics}

    @property
    def metric(self) -> Metric:
        """The metric to select by. `select_by=auto` has to be settled first."""
        return self.metrics[self.select_by.removeprefix("val_")]

    @property
    def keeps_model(self) -> bool:
        """Whether the model that validation chooses is to be saved."""
        return self.writes_predictions or self.save or self.refit

    @property
    def writes_predictions(self) -> bool:
        return self.predict or self.explain


_CONFIG = TypeAdapter(Config)
_SECTION = TypeAdapter(dict[str, Any])
_TARGET = TypeAdapter(Name)
_THREADS: TypeAdapter[int | None] = TypeAdapter(Threads | None)
_IGNORES = TypeAdapter(Many[Literal["scale", "norm", "impute", "features", "graph"]])


def parse(raw: Mapping[str, Any], names: Mapping[str, str]) -> Config:
    """Checks a resolved config. `names` gives the chosen option of each group."""
    sections = {group: checked(_SECTION, raw.get(group), group) for group in GROUPS}
    # Only other YAML files read these two, through interpolation.
    sections["model"].pop("scale_grid", None)
    sections["norm"].pop("in_sgc", None)
    scale = sections["norm"].pop("scale", None)
    dataset = {}
    for setting in fields(DatasetConfig):
        if setting.name != "loader":
            default = None if setting.default is MISSING else setting.default
            dataset[setting.name] = sections["dataset"].pop(setting.name, default)
    components = {group: _component(group, sections[group], names[group]) for group in GROUPS}
    dataset["loader"] = components.pop("dataset")
    train = checked(_SECTION, raw.get("train"), "train")
    train |= {name: _optional_component(f"train.{name}", train.get(name)) for name in TRAINING_PLUG_INS}
    logger = _optional_component("logger", raw.get("logger"))
    converted = {"norm.scale": scale, "dataset": dataset, "train": train, "logger": logger}
    return checked(_CONFIG, {**raw, **components, **converted})


def parse_threads(value: Any) -> int | None:
    """Checks a number of threads, which may be null."""
    return checked(_THREADS, value, "threads")


def _optional_component(key: str, section: Any) -> Component | None:
    """Returns what a section names, or None if its `_target_` is null. So null can be swept beside a plug-in."""
    if isinstance(section, str):
        raise ConfigError(f"{key} is a section. Write {key}._target_={section}.")
    options = checked(_SECTION, section or {}, key)
    if options.get("_target_") is None:
        return None
    return _component(key, options, name=str(options["_target_"]))


def _component(group: str, section: dict[str, Any], name: str) -> Component:
    """Returns the section's `_target_`, with whatever else is left in the section as its arguments."""
    target = checked(_TARGET, section.pop("_target_", None), f"{group}._target_")
    ignores = checked(_IGNORES, section.pop("ignores", []), f"{group}.ignores")
    component = Component(target, name=name, ignores=ignores).with_options(section)
    if group == "model" and component.built_in and section.get("conv", _NO_CONV) != _NO_CONV:
        conv = checked(_SECTION, section["conv"], "model.conv")
        checked(_TARGET, conv.get("_target_"), "model.conv._target_")
    return component
