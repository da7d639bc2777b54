"""Writes what --help and --cfg job print."""

import textwrap
from pathlib import Path
from string import Template
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import Container, OmegaConf

from ..errors import ConfigError
from ..plan import CONF, GROUPS, flat
from .composition import Composer, without_hydra
from .explain import short_config_errors

_HELP_WIDTH = 80


def help_text(composer: Composer) -> str:
    """Returns the text of --help. Hydra's own takes twice as long, because it walks every group of every plug-in."""
    groups = []
    options = {group: composer.loader.get_group_options(group) for group in (*GROUPS, "method", "experiment")}
    users_methods = [name for name in options["method"] if not (CONF / "method" / f"{name}.yaml").is_file()]
    options["method"] = [*users_methods, "a model's name", "or a mix such as gcn_pairnorm, gcn_residual or gcn_fp"]
    for group, names in options.items():
        line = f"{group}: {', '.join(names)}"
        groups.append(textwrap.fill(line, _HELP_WIDTH, initial_indent="  ", subsequent_indent="    "))
    template = Template(Path(__file__).with_name("help.txt").read_text())
    return template.substitute(groups="\n".join(groups)).rstrip()


def job_configs(composer: Composer, searching: bool) -> str:
    """Returns one YAML document: the first job's config, and in comments how each other job differs from it."""
    space = composer.space
    jobs = space.corners() if searching else space.grid()
    first, *others = [_config_values(composer, job) for job in jobs]
    lines = [_package_yaml(first, composer.command.package)]
    if others:
        sweeps = " ".join(str(override.input_line) for override in space.sweeps)
        lines.append(f"# Above is the first job of: {sweeps}")
        lines.append(f"# The {'corners of the search' if searching else 'others'} differ from it in:")
    for number, other in enumerate(others, start=1):
        lines.append(f"# {number}: {' '.join(_changes(first, other))}")
    return "\n".join(lines)


def _package_yaml(config: dict[str, Any], package: str | None) -> str:
    """Returns the part of the config that --package names, or all of it."""
    if package is None or package == "_global_":
        return OmegaConf.to_yaml(config).rstrip()
    part = OmegaConf.select(OmegaConf.create(config), package)
    if part is None:
        raise ConfigError(f"--package {package} is not in the config. Allowed: {', '.join(config)}.")
    if isinstance(part, Container):
        return f"# @package {package}\n{OmegaConf.to_yaml(part).rstrip()}"
    return str(part)


def _changes(first: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """Returns the overrides that would turn the first config into the other."""
    before = flat(first)
    after = flat(other)
    changed = [f"{key}={value}" for key, value in after.items() if key not in before or before[key] != value]
    removed = [f"~{key}" for key in before if key not in after]
    return changed + removed


def _config_values(composer: Composer, lines: list[str]) -> Any:
    """Returns one job's config as plain dicts and lists, resolved only under --resolve."""
    cfg = composer.load_job(lines)
    HydraConfig.instance().set_config(cfg)
    with short_config_errors(composer.loader):
        return OmegaConf.to_container(without_hydra(cfg), resolve=composer.command.resolve)
