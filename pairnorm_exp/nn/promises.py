"""What a model or a norm promises about itself, through attributes of its class."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Literal


@dataclass(frozen=True)
class Promises:
    """The attributes that a class may declare. A subclass does not inherit them, since it may have broken them."""

    # Of a model: x may be the graph's `Sparse` features, so that no dense matrix is made.
    sparse_input: bool = False
    # Of a model: once built, it draws random numbers through `kernels.randomness` only, so trials may run side by side.
    threadsafe: bool = False
    # Of a model: `train.fast.passes` computes the same function.
    by_kernels: bool = False
    # Of a norm: it has no parameters and no randomness, so SGC may propagate once.
    stateless: bool = False
    # Of a norm: it returns x, or x less its mean, times one number. So SGC may project before it propagates.
    linear: Literal["identity", "centred"] | None = None
    # Of a norm: the norm of `kernels.pointwise` that it equals.
    fused: int | None = None


def promises_of(module: object) -> Promises:
    """Returns the promises that the module's own class makes. A norm that keeps running statistics breaks them."""
    if getattr(module, "track_running_stats", False):
        return Promises()
    return _promises_of_class(type(module))  # type: ignore[arg-type]


@cache
def _promises_of_class(owner: type) -> Promises:
    declared = vars(owner)
    return Promises(**{field.name: declared[field.name] for field in fields(Promises) if field.name in declared})
