"""Lists the jobs that a command's overrides stand for. A job is a list of lines such as `depth=2`, one for each key."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, product

from hydra.core.override_parser.types import IntervalSweep, Override

from ..errors import ConfigError
from ..plan import MAX_JOBS


class Space:
    """Holds the values that each key takes. Of two overrides of one key the later counts, in the earlier's place."""

    def __init__(self, overrides: Sequence[Override]) -> None:
        by_key = {override.get_key_element(): override for override in overrides}
        self.overrides = list(by_key.values())
        self.sweeps = [override for override in self.overrides if override.is_sweep_override()]
        # An axis has a line for each value. It is cut just above the limit, because a range may be vast.
        self.axes = [list(islice(_axis_lines(override), MAX_JOBS + 1)) for override in self.overrides]
        for override, axis in zip(self.overrides, self.axes, strict=True):
            if not axis:
                raise ConfigError(f"{override.input_line} is empty. Give at least one value.")

    @property
    def swept(self) -> list[str]:
        """Returns the keys that are swept."""
        return [override.key_or_group for override in self.sweeps]

    @property
    def first(self) -> list[str]:
        """Returns the job in which each key has its first value."""
        return [axis[0] for axis in self.axes]

    def grid(self) -> list[list[str]]:
        """Returns a job for every combination of values."""
        for override in self.sweeps:
            if not override.is_discrete_sweep():
                raise ConfigError(
                    f"{override.input_line} needs a search. Add hydra/sweeper=optuna, or list values, or write "
                    f"tune=N 'space.{override.input_line}'."
                )
        if math.prod(len(axis) for axis in self.axes) > MAX_JOBS:
            raise ConfigError(
                f"This sweep has over {MAX_JOBS:,} jobs. Give depth, norm.scale and seed as [lists], or split it."
            )
        return [list(lines) for lines in product(*self.axes)]

    def narrowed(self, overrides: Sequence[Override]) -> "Space":
        """Returns the space in which these overrides take the place of those of the same keys."""
        return Space([*self.overrides, *overrides])

    def corners(self) -> list[list[str]]:
        """Returns the first job, and those that differ from it in one key: by another choice, or by a range's end."""
        jobs = [self.first]
        for place, (override, axis) in enumerate(zip(self.overrides, self.axes, strict=True)):
            other_lines = axis[1:]
            if not override.is_choice_sweep():
                other_lines = other_lines[-1:]
            for line in other_lines:
                job = list(self.first)
                job[place] = line
                jobs.append(job)
        return jobs


def _axis_lines(override: Override) -> Iterator[str]:
    """Yields a line for each value of an override or, for an interval, for its two ends."""
    key = override.get_key_element()
    value = override.value()
    if isinstance(value, IntervalSweep):
        start = value.start or 0
        end = value.end or 0
        if start >= end:
            raise ConfigError(f"{override.input_line} is empty. Give the lower end first.")
        if not isinstance(end, int):  # an interval of floats leaves its end out
            end = math.nextafter(end, start)
        yield f"{key}={start}"
        yield f"{key}={end}"
    elif override.is_sweep_override():
        for choice in override.sweep_string_iterator():
            is_no_option = choice == "null" and key in ("method", "experiment")  # Hydra takes no null there
            yield f"~{key}" if is_no_option else f"{key}={choice}"
    else:
        yield str(override.input_line)
