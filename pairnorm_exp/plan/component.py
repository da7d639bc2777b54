"""A class or function that the config names, with its arguments."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .moved import first_name

_BUILT_IN = "pairnorm_exp."


@dataclass(frozen=True)
class Component:
    """A class or function named by `_target_`, with its arguments."""

    target: str
    arguments: str = "{}"  # as JSON, so that a component is hashable
    source: str = ""  # a hash of a plug-in's code; the plan fills it in
    name: str = field(default="", compare=False)
    ignores: tuple[str, ...] = field(default=(), compare=False)  # settings that change nothing for it

    @property
    def options(self) -> dict[str, Any]:
        return json.loads(self.arguments)

    def with_options(self, options: Mapping[str, Any]) -> "Component":
        """Returns this component with other arguments."""
        return replace(self, arguments=json.dumps(options, sort_keys=True))

    @property
    def built_in(self) -> bool:
        return self.target.startswith(_BUILT_IN)

    @property
    def versioned_as(self) -> str:
        """The component's entry in `numerics.VERSIONS`."""
        return first_name(self.target) if self.built_in else "plug-in"
