"""Finds, checks and calls the code that a `_target_` names."""

import inspect
import json
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from ..errors import ConfigError, one_line
from . import GROUPS, values
from .component import Component
from .values import checked

# Each of these subclasses gives its parent's numbers in less time, so the trials keep the parent's name in their keys.
QUICKER_NORMS = {"torch_geometric.nn.DiffGroupNorm": "pairnorm_exp.nn.dgn.DiffGroupNorm"}
_GUARD: ContextVar[Callable[[str], None] | None] = ContextVar("guard", default=None)


@contextmanager
def guarded_by(guard: Callable[[str], None] | None) -> Iterator[None]:
    """Inside the block, `guard` sees each target before it is imported, and may refuse it by raising."""
    token = _GUARD.set(guard)
    try:
        yield
    finally:
        _GUARD.reset(token)


def locate(target: str, key: str = "_target_") -> Callable[..., Any]:
    """Imports and returns the class or function that `module.name` names. An error calls it the value of `key`."""
    guard = _GUARD.get()
    if guard:
        guard(target)
    try:
        found = pkgutil.resolve_name(target)
    except ConfigError:  # a module of ours has said what it lacks
        raise
    except Exception as error:  # importing a user's file can raise anything
        raise ConfigError(
            f"{key}={target} cannot be imported ({type(error).__name__}: {error}). "
            "Write it as module.name, with the module installed or in the current folder."
        ) from error
    if not callable(found):
        raise ConfigError(f"{key}={target} is not a class or function. Write it as module.name.")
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
    """Returns the checker for an option's annotation. A class that takes **kwargs passes them on to its bases.

    An annotation that is text is looked up in `values` too, since a norm's module does not import that.
    """
    found = locate(target)
    owners = found.__mro__[:-1] if isinstance(found, type) else (found,)
    for owner in owners:
        parameter = inspect.signature(owner, eval_str=True, locals=vars(values)).parameters.get(option)
        if parameter and parameter.annotation is not parameter.empty:
            return TypeAdapter(parameter.annotation, config=ConfigDict(arbitrary_types_allowed=True))
    return None


def check_call(group: str, component: Component, *args: Any, **kwargs: Any) -> None:
    """Refuses a component whose signature does not fit these arguments and its own options."""
    signature = inspect.signature(locate(component.target))
    try:
        signature.bind(*args, **kwargs, **component.options)
    except TypeError as error:
        raise ConfigError(
            f"{_setting(group, component)} cannot be built: {error}. {_how_to_add(group, error)}"
            f"{component.target} takes: {', '.join(signature.parameters) or 'no arguments'}."
        ) from error


def check_function(key: str, component: Component, given: Sequence[str] = (), offered: Sequence[str] = ()) -> None:
    """Refuses a function, or a class of callable objects, that could not be called with these arguments.

    Args:
        given: the names of the arguments that it always gets, in their order.
        offered: the arguments that it gets if it names them.
    """
    is_class = isinstance(locate(component.target), type)
    if is_class:
        check_call(key, component)
    try:
        function = as_function(component)
    except Exception as error:  # a user's class may raise anything
        raise ConfigError(f"{_setting(key, component)} cannot be built ({one_line(error)}).") from error
    try:
        if is_class:
            bind_arguments(function, given, offered)
        else:
            bind_arguments(locate(component.target), given, offered, **component.options)
    except TypeError as error:
        fix = "" if is_class else _how_to_add(key, error)
        gets = ", ".join(given) or f"whichever of {', '.join(offered)} it names"
        raise ConfigError(
            f"{_setting(key, component)} cannot be called: {error}. It gets {gets}. {fix}".strip()
        ) from error


def bind_arguments(function: Any, given: Sequence[str], offered: Sequence[str], /, **options: Any) -> None:
    """Raises a TypeError if the function does not take these arguments. `check_function` explains them."""
    _signature(function).bind(*given, **dict.fromkeys(asked_for(function, offered)), **options)


def asked_for(function: Any, offered: Iterable[str]) -> list[str]:
    """Returns those of the offered arguments that the function names. One that takes **kwargs gets them all."""
    parameters = _signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return [name for name in offered if takes_any or name in parameters]


def _signature(function: Any) -> inspect.Signature:
    """Returns the signature with which a function or an object is called. A torch module's is that of its `forward`."""
    return inspect.signature(function if isinstance(function, type) else getattr(function, "forward", function))


def _setting(key: str, component: Component) -> str:
    """Returns the override that names the component."""
    return f"{key}={component.name}" if key in GROUPS else f"{key}._target_={component.target}"


def _how_to_add(key: str, error: TypeError) -> str:
    """Returns a sentence with the override for the argument that the error misses, or nothing for another error."""
    absent = re.fullmatch(r"missing a required .*argument: '(\w+)'", str(error))
    return f"Add +{key}.{absent[1]}=VALUE. " if absent else ""


def as_function(component: Component) -> Callable[..., Any]:
    """Returns a function with the component's options filled in or, for a class, an instance made with them."""
    found = locate(component.target)
    return call(component) if isinstance(found, type) else partial(found, **_instantiated(component.options))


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


def foreign_targets(component: Component) -> list[str]:
    """Returns the component's own `_target_`, unless that is built in, and those among its arguments."""
    nested = list(named_in(component.options))
    return nested if component.built_in else [component.target, *nested]
