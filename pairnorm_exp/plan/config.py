"""The typed settings of one job, and the checks that make them from plain values."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from . import rules

GROUPS = ("dataset", "model", "norm", "impute", "missing_pattern")
METRICS = ("acc", "macro_f1", "roc_auc")
CRITERIA = ("val_loss", *(f"val_{metric}" for metric in METRICS))
MAX_DEPTH = 10_000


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
        return self.target.startswith("pairnorm_exp.")


@dataclass(frozen=True)
class Training:
    epochs: int = 1500
    lr: float = 0.005
    weight_decay: float = 5e-4
    patience: int | None = None


@dataclass(frozen=True)
class DatasetConfig:
    loader: Component
    split: str
    split_seed: int
    fractions: tuple[float, ...]
    feature_norm: str
    metrics: tuple[str, ...]


@dataclass(frozen=True)
class ReportConfig:
    title: str | None
    layout: str
    figures: bool


@dataclass(frozen=True)
class Config:
    dataset: DatasetConfig
    model: Component
    norm: Component
    impute: Component
    missing_pattern: Component
    depth: tuple[int, ...]
    scale: tuple[float, ...]
    seed: tuple[int, ...]
    missing_rate: float
    adjacency: str
    select_by: str
    select_over: tuple[str, ...]
    train: Training
    device: str
    threads: int | None
    memory_gb: float
    data_root: Path | None
    store: Path | None
    measure: bool
    predict: bool
    dry_run: bool
    report: ReportConfig


def parse(raw: Mapping[str, Any], names: Mapping[str, str]) -> Config:
    """Checks a resolved config. `names` gives the chosen option of each group."""
    top = rules.Section("", raw, {f.name for f in fields(Config)} - {"scale"})
    train = rules.Section("train.", raw["train"], {f.name for f in fields(Training)})
    report = rules.Section("report.", raw["report"], {f.name for f in fields(ReportConfig)})
    groups = {group: rules.Section(f"{group}.", raw[group]) for group in GROUPS}
    scales = groups["norm"].many("scale", rules.positive)
    groups["model"].values.pop("scale_grid", None)  # read by presets, through interpolation
    return Config(
        dataset=_dataset(groups["dataset"], names["dataset"]),
        model=_component(groups["model"], names["model"]),
        norm=_component(groups["norm"], names["norm"]),
        impute=_component(groups["impute"], names["impute"]),
        missing_pattern=_component(groups["missing_pattern"], names["missing_pattern"]),
        depth=top.many("depth", rules.whole(0, MAX_DEPTH)),
        scale=scales,
        seed=top.many("seed", rules.whole(0, 2**32 - 1)),
        missing_rate=top.one("missing_rate", rules.share),
        adjacency=top.one("adjacency", rules.choice("row", "sym")),
        select_by=top.one("select_by", rules.choice(*CRITERIA)),
        select_over=top.many("select_over", rules.text, may_be_empty=True),
        train=Training(
            epochs=train.one("epochs", rules.whole(1, 10**7)),
            lr=train.one("lr", rules.positive),
            weight_decay=train.one("weight_decay", rules.not_negative),
            patience=train.optional("patience", rules.whole(1)),
        ),
        device=top.one("device", rules.choice("auto", "cpu", "cuda")),
        threads=top.optional("threads", rules.whole(1, 1024)),
        memory_gb=top.one("memory_gb", rules.positive),
        data_root=top.optional("data_root", rules.folder),
        store=top.optional("store", rules.folder),
        measure=top.one("measure", rules.flag),
        predict=top.one("predict", rules.flag),
        dry_run=top.one("dry_run", rules.flag),
        report=ReportConfig(
            title=report.optional("title", rules.text),
            layout=report.one("layout", rules.choice("table", "leaderboard")),
            figures=report.one("figures", rules.flag),
        ),
    )


def _dataset(section: rules.Section, name: str) -> DatasetConfig:
    fractions = section.many("fractions", rules.share, unique=False)
    if len(fractions) != 2 or min(fractions) == 0 or sum(fractions) >= 1:
        raise ConfigError(
            f"dataset.fractions={list(fractions)} must be a train and a validation share that leave room "
            "for test nodes, such as dataset.fractions=[0.6,0.2]."
        )
    return DatasetConfig(
        split=section.one("split", rules.choice("paper", "public", "random", "stratified", "auto")),
        split_seed=section.one("split_seed", rules.whole(0)),
        fractions=fractions,
        feature_norm=section.one("feature_norm", rules.choice("row_sum", "standardize", "none")),
        metrics=section.many("metrics", rules.choice(*METRICS)),
        loader=_component(section, name),
    )


def _component(section: rules.Section, name: str) -> Component:
    """Whatever is left in the section becomes the target's arguments."""
    target = section.one("_target_", rules.text)
    section.values.setdefault("ignores", [])
    ignores = section.many("ignores", rules.choice("scale", "norm", "impute"), may_be_empty=True)
    options = dict(section.values)
    if Component(target).built_in:
        for key in options.keys() & rules.OPTIONS.keys():
            options[key] = section.one(key, rules.OPTIONS[key])
    return Component(target, json.dumps(options, sort_keys=True), name=name, ignores=ignores)
