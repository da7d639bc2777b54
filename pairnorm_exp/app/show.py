"""--help and --cfg job."""

import textwrap
from pathlib import Path
from string import Template
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import Container, OmegaConf

from ..errors import ConfigError
from ..plan import GROUPS
from .composition import Composer, without_hydra
from .explain import explaining


def help_text(composer: Composer) -> str:
    """Hydra's own help takes twice as long, because it walks every group of every plug-in."""
    groups = (f"{g}: {', '.join(composer.loader.get_group_options(g))}" for g in (*GROUPS, "method", "experiment"))
    listed = "\n".join(textwrap.fill(line, 80, initial_indent="  ", subsequent_indent="    ") for line in groups)
    keys = OmegaConf.to_yaml(_values(composer, composer.space.first))
    template = Template(Path(__file__).with_name("help.txt").read_text())
    return template.substitute(groups=listed, keys=textwrap.indent(keys, "  "))


def job_configs(composer: Composer, searching: bool) -> str:
    """One YAML document: the first job's config, and in comments how each other job differs from it."""
    from ..plan.job import flat

    space, package = composer.space, composer.command.package
    first, *others = (_values(composer, lines) for lines in (space.corners() if searching else space.grid()))
    shown = first if package in (None, "_global_") else OmegaConf.select(OmegaConf.create(first), str(package))
    if shown is None:
        raise ConfigError(f"--package {package} is not in the config. Allowed: {', '.join(first)}.")
    lines = [f"# @package {package}"] if shown is not first and isinstance(shown, Container) else []
    lines.append(OmegaConf.to_yaml(shown).rstrip() if isinstance(shown, dict | Container) else str(shown))
    if others:
        lines.append(f"# Above is the first job of: {' '.join(str(one.input_line) for one in space.sweeps)}")
        lines.append(f"# The {'corners of the search' if searching else 'others'} differ from it in:")
    for number, other in enumerate(map(flat, others), 1):
        changed = [f"{key}={value}" for key, value in other.items() if flat(first).get(key, ...) != value]
        lines.append(f"# {number}: " + " ".join([*changed, *(f"~{key}" for key in flat(first) if key not in other)]))
    return "\n".join(lines)


def _values(composer: Composer, lines: list[str]) -> Any:
    cfg = composer.load_job(lines)
    HydraConfig.instance().set_config(cfg)
    with explaining(composer.loader):
        return OmegaConf.to_container(without_hydra(cfg), resolve=composer.command.resolve)
