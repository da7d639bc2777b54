"""A job's config → its trials."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from . import targets
from .config import Component, Config, Training

# Raise this with any change that alters a trial's result beyond rounding. Old entries then stay
# readable but no longer answer for new trials.
NUMERICS = 1

NO_NORM = Component("pairnorm_exp.nn.NoNorm", name="none", ignores=("scale",))
NO_IMPUTATION = Component("pairnorm_exp.data.impute.zero", name="zero")


@dataclass(frozen=True)
class Inputs:
    """All that decides the graph a model sees. Trials with equal inputs share one."""

    data: str  # the fingerprint of features, edges, labels and splits
    fold: int
    seed: int
    feature_norm: str
    missing_pattern: Component
    missing_rate: float
    impute: Component
    adjacency: str


@dataclass(frozen=True)
class Trial:
    """All that decides one result."""

    inputs: Inputs
    model: Component
    norm: Component
    scale: float | None
    depth: int
    select_by: str
    train: Training

    def describe(self) -> dict[str, Any]:
        """Everything but the names, which are only labels."""
        return asdict(self, dict_factory=lambda items: {k: v for k, v in items if k not in ("name", "ignores")})

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps([NUMERICS, self.describe()], sort_keys=True).encode()).hexdigest()

    def __str__(self) -> str:
        scale = "" if self.scale is None else f" norm.scale={self.scale:g}"
        return (
            f"model={self.model.name} norm={self.norm.name}{scale} depth={self.depth} "
            f"missing_rate={self.inputs.missing_rate:g} seed={self.inputs.seed}"
        )


def plan(config: Config, fingerprint: str, folds: int) -> list[Trial]:
    model = _identified(config.model)
    norm = _identified(config.norm) if uses(model, "norm") else NO_NORM
    impute = NO_IMPUTATION if "impute" in model.ignores else _identified(config.impute)
    pattern = _identified(config.missing_pattern)
    scales = sorted(config.scale) if uses(norm, "scale") else [None]
    feature_norm, rate = config.dataset.feature_norm, config.missing_rate
    return [
        Trial(
            Inputs(fingerprint, fold, seed, feature_norm, pattern, rate, impute, config.adjacency),
            model,
            norm,
            scale,
            depth,
            config.select_by,
            config.train,
        )
        for seed, fold, depth, scale in product(config.seed, range(folds), sorted(config.depth), scales)
    ]


def uses(component: Component, setting: str) -> bool:
    """Built-in components say in their YAML what they ignore; a plug-in's signature tells."""
    if setting in component.ignores or component.built_in:
        return setting not in component.ignores
    known = targets.parameters(component)
    # A model's **kwargs pass the norm on to its base class. A norm's are mostly nn.Module's, which takes none.
    return setting in known or (setting == "norm" and any(one.kind is one.VAR_KEYWORD for one in known.values()))


def _identified(component: Component) -> Component:
    return replace(component, source=targets.source_hash(component))
