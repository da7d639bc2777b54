"""Command-line overrides → checked jobs, through Hydra's composer. Nothing here imports torch."""

import re
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from ..errors import ConfigError
from ..plan.config import GROUPS, parse
from ..store.manifest import Job, check_sweep

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # wheel, or checkout
MAX_JOBS, MAX_TRIALS = 5_000, 1_000_000
_PLUG_IN_OPTIONS = {"dataset": "pyg", "model": "custom", "norm": "custom"}


@dataclass(frozen=True)
class Composition:
    master: DictConfig  # the first job's config, with Hydra's own node
    jobs: list[Job]
    swept: list[str]
    multirun: bool


class Composer:
    def __init__(
        self, config_dir: str | None = None, config_name: str | None = None, config_path: str | None = None
    ) -> None:
        search_path = create_config_search_path(str(Path(config_path).absolute() if config_path else CONF))
        if config_dir is not None:
            extra = Path(config_dir).absolute()
            if not extra.is_dir():
                raise ConfigError(f"--config-dir {config_dir} is not a folder.")
            search_path.prepend("command-line", f"file://{extra}", SearchPathQuery(provider="schema"))
            for file in extra.glob("*/*.yaml"):
                if (CONF / file.relative_to(extra)).exists():
                    print(
                        f"Warning: {file} is ignored, because a built-in file has its name. Rename it.", file=sys.stderr
                    )
        self.loader, self.name = ConfigLoaderImpl(search_path), config_name or "config"

    def compose(self, arguments: Sequence[str], multirun: bool, data_given: bool = False) -> Composition:
        with self.explaining():
            given = self._parse(arguments)
            for override in given:
                key = override.key_or_group
                if override.is_sweep_override() and (key == "experiment" or key.startswith(("hydra.", "hydra/"))):
                    raise ConfigError(f"{override.input_line}: {key} cannot be swept. Run one command for each value.")
            own = [str(o.input_line) for o in given if o.is_hydra_override()]
            task = [o for o in given if not o.is_hydra_override()]
            keys = {o.key_or_group for o in task}
            # A plug-in starts from an empty option, not from the default's arguments.
            implied = [
                f"{g}={option}" for g, option in _PLUG_IN_OPTIONS.items() if f"{g}._target_" in keys and g not in keys
            ]
            implied += ["dataset=pyg"] if data_given and "dataset" not in keys else []
            preset = self._preset_sweep([*own, *(str(o.input_line) for o in task if o.key_or_group == "experiment")])
            overrides = [*preset, *self._parse(implied), *task]
            swept = _swept(overrides)
            [expanded] = BasicSweeper.split_arguments(overrides, None)
            expanded = [[re.sub(r"^(~[^=]*)=null$", r"\1", line) for line in lines] for lines in expanded]
            master = self._load([*expanded[0], *own])
            jobs = [_checked(master, expanded[0], data_given)]
            jobs += [
                _checked(self.loader.load_sweep_config(master, lines), lines, data_given) for lines in expanded[1:]
            ]
        check_sweep(jobs)
        trials = sum(len(job.config.depth) * len(job.config.scale) * len(job.config.seed) for job in jobs)
        if trials > MAX_TRIALS:
            raise ConfigError(
                f"This sweep has {trials:,} trials; the limit is {MAX_TRIALS:,}. Split it; parts share a store."
            )
        launched = not master.hydra.launcher._target_.endswith("BasicLauncher")
        multirun = multirun or launched or bool(swept) or master.hydra.mode == RunMode.MULTIRUN
        master.hydra.mode = RunMode.MULTIRUN if multirun else RunMode.RUN
        return Composition(master, jobs, swept, multirun)

    def help(self) -> str:
        """Hydra's own help takes twice as long, because it walks every group of every plug-in."""
        cfg = self._load([])
        groups = (f"{g}: {', '.join(self.loader.get_group_options(g))}" for g in (*GROUPS, "method", "experiment"))
        listed = "\n".join(textwrap.fill(line, 80, initial_indent="  ", subsequent_indent="    ") for line in groups)
        keys = OmegaConf.to_yaml({key: value for key, value in cfg.items_ex(resolve=False) if key != "hydra"})
        return Template(_PACKAGE.joinpath("app", "help.txt").read_text()).substitute(
            groups=listed, keys=textwrap.indent(keys, "  ")
        )

    def _parse(self, arguments: Sequence[str]) -> list[Override]:
        return OverridesParser.create(self.loader).parse_overrides(list(arguments))

    def _load(self, overrides: list[str]) -> DictConfig:
        return self.loader.load_configuration(self.name, overrides, RunMode.RUN)

    def _preset_sweep(self, overrides: list[str]) -> list[Override]:
        if not overrides and self.name == "config":
            return []
        params = self._load(overrides).hydra.sweeper.get("params") or {}
        return self._parse([f"{key}={value}" for key, value in params.items()])

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns Hydra's pages of explanation into a line or two."""
        try:
            yield
        except MissingMandatoryValue as error:
            raise ConfigError(f"{error.full_key} has no value. Add {error.full_key}=VALUE to the command.") from error
        except (HydraException, OmegaConfBaseException) as error:
            raise ConfigError(self._explain(error)) from error

    def _explain(self, error: Exception) -> str:
        text, cause = str(error), error.__cause__
        if found := re.search(r"Could not find '([\w/]+)/([^']*)'", text):
            options = ", ".join(self.loader.get_group_options(found[1]))
            extra = " For submitit, install pairnorm-exp's `slurm` extra." if "submitit" in found[2] else ""
            return f"{found[1]}={found[2]} is not an option. Allowed: {options}.{extra}"
        if (found := re.search(r"Could not override '([^']*)'", text)) and isinstance(cause, OmegaConfBaseException):
            group, _, _ = str(cause.full_key).rpartition(".")
            keys = {*map(str, cause.parent_node or ()), *([] if group else ["experiment", "method"])} - {"hydra"}
            hint = f"\nTo pass a new argument to a plug-in, write +{found[1]}=VALUE." if group in GROUPS else ""
            return f"{found[1]} is not a key. Allowed there: {', '.join(sorted(keys))}.{hint}"
        if override := getattr(error, "override", None):
            return f"Cannot read '{override}'. Write key=value, a list as key=[1,2], and a sweep as key=1,2."
        lines = [line.strip() for line in f"{text}\n{cause or ''}".splitlines() if line.strip()]
        return " ".join(lines[:3])


