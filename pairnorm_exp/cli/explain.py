"""Turns Hydra's pages of explanation into a line or two."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.errors import HydraException
from omegaconf.errors import InterpolationKeyError, MissingMandatoryValue, OmegaConfBaseException

from ..errors import ConfigError, UnknownKey
from ..plan import flat, within
from ..wording import nearest_keys

_EXTRAS = {"submitit": "slurm", "optuna": "optuna"}  # a word in an option's name, and the extra that installs it
_MOST_LISTED = 25  # options
_MOST_LINES = 3  # of an error that has no better explanation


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
        return UnknownKey(not_overridden["key"])

    if isinstance(error, InterpolationKeyError):
        return ConfigError(f"{error.full_key}: {text.splitlines()[0]}. To keep ${{ as text, write \\${{.")

    override = getattr(error, "override", None)
    if override:
        return ConfigError(f"Cannot read '{override}'. Write key=value, a list as key=[1,2], and a sweep as key=1,2.")

    lines = [line.strip() for line in f"{text}\n{cause or ''}".splitlines() if line.strip()]
    return ConfigError(" ".join(lines[:_MOST_LINES]).removesuffix(":"))


def _unknown_option(group: str, option: str, loader: ConfigLoader) -> ConfigError:
    options = loader.get_group_options(group)
    nearest = get_close_matches(option.casefold(), options, n=1, cutoff=0.75)
    if nearest:
        advice = f"Did you mean {nearest[0]}?"
    elif len(options) > _MOST_LISTED:
        advice = "docs/reference/keys.md lists them."
    else:
        advice = f"Allowed: {', '.join(options)}."
    message = f"{group}={option} is not an option. {advice}"
    for word, extra in _EXTRAS.items():
        if word in option:
            message += f" Install pairnorm-exp's `{extra}` extra."
    return ConfigError(message)


def explained_key(key: str, config: dict[str, Any]) -> UnknownKey:
    """Returns the refusal of a key that this config lacks, with the nearest one that it has."""
    keys = {*flat(config), *config, "experiment", "method", "space"}
    keys = {name for name in keys if not within(name, [key])}  # a YAML file or a + may have brought it in
    is_hydras = key.startswith("hydra")
    known = [name for name in keys if name.startswith("hydra") == is_hydras and "space." not in name]
    section = key.rpartition(".")[0]
    sentences = []
    if nearest := nearest_keys(key, known):
        sentences.append(f"Did you mean {' or '.join(nearest)}?")
    elif siblings := [name.rpartition(".")[2] for name in sorted(known) if section and name.startswith(f"{section}.")]:
        sentences.append(f"Allowed there: {', '.join(siblings)}.")
    else:
        sentences.append("pairnorm --help lists the common ones, and --cfg job all.")
    if section == "hydra.sweeper":
        sentences.append("For a search, add hydra/sweeper=optuna.")
    elif f"{section}._target_" in keys:
        sentences.append(f"To pass a new argument to a plug-in, write +{key}=VALUE.")
    return UnknownKey(key, " ".join(sentences))


def explained_yaml_error(error: Exception) -> ConfigError:
    """Returns the refusal of a YAML file that could not be read or merged."""
    if isinstance(error, RecursionError):
        return ConfigError("Some YAML files name each other, or themselves, in their `defaults`. Break that circle.")
    return ConfigError(f"A YAML file cannot be used: {' '.join(str(error).split()) or type(error).__name__}")
