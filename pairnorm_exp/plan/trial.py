"""A job's config → its trials."""

import hashlib
import inspect
import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from . import ADDED, numerics, targets
from .config import Component, Config, Training
from .sources import source_hash

ENSEMBLE = "ensemble"  # its name as a model and as a method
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
    numerics: str = ""  # see `numerics.version`

    @property
    def components(self) -> tuple[Component, ...]:
        return self.model, self.norm, self.inputs.impute, self.inputs.missing_pattern

    def describe(self) -> dict[str, Any]:
        """Everything but the names, which are only labels, and what the first release's keys lacked."""
        labels = ("name", "ignores", *([] if self.numerics else ["numerics"]))
        fields = asdict(self, dict_factory=lambda items: {k: v for k, v in items if k not in labels})
        return fields | {"train": {k: v for k, v in fields["train"].items() if not _as_released(f"train.{k}", v)}}

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps([1, self.describe()], sort_keys=True).encode()).hexdigest()

    def __str__(self) -> str:
        scale = "" if self.scale is None else f" norm.scale={self.scale:g}"
        return (
            f"model={self.model.name} norm={self.norm.name}{scale} depth={self.depth} "
            f"missing_rate={self.inputs.missing_rate:g} seed={self.inputs.seed}"
        )


def plan(config: Config, fingerprint: str, folds: int, overflows: bool = False) -> list[Trial]:
    """overflows: whether the features are too large for float32. The first release stored such trials as successes."""
    model = _identified("model", config.model)
    norm = _identified("norm", config.norm) if uses(model, "norm") else NO_NORM
    impute = _identified("impute", config.impute) if "impute" not in model.ignores else NO_IMPUTATION
    pattern = _identified("missing_pattern", config.missing_pattern)
    version = numerics.version(one.versioned_as for one in (model, norm, impute, pattern))
    version += "overflow" * (overflows and uses_features(model))
    version += "graph" * _may_read_graph(norm)  # the first release ran such a norm without it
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
            version,
        )
        for seed, fold, depth, scale in product(
            config.seed, config.dataset.folds or range(folds), sorted(config.depth), scales
        )
    ]


def uses(component: Component, setting: str) -> bool:
    """Built-in components say in their YAML what they ignore; a plug-in's signature tells."""
    if setting in component.ignores or component.built_in:
        return setting not in component.ignores
    known = targets.parameters(component)
    if is_geometric(component):  # its own `norm` may be set, or be a switch
        return setting in known.keys() - component.options.keys() and not isinstance(known[setting].default, bool)
    # A model's **kwargs pass the norm on to its base class. A norm's are mostly nn.Module's, which takes none.
    return setting in known or (setting == "norm" and any(one.kind is one.VAR_KEYWORD for one in known.values()))


def is_geometric(model: Component) -> bool:
    """Whether it is built as torch_geometric's models are."""
    names = [] if model.built_in else list(targets.parameters(model))
    return {"in_channels", "hidden_channels", "out_channels"} <= set(names) and names[1] != "out_channels"


def _may_read_graph(norm: Component) -> bool:
    if norm.built_in:
        return False
    forward = getattr(targets.locate(norm.target), "forward", None)  # a function may return any module
    return forward is None or bool({"graph", "edge_index"} & inspect.signature(forward).parameters.keys())


def uses_features(model: Component) -> bool:
    """As they are. A model that ignores the filling reads their ranks, or nothing."""
    return not {"features", "impute"} & set(model.ignores)


def _identified(group: str, component: Component) -> Component:
    """Without the settings in `ADDED`. A plug-in may stand on a built-in option's YAML, and keeps those it takes."""
    own = set() if component.built_in else targets.parameters(component).keys() - {"conv"}
    options = {k: v for k, v in component.options.items() if k in own or not _as_released(f"{group}.{k}", v)}
    component = replace(component, arguments=json.dumps(options, sort_keys=True))
    return replace(targets.typed(group, component), source=source_hash(component))


def _as_released(key: str, value: Any) -> bool:
    if isinstance(value, dict) and value:
        return all(_as_released(f"{key}.{name}", one) for name, one in value.items())
    return key in ADDED and ADDED[key] == value
