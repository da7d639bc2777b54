"""Turns Hydra's pages of explanation into a line or two."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.core.config_loader import ConfigLoader
from hydra.errors import HydraException
from omegaconf.errors import InterpolationKeyError, MissingMandatoryValue, OmegaConfBaseException

from ..errors import ConfigError
from ..plan import GROUPS

_EXTRAS = {"submitit": "slurm", "optuna": "optuna"}  # a word in an option's name, and the extra that installs it
_MOST_LINES = 3  # of an error that has no better explanation


class UnknownKey(ConfigError):
    """Is raised for an override of a key that the config does not have."""

    key = ""


@contextmanager
def short_config_errors(loader: ConfigLoader) -> Iterator[None]:
    """Turns any error of Hydra's or OmegaConf's into a ConfigError that says what to type."""
    try:
        yield
    except MissingMandatoryValue as error:
        raise ConfigError(f"{error.full_key} has no value. Add {error.full_key}=VALUE to the command.") from error
    except (HydraException, OmegaConfBaseException) as error:
        raise _explained(error, loader) from error


def _explained(error: Exception, loader: ConfigLoader) -> ConfigError:
    text = str(error)
    cause = error.__cause__

    not_found = re.search(r"Could not find '(?P<group>[\w/]+)/(?P<option>[^']*)'", text)
    if not_found:
        return _unknown_option(not_found["group"], not_found["option"], loader)

    not_overridden = re.search(r"Could not override '(?P<key>[^']*)'", text)
    if not_overridden and isinstance(cause, OmegaConfBaseException):
        return _unknown_key(not_overridden["key"], cause)

    if isinstance(error, InterpolationKeyError):
        return ConfigError(f"{error.full_key}: {text.splitlines()[0]}. To keep ${{ as text, write \\${{.")

    override = getattr(error, "override", None)
    if override:
        return ConfigError(f"Cannot read '{override}'. Write key=value, a list as key=[1,2], and a sweep as key=1,2.")

    lines = [line.strip() for line in f"{text}\n{cause or ''}".splitlines() if line.strip()]
    return ConfigError(" ".join(lines[:_MOST_LINES]).removesuffix(":"))


def _unknown_option(group: str, option: str, loader: ConfigLoader) -> ConfigError:
    message = f"{group}={option} is not an option. Allowed: {', '.join(loader.get_group_options(group))}."
    for word, extra in _EXTRAS.items():
        if word in option:
            message += f" Install pairnorm-exp's `{extra}` extra."
    return ConfigError(message)


def _unknown_key(key: str, cause: OmegaConfBaseException) -> UnknownKey:
    section, _, _ = str(cause.full_key).rpartition(".")
    allowed = {str(name) for name in cause.parent_node or ()}
    allowed.discard("hydra")
    if not section:  # these groups have no key of their own in the config
        allowed |= {"experiment", "method"}

    message = f"{key} is not a key. Allowed there: {', '.join(sorted(allowed))}."
    if section == "hydra.sweeper":
        message += "\nFor a search, add hydra/sweeper=optuna."
    elif section in GROUPS or "_target_" in allowed:
        message += f"\nTo pass a new argument to a plug-in, write +{key}=VALUE."
    error = UnknownKey(message)
    error.key = key
    return error
