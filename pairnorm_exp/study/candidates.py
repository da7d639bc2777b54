"""Draws the candidates of `tune=N` from a search space. The draws depend on the space alone."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from itertools import chain, product
from typing import Any

from scipy.stats import qmc

_THREE_DIGITS = Context(prec=3, rounding=ROUND_FLOOR)  # rounding down keeps a value below the end of its interval
_FEWEST_POINTS = 2**12  # that are looked at to find enough different candidates


@dataclass(frozen=True)
class Choice:
    """Some values, each as likely as the others."""

    values: Sequence[Any]

    def at(self, place: float) -> Any:
        """Returns the value at a place from 0 to 1."""
        return self.values[int(place * len(self.values))]


@dataclass(frozen=True)
class Interval:
    """The numbers from `low` to `high`. If both are whole, so are the others, and `high` is among them."""

    low: float
    high: float
    is_log: bool = False

    def at(self, place: float) -> float:
        """Returns the value at a place from 0 to 1, with three digits so that it can be typed."""
        is_whole = isinstance(self.low, int) and isinstance(self.high, int)
        end = self.high + 1 if is_whole else self.high
        value = self.low * (end / self.low) ** place if self.is_log else self.low + (end - self.low) * place
        rounded = math.floor(value) if is_whole else float(_THREE_DIGITS.create_decimal_from_float(value))
        return min(max(rounded, self.low), self.high)


Range = Choice | Interval


def draw_candidates(space: Mapping[str, Range], count: int) -> list[dict[str, Any]]:
    """Returns so many different candidates, or all that there are. A larger count only adds to a smaller one's."""
    choices = [values.values for values in space.values() if isinstance(values, Choice)]
    points: Iterator[tuple[Any, ...]] = _quasi_random_points(space, max(_FEWEST_POINTS, 4 * count))
    if len(choices) == len(space):  # the sequence may miss a few points of a large grid
        count = min(count, math.prod(map(len, choices)))
        points = chain(points, product(*choices))
    different: dict[str, tuple[Any, ...]] = {}
    for point in points:
        different.setdefault(repr(point), point)
        if len(different) == count:
            break
    return [dict(zip(space, point, strict=True)) for point in different.values()]


def _quasi_random_points(space: Mapping[str, Range], count: int) -> Iterator[tuple[Any, ...]]:
    """Yields at least so many points of Sobol's sequence.

    Each key's axis is shifted by an amount that its name decides, and is not scrambled by SciPy. So no version of
    SciPy changes the points, and spaces that start with the same keys give those keys the same values.
    """
    shifts = [random.Random(key).random() for key in space]
    for places in qmc.Sobol(len(space), scramble=False).random_base2(math.ceil(math.log2(count))):
        shifted = ((places + shifts) % 1).tolist()
        yield tuple(values.at(place) for values, place in zip(space.values(), shifted, strict=True))
