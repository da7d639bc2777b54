"""What a norm promises about itself, through attributes of its class."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Literal


@dataclass(frozen=True)
class Promises:
    """The attributes that a class may declare. A subclass does not inherit them, since it may have broken them."""

    # It has no parameters and no randomness, so SGC may propagate once.
    stateless: bool = False
    # It returns x, or x less its mean, times one number. So SGC may project before it propagates.
    linear: Literal["identity", "centred"] | None = None
    # The norm of `kernels.pointwise` that it equals.
    fused: int | None = None


def promises_of(norm: object) -> Promises:
    """Returns the promises that the norm's own class makes. One that keeps running statistics breaks them."""
    if getattr(norm, "track_running_stats", False):
        return Promises()
    return _promises_of_class(type(norm))  # type: ignore[arg-type]


@cache
def _promises_of_class(owner: type) -> Promises:
    declared = vars(owner)
    return Promises(**{field.name: declared[field.name] for field in fields(Promises) if field.name in declared})
