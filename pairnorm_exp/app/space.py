"""The jobs that a list of overrides stands for."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, product

from hydra.core.override_parser.types import IntervalSweep, Override

from ..errors import ConfigError
from ..plan import MAX_JOBS


class Space:
    """Of two overrides of one key the later counts, in the place of the earlier."""

    def __init__(self, overrides: Sequence[Override]) -> None:
        self.overrides = list({override.get_key_element(): override for override in overrides}.values())
        self.sweeps = [override for override in self.overrides if override.is_sweep_override()]
        self.axes = [list(islice(_lines(override), MAX_JOBS + 1)) for override in self.overrides]
        for override, axis in zip(self.overrides, self.axes, strict=True):
            if not axis:
                raise ConfigError(f"{override.input_line} is empty. Give at least one value.")

    @property
    def swept(self) -> list[str]:
        return [override.key_or_group for override in self.sweeps]

    @property
    def first(self) -> list[str]:
        return [axis[0] for axis in self.axes]

    def grid(self) -> list[list[str]]:
        for override in self.sweeps:
            if not override.is_discrete_sweep():
                raise ConfigError(f"{override.input_line} needs a search. Add hydra/sweeper=optuna, or list values.")
        if math.prod(map(len, self.axes)) > MAX_JOBS:
            raise ConfigError(
                f"This sweep has over {MAX_JOBS:,} jobs. Give depth, norm.scale and seed as [lists], or split it."
            )
        return [list(lines) for lines in product(*self.axes)]

    def corners(self) -> list[list[str]]:
        """The first job, and from it each choice and both ends of each range, one key at a time."""
        jobs = [self.first]
        for place, (override, axis) in enumerate(zip(self.overrides, self.axes, strict=True)):
            for line in axis[1:] if override.is_choice_sweep() else axis[1:][-1:]:
                jobs.append([*self.first[:place], line, *self.first[place + 1 :]])
        return jobs


def _lines(override: Override) -> Iterator[str]:
    key, value = override.get_key_element(), override.value()
    if isinstance(value, IntervalSweep):
        start, end = value.start or 0, value.end or 0
        if start >= end:
            raise ConfigError(f"{override.input_line} is empty. Give the lower end first.")
        yield from (f"{key}={one}" for one in (start, end if isinstance(end, int) else math.nextafter(end, start)))
    elif override.is_sweep_override():
        yield from (f"{key}={one}" for one in override.sweep_string_iterator())
    else:
        yield str(override.input_line)
