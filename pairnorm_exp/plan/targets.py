"""Finds, checks and calls the code that a `_target_` names."""

import inspect
import json
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from ..errors import ConfigError
from .component import Component
from .values import checked


def locate(target: str) -> Callable[..., Any]:
    """Imports and returns the class or function that `module.name` names."""
    try:
        found = pkgutil.resolve_name(target)
    except ConfigError:  # a module of ours has said what it lacks
        raise
    except Exception as error:  # importing a user's file can raise anything
        raise ConfigError(
            f"_target_={target} cannot be imported ({type(error).__name__}: {error}). "
            "Write it as module.Class, with the module installed or in the current folder."
        ) from error
    if not callable(found):
        raise ConfigError(f"_target_={target} is not a class or function. Write it as module.Class.")
    return found


def naming(function: Callable[..., Any], options: Mapping[str, Any]) -> Component:
    """Returns the component that names this function, with these arguments."""
    return Component(f"{function.__module__}.{function.__name__}", json.dumps(dict(options), default=str))


def parameters(component: Component) -> dict[str, inspect.Parameter]:
    """Returns the parameters of the component's class or function."""
    return dict(inspect.signature(locate(component.target)).parameters)


def typed(group: str, component: Component) -> Component:
    """Checks a built-in component's options against its annotations, and converts them to those types.

    So `dropout=0` and `dropout=0.0` share a key. A plug-in's annotations are its own business.
    """
    if not component.built_in:
        return component
    options = component.options
    for name, value in options.items():
        adapter = _adapter(component.target, name)
        if adapter is not None:
            options[name] = checked(adapter, value, f"{group}.{name}")
    return component.with_options(options)


@cache
def _adapter(target: str, option: str) -> TypeAdapter[Any] | None:
    """Returns the checker for an option's annotation. A class that takes **kwargs passes them on to its bases."""
    found = locate(target)
    owners = found.__mro__[:-1] if isinstance(found, type) else (found,)
    for owner in owners:
        parameter = inspect.signature(owner).parameters.get(option)
        if parameter and parameter.annotation is not parameter.empty:
            return TypeAdapter(parameter.annotation, config=ConfigDict(arbitrary_types_allowed=True))
    return None


def check_call(group: str, component: Component, *args: Any, **kwargs: Any) -> None:
    """Refuses a component whose signature does not fit these arguments and its own options."""
    signature = inspect.signature(locate(component.target))
    try:
        signature.bind(*args, **kwargs, **component.options)
    except TypeError as error:
        absent = re.fullmatch(r"missing a required .*argument: '(\w+)'", str(error))
        fix = f"Add +{group}.{absent[1]}=VALUE. " if absent else ""
        raise ConfigError(
            f"{group}={component.name} cannot be built: {error}. {fix}"
            f"{component.target} takes: {', '.join(signature.parameters) or 'no arguments'}."
        ) from error


def call(component: Component, *args: Any, **kwargs: Any) -> Any:
    """Calls the component with these arguments and its own options."""
    return locate(component.target)(*args, **kwargs, **_instantiated(component.options))


def deferred(section: dict[str, Any]) -> partial[Any]:
    """Returns a nested `_target_` with its arguments bound, for its owner to complete."""
    return partial(locate(section["_target_"]), **_arguments(section))


def _arguments(section: dict[str, Any]) -> dict[str, Any]:
    return {key: _instantiated(value) for key, value in section.items() if key != "_target_"}


def _instantiated(value: Any) -> Any:
    """Calls the `_target_`s that an argument holds, such as a dataset's transform."""
    if isinstance(value, list):
        return [_instantiated(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "_target_" in value:
        return deferred(value)()
    return _arguments(value)


def named_in(value: Any) -> Iterator[str]:
    """Yields every `_target_` in a config."""
    if isinstance(value, dict):
        if value.get("_target_"):
            yield value["_target_"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from named_in(item)
