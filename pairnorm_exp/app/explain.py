"""Turns Hydra's pages of explanation into a line or two."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.core.config_loader import ConfigLoader
from hydra.errors import HydraException
from omegaconf.errors import InterpolationKeyError, MissingMandatoryValue, OmegaConfBaseException

from ..errors import ConfigError
from ..plan import GROUPS

_EXTRAS = {"submitit": "slurm", "optuna": "optuna"}


class UnknownKey(ConfigError):
    key = ""


@contextmanager
def explaining(loader: ConfigLoader) -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise ConfigError(f"{error.full_key} has no value. Add {error.full_key}=VALUE to the command.") from error
    except (HydraException, OmegaConfBaseException) as error:
        raise _explained(error, loader) from error


def _explained(error: Exception, loader: ConfigLoader) -> ConfigError:
    text, cause = str(error), error.__cause__
    if found := re.search(r"Could not find '([\w/]+)/([^']*)'", text):
        options = ", ".join(loader.get_group_options(found[1]))
        extra = "".join(f" Install pairnorm-exp's `{e}` extra." for name, e in _EXTRAS.items() if name in found[2])
        return ConfigError(f"{found[1]}={found[2]} is not an option. Allowed: {options}.{extra}")
    if (found := re.search(r"Could not override '([^']*)'", text)) and isinstance(cause, OmegaConfBaseException):
        group, _, _ = str(cause.full_key).rpartition(".")
        keys = {*map(str, cause.parent_node or ()), *([] if group else ["experiment", "method"])} - {"hydra"}
        hint = f"\nTo pass a new argument to a plug-in, write +{found[1]}=VALUE." if group in GROUPS else ""
        hint += "\nFor a search, add hydra/sweeper=optuna." if group == "hydra.sweeper" else ""
        unknown = UnknownKey(f"{found[1]} is not a key. Allowed there: {', '.join(sorted(keys))}.{hint}")
        unknown.key = found[1]
        return unknown
    if isinstance(error, InterpolationKeyError):
        return ConfigError(f"{error.full_key}: {text.splitlines()[0]}. To keep ${{ as text, write \\${{.")
    if override := getattr(error, "override", None):
        return ConfigError(f"Cannot read '{override}'. Write key=value, a list as key=[1,2], and a sweep as key=1,2.")
    lines = [line.strip() for line in f"{text}\n{cause or ''}".splitlines() if line.strip()]
    return ConfigError(" ".join(lines[:3]).removesuffix(":"))
