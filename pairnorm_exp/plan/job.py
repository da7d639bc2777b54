"""A job is one composed config. It stands for many trials, since depth, scale and seeds are lists."""

import json
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from . import PLUG_IN_PATH, flat, numerics, targets
from .component import Component
from .config import Config
from .signatures import may_read_graph, uses, uses_features, with_own_norm_built
from .task import Method, Repeat, Task
from .trial import NO_IMPUTATION, NO_NORM, Trial, is_implied

# With times, a row's statistics must not depend on later rows.
_NORMS_FOR_TIMES = {
    f"pairnorm_exp.nn.{name}": f"pairnorm_exp.nn.causal.Causal{name}"
    for name in ("PairNorm", "PairNormSI", "PairNormSCS")
}


@dataclass(frozen=True)
class Job:
    """One config of a sweep, as Hydra composed it and as it was checked."""

    overrides: list[str]
    resolved: dict[str, Any]
    names: dict[str, str]  # the chosen option of each config group
    config: Config
    swept: tuple[str, ...] = ()  # the keys that its sweep varies
    searched: tuple[str, ...] = ()  # those of them whose values a search proposes
    chosen: tuple[str, ...] = ()  # the overrides that a grid or `tune` has given it, for validation to choose among
    candidate: int | None = None  # its number among the candidates of `tune`, from 1
    # These two hold the ranges for `tune` by dotted key: the method's own, and those of every method that has the key.
    space: dict[str, Any] = field(default_factory=dict)
    shared_space: dict[str, Any] = field(default_factory=dict)
    auto: dict[str, Any] = field(default_factory=dict)  # the sections that fit `experiment=auto` to the data
    left_out_for: str | None = None  # why `auto` would rather do without this member

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The config by dotted key. Each group's key holds the name of its option."""
        return flat(self.resolved) | self.names

    @cached_property
    def task(self) -> Task:
        return Task.of(self.settings)

    @property
    def grid(self) -> dict[str, list[Any]]:
        """The options of a built-in filling that are lists, from which validation chooses."""
        if not self.config.impute.built_in:
            return {}
        options = self.config.impute.options
        return {name: values for name, values in options.items() if isinstance(values, list) and values}

    @property
    def targets(self) -> list[str]:
        """Every class and function that it names."""
        dataset = self.config.dataset
        functions = [name for name in (dataset.split, *dataset.metrics) if PLUG_IN_PATH.fullmatch(name)]
        return [*targets.named_in(self.resolved), *functions]

    @property
    def size(self) -> int:
        """The number of trials for each of the dataset's given splits."""
        config = self.config
        lists = [config.depth, config.scale, config.seed, config.dataset.split_seed, *self.grid.values()]
        return math.prod(len(values) for values in lists)

    def selecting_by(self, select_by: str) -> "Job":
        """Returns this job with another `select_by`."""
        config = replace(self.config, select_by=select_by)
        return replace(self, resolved=self.resolved | {"select_by": select_by}, config=config)

    def parts(self) -> list["Job"]:
        """Returns a job for each split seed and point of the grid. They have the trials that a sweep over those has."""
        points = [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]
        return [self._part(split_seed, point) for split_seed in self.config.dataset.split_seed for point in points]

    def _part(self, split_seed: int, point: dict[str, Any]) -> "Job":
        resolved = self.resolved | {
            "dataset": self.resolved["dataset"] | {"split_seed": split_seed},
            "impute": self.resolved["impute"] | point,
        }
        config = replace(
            self.config,
            dataset=replace(self.config.dataset, split_seed=(split_seed,)),
            impute=self.config.impute.with_options(self.config.impute.options | point),
        )
        chosen = (*self.chosen, *(f"impute.{name}={json.dumps(value)}" for name, value in point.items()))
        return replace(self, resolved=resolved, config=config, chosen=chosen)

    def trials(self, fingerprint: str, folds: int, overflows: bool = False, is_shuffled: bool = False) -> list[Trial]:
        """Returns the trials of a job that has one split seed and no grid, as each of `parts` does.

        Args:
            fingerprint: that of the dataset, with its splits drawn.
            folds: the number of those splits.
            overflows: whether the features are too large for float32.
            is_shuffled: whether the split was cut from a shuffle of all nodes.
        """
        config = self.config
        pattern = _identified("missing_pattern", config.missing_pattern)
        metrics = sorted(metric.function for metric in config.own_metrics)
        task = replace(
            self.task,
            missing_pattern=pattern,
            missing_rate=config.missing_rate,
            select_by=config.select_by if config.select_by == "auto" else config.metric.select_by,
            metrics=tuple(_identified("dataset.metrics", Component(target)) for target in metrics),
        )
        methods = self._methods
        first = methods[0]
        components = [first.model, first.norm, first.impute, pattern, *first.train.plug_ins.values(), *task.metrics]
        version = numerics.version(component.versioned_as for component in components)
        # The first release stored wrong results in two cases. A mark keeps them from answering.
        if overflows and uses_features(first.model):
            version += "overflow"  # it counted such a trial as a success
        if may_read_graph(first.norm):
            version += "graph"  # it ran such a norm without the graph
        [split_seed] = config.dataset.split_seed
        # A sweep may name folds for its datasets that have several. One with a single split uses that.
        chosen_folds = config.dataset.folds if config.dataset.folds and folds > 1 else range(folds)
        # Equal seeds would shuffle the nodes alike for both, and the mask would hide the validation nodes first.
        both_shuffle = is_shuffled and _may_shuffle_nodes(pattern) and 0 < config.missing_rate < 1
        repeats = [
            Repeat(seed=seed, split_seed=split_seed, fold=fold, mask_stream=int(both_shuffle and seed == split_seed))
            for seed, fold in product(config.seed, chosen_folds)
        ]
        return [
            Trial(task=task, method=method, repeat=repeat, data=fingerprint, numerics=version)
            for repeat, method in product(repeats, methods)
        ]

    @cached_property
    def _methods(self) -> list[Method]:
        """A method for each depth and scale, without the settings that the model or its norm ignores."""
        config = self.config
        model = _identified("model", with_own_norm_built(config.model))
        norm = _identified("norm", config.norm) if uses(model, "norm") else NO_NORM
        if config.dataset.has_times and not norm.options.get("track_running_stats"):
            norm = replace(norm, target=_NORMS_FOR_TIMES.get(norm.target, norm.target))
        impute = NO_IMPUTATION if "impute" in model.ignores else _identified("impute", config.impute)
        plug_ins: dict[str, Any] = {
            name: _identified(f"train.{name}", plug_in) for name, plug_in in config.train.plug_ins.items()
        }
        scales = sorted(config.scale) if uses(norm, "scale") else [None]
        return [
            Method(
                model=model,
                norm=norm,
                scale=scale,
                depth=depth,
                impute=impute,
                feature_norm=config.dataset.feature_norm,
                adjacency=config.adjacency,
                train=replace(config.train, **plug_ins),
            )
            for depth, scale in product(sorted(config.depth), scales)
        ]


def _may_shuffle_nodes(pattern: Component) -> bool:
    return not pattern.built_in or pattern.target.rpartition(".")[2] in ("outside_train", "anywhere", "low_degree")


def _identified(group: str, component: Component) -> Component:
    """Returns the component as a key holds it: with checked options, none of them implied, and a hash of its source.

    A plug-in may stand on a built-in option's YAML. It keeps the implied options that it takes by name.
    """
    taken = set() if component.built_in else targets.parameters(component).keys() - {"conv"}
    options = {
        name: value
        for name, value in component.options.items()
        if name in taken or not is_implied(f"{group}.{name}", value)
    }
    component = component.with_options(options)
    if not targets.foreign_targets(component):
        return targets.typed(group, component)
    from .sources import source_hash

    return replace(targets.typed(group, component), source=source_hash(component))