def _swept(overrides: list[Override]) -> list[str]:
    """The keys that take several values, after the command line has replaced the preset's."""
    last = {override.get_key_element(): override for override in overrides}
    swept, jobs = [], 1
    for override in last.values():
        if override.is_sweep_override() and override.is_discrete_sweep():
            swept.append(override.key_or_group)
            jobs *= sum(1 for _ in zip(range(MAX_JOBS + 1), override.sweep_string_iterator(), strict=False))
            if not jobs:
                raise ConfigError(f"{override.input_line} is empty. Give at least one value.")
    if jobs > MAX_JOBS:
        raise ConfigError(
            f"This sweep has over {MAX_JOBS:,} jobs. Give depth, norm.scale and seed as [lists], or split it."
        )
    return swept


def _checked(cfg: DictConfig, overrides: list[str], data_given: bool) -> Job:
    return to_job(
        OmegaConf.masked_copy(cfg, [str(key) for key in cfg if key != "hydra"]),
        cfg.hydra.runtime.choices,
        overrides,
        data_given,
    )


def to_job(cfg: DictConfig, choices: Mapping[str, Any], overrides: list[str], data_given: bool) -> Job:
    if data_given:
        cfg.dataset._target_ = "torch_geometric.data.Data"
    resolved: Any = OmegaConf.to_container(cfg, resolve=True, throw_on_missing=True)
    names = {group: str(choices.get(group)) for group in GROUPS}
    for line in overrides:
        if found := re.fullmatch(r"\+*(\w+)\._target_=.*?(\w+)'?", line):
            names[found[1]] = found[2]
    names |= {"dataset": "data"} if data_given else {}
    names |= {"method": choices["method"]} if choices.get("method") else {}
    return Job(overrides, resolved, names, parse(resolved, names))
