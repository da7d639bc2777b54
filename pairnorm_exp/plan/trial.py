"""A trial is a task, a method and a repeat. The store knows it by its key, a hash of all that decides it."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from . import ADDED, numerics
from .component import Component
from .config import Training
from .moved import first_name
from .task import Method, Repeat, Task

ENSEMBLE = "ensemble"  # its name as a model and as a method
NO_NORM = Component("pairnorm_exp.nn.NoNorm", name="none", ignores=("scale",))
NO_IMPUTATION = Component("pairnorm_exp.data.impute.zero", name="zero")
_ENSEMBLE_TARGET = "pairnorm_exp.train.ensemble.combine"  # only a name, in keys and in `numerics.VERSIONS`


@dataclass(frozen=True)
class Inputs:
    """All that decides the graph that a model sees. Trials with equal inputs share one graph."""

    data: str
    fold: int
    seed: int
    feature_norm: str
    missing_pattern: Component
    missing_rate: float
    impute: Component
    adjacency: str
    mask_stream: int = 0


@dataclass(frozen=True)
class StoredForm:
    """A trial in the layout that keys are hashed from, and that the store and saved models hold. It must not change."""

    inputs: Inputs
    model: Component
    norm: Component
    scale: float | None
    depth: int
    select_by: str
    train: Training
    numerics: str = ""
    metrics: tuple[Component, ...] = ()

    def describe(self) -> dict[str, Any]:
        """Returns the fields that are hashed.

        A component's `name` and `ignores` change no number, and are left out. So is a setting that was added since the
        first release, if it has the value that does what that release did.
        """
        unhashed = ("name", "ignores")
        fields = asdict(self, dict_factory=lambda items: {key: value for key, value in items if key not in unhashed})
        fields["model"]["target"] = first_name(self.model.target)
        fields["inputs"]["impute"]["target"] = first_name(self.inputs.impute.target)
        fields["train"] = {
            key: value for key, value in fields["train"].items() if not is_implied(f"train.{key}", value)
        }
        if not self.inputs.mask_stream:
            del fields["inputs"]["mask_stream"]
        for name in ("numerics", "metrics"):
            if not fields[name]:
                del fields[name]
        return fields

    @property
    def key(self) -> str:
        return _key_of(self.describe())


@dataclass(frozen=True)
class Trial:
    """One method, tried once on one task."""

    task: Task
    method: Method
    repeat: Repeat
    data: str  # the fingerprint of the features, edges, labels and splits, as they were read and drawn
    numerics: str = ""  # which numeric code runs; see `numerics.version`

    @cached_property
    def key(self) -> str:
        return self.stored_form.key

    def describe(self) -> dict[str, Any]:
        """Returns all that decides its result."""
        return self.stored_form.describe()

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(
            data=self.data,
            fold=self.repeat.fold,
            seed=self.repeat.seed,
            feature_norm=self.method.feature_norm,
            missing_pattern=self.task.missing_pattern,
            missing_rate=self.task.missing_rate,
            impute=self.method.impute,
            adjacency=self.method.adjacency,
            mask_stream=self.repeat.mask_stream,
        )

    @property
    def components(self) -> tuple[Component, ...]:
        """The classes and functions that the trial calls."""
        method = self.method
        task = self.task
        plug_ins = [*method.train.plug_ins.values(), *task.metrics]
        return method.model, method.norm, method.impute, task.missing_pattern, *plug_ins

    @property
    def stored_form(self) -> StoredForm:
        return StoredForm(
            inputs=self.inputs,
            model=self.method.model,
            norm=self.method.norm,
            scale=self.method.scale,
            depth=self.method.depth,
            select_by=self.task.select_by,
            train=self.method.train,
            numerics=self.numerics,
            metrics=self.task.metrics,
        )

    @classmethod
    def from_stored(cls, stored: StoredForm) -> "Trial":
        """Reads a trial back. The stored form knows the dataset and the split seed only through their fingerprint."""
        inputs = stored.inputs
        task = Task(
            dataset=(),
            missing_pattern=inputs.missing_pattern,
            missing_rate=inputs.missing_rate,
            select_by=stored.select_by,
            metrics=stored.metrics,
        )
        method = Method(
            model=stored.model,
            norm=stored.norm,
            scale=stored.scale,
            depth=stored.depth,
            impute=inputs.impute,
            feature_norm=inputs.feature_norm,
            adjacency=inputs.adjacency,
            train=stored.train,
        )
        repeat = Repeat(seed=inputs.seed, split_seed=0, fold=inputs.fold, mask_stream=inputs.mask_stream)
        return cls(task=task, method=method, repeat=repeat, data=inputs.data, numerics=stored.numerics)

    def __str__(self) -> str:
        method = self.method
        scale = "" if method.scale is None else f" norm.scale={method.scale:g}"
        return (
            f"model={method.model.name} norm={method.norm.name}{scale} depth={method.depth} "
            f"missing_rate={self.task.missing_rate:g} seed={self.repeat.seed}"
        )


@dataclass(frozen=True)
class Ensemble:
    """A mixture of trials that share a task, a repeat and their data."""

    name: str
    members: tuple[Trial, ...]  # sorted by key

    @property
    def task(self) -> Task:
        return self.members[0].task

    @property
    def repeat(self) -> Repeat:
        return self.members[0].repeat

    @property
    def numerics(self) -> str:
        return numerics.version([_ENSEMBLE_TARGET])

    def describe(self) -> dict[str, Any]:
        """Returns all that decides its result."""
        return {"members": [member.key for member in self.members], "numerics": self.numerics}

    @cached_property
    def key(self) -> str:
        return _key_of(self.describe())


def _key_of(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([1, description], sort_keys=True).encode()).hexdigest()


def is_implied(key: str, value: Any) -> bool:
    """Says whether a setting, or a whole section, was added since the first release and does what that release did."""
    if isinstance(value, dict) and value:
        return all(is_implied(f"{key}.{name}", inner) for name, inner in value.items())
    if value is None and f"{key}._target_" in ADDED:  # a section that names nothing
        return True
    return key in ADDED and ADDED[key] == value
