"""Overrides → checked jobs, through Hydra's config loader. Nothing here imports torch."""

import importlib.resources
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, ValueType
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ..errors import ConfigError
from ..plan import GROUPS, key_of
from .arguments import RUN_DIRS, Command
from .explain import UnknownKey, explaining
from .space import Space

if TYPE_CHECKING:
    from ..plan.job import Job

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # wheel, or checkout
_PLUG_IN_OPTIONS = {"dataset": "pyg", "model": "custom", "norm": "custom"}
_CLASS = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)+")  # module.Class
_CHOOSE_A_MODEL = ("model", "model._target_", "method", "experiment")


class Composer:
    """Completes a command's overrides with what they imply, and composes its jobs one by one."""

    def __init__(self, loader: ConfigLoader, command: Command, data_option: str | None) -> None:
        """data_option: if `run()` was given the data, the option of `dataset` that has the keys for it."""
        self.loader, self.command, self.data_given = loader, command, data_option is not None
        self.name = command.config_name or "config"
        self.users_yaml: dict[str, bytes] = {}  # the files read so far, by their path below a config folder
        self._first: dict[tuple[str, ...], DictConfig] = {}  # it is asked for several times, and composing is slow
        self.space = Space([])
        given = self.parse(command.overrides)
        for override in given:
            key, line = override.key_or_group, override.input_line
            if override.is_sweep_override() and (key == "experiment" or override.is_hydra_override()):
                raise ConfigError(f"{line}: {key} cannot be swept. Run one command for each value.")
            if key in (*GROUPS, "method") and isinstance(values := override.value(), list):
                raise ConfigError(
                    f"{line}: {key} takes one option. To sweep, write {key}={','.join(map(str, values)) or 'A,B'}."
                )
        self._offer_classes(given)
        self.own = [str(override.input_line) for override in given if override.is_hydra_override()]
        task = [self._without_glob(override) for override in given if not override.is_hydra_override()]
        keys = {override.key_or_group for override in task}
        # A plug-in starts from an empty option, not from the default's arguments.
        implied = [
            f"{g}={option}" for g, option in _PLUG_IN_OPTIONS.items() if f"{g}._target_" in keys and g not in keys
        ]
        implied += ["model=gcn"] * ("model.conv._target_" in keys and keys.isdisjoint(_CHOOSE_A_MODEL))
        implied += [f"dataset={data_option}"] if data_option and "dataset" not in keys else []
        self.space = Space([*self._preset_sweep(task), *self.parse(implied), *task])

    def _offer_classes(self, given: list[Override]) -> None:
        """Makes `norm=module.Class` an option, so that a plug-in can be swept beside the built-in ones."""
        by_key = {override.key_or_group: override for override in given}
        for group in {"model", "norm"} & by_key.keys():
            override = by_key[group]
            options = list(override.sweep_string_iterator()) if override.is_choice_sweep() else [str(override.value())]
            if len(options) > 1 and "custom" in options and (target := by_key.get(f"{group}._target_")):
                own = str(target.input_line).partition("=")[2]
                raise ConfigError(
                    f"{group}._target_ would replace every {group} of this sweep. Leave it out, and write "
                    f"{group}={','.join(own if one == 'custom' else one for one in options)}."
                )
            for name in set(filter(_CLASS.fullmatch, options)) - set(self.loader.get_group_options(group)):
                ConfigStore.instance().store(name, {"_target_": name}, group)

    def parse(self, lines: Sequence[str]) -> list[Override]:
        with explaining(self.loader):
            return OverridesParser.create(self.loader).parse_overrides(list(lines))

    def load(self, lines: Sequence[str]) -> DictConfig:
        """With Hydra's own node."""
        whole = (*lines, *self.own)
        if whole in self._first:
            return self._first[whole]
        with explaining(self.loader):
            try:
                cfg = self.loader.load_configuration(self.name, list(whole), RunMode.RUN)
            except KeyError as error:
                raise ConfigError(f"hydra.job.env_copy names {error}, which is not in the environment.") from error
            self._note_yaml(cfg, list(whole))
        if list(lines) == self.space.first:
            self._first[whole] = cfg
        return cfg

    def load_job(self, lines: Sequence[str]) -> DictConfig:
        try:
            return self.load(lines)
        except UnknownKey as error:
            raise self._only_some_have(error.key, lines) or _about_conv(error, lines) from None

    def job(self, lines: Sequence[str]) -> "Job":
        from ..plan.config import parse  # --help does without pydantic
        from ..plan.job import Job

        cfg = self.load_job(lines)
        first = self.load_job(self.space.first).hydra
        for node in ("launcher", "sweeper", "callbacks"):
            if OmegaConf.to_container(cfg.hydra[node]) != OmegaConf.to_container(first[node]):
                raise ConfigError(f"hydra.{node} differs between the jobs of this sweep. Run one command for each.")
        if self.data_given:
            cfg.dataset._target_ = "torch_geometric.data.Data"
            if OmegaConf.is_missing(cfg.dataset, "path"):
                cfg.dataset.path = None
        HydraConfig.instance().set_config(cfg)  # for ${hydra:...}
        with explaining(self.loader):
            resolved: Any = OmegaConf.to_container(without_hydra(cfg), resolve=True, throw_on_missing=True)
        names = self._names(cfg, lines)
        return Job(list(lines), resolved, names, parse(resolved, names))

    def _names(self, cfg: DictConfig, lines: Sequence[str]) -> dict[str, str]:
        """The option of each group: the built-in ones, and any of the user's that is swept."""
        choices = dict(cfg.hydra.runtime.choices)
        if self.command.config_path and (saved := Path(self.command.config_path, "hydra.yaml")).is_file():
            hydra: Any = OmegaConf.to_container(OmegaConf.load(saved))  # a job's .hydra: its config has no groups
            choices, lines = hydra["hydra"]["runtime"]["choices"], [*hydra["hydra"]["overrides"]["task"], *lines]
        targets = {group: str(OmegaConf.select(cfg, f"{group}._target_")).rpartition(".")[2] for group in GROUPS}
        names = targets | {g: str(choices[g]) for g in (*GROUPS, "method", *self.space.swept) if choices.get(g)}
        names |= {group: targets[group] for group in GROUPS if _CLASS.fullmatch(names[group])}
        for line in lines:
            if found := re.fullmatch(r"\+*(\w+)\._target_=.*?(\w+)['\"]?", line):
                names[found[1]] = found[2]
        conv = OmegaConf.select(cfg, "model.conv._target_")
        if conv and (CONF / "model" / f"{names['model']}.yaml").is_file():  # else the user has named it
            names["model"] = str(conv).rpartition(".")[2]
        return names | ({"dataset": "data"} if self.data_given else {})

    def _without_glob(self, override: Override) -> Override:
        """A glob leaves out the options that are only a frame for the user's own class or files."""
        if override.value_type != ValueType.GLOB_CHOICE_SWEEP:
            return override
        key, group = override.get_key_element(), override.key_or_group
        options = [
            option
            for option in override.sweep_string_iterator()
            if not _CLASS.fullmatch(option)
            and (group == "method" or not OmegaConf.missing_keys(self.load([f"{key}={option}"]).get(group) or {}))
        ]
        if not options:
            raise ConfigError(f"{override.input_line} matches no option of {group}. See pairnorm --help.")
        return self.parse([f"{key}=choice({','.join(options)})"])[0]

    def _preset_sweep(self, task: list[Override]) -> list[Override]:
        """`hydra.sweeper.params`. The other keys are left out meanwhile: they may belong to a group that it sweeps."""
        groups = Space([one for one in task if self._is_group(one)]).first
        sweeper = [line for line in self.own if key_of(line).startswith(("hydra/", "hydra.sweeper"))]
        if not (groups or sweeper or self.command.config_flags()):
            return []
        params = self.load(groups).hydra.sweeper.get("params")
        lines = [f"{key}={value}" for key, value in params.items_ex(resolve=False)] if params else []
        return [self._without_glob(override) for override in self.parse(lines)]

    def _is_group(self, override: Override) -> bool:
        key = override.key_or_group
        return "." not in key and not isinstance(override.value(), dict) and bool(self.loader.get_group_options(key))

    def _only_some_have(self, key: str, lines: Sequence[str]) -> ConfigError | None:
        for override in filter(self._is_group, self.space.sweeps):
            group, have, lack = override.key_or_group, list[str](), list[str]()
            for option in override.sweep_string_iterator():
                others = [line for line in lines if key_of(line) == key or "." not in key_of(line)]
                try:
                    self.load([f"{group}={option}" if key_of(line) == group else line for line in others])
                    have.append(option)
                except ConfigError:
                    lack.append(option)
            if have and lack:
                sides = {"with": (have, ()), "without": (lack, (key,))}
                commands = [
                    [
                        *("pairnorm", *self.command.config_flags()),
                        *(line for line in self.command.overrides if key_of(line) not in (group, *RUN_DIRS, *dropped)),
                        *(f"{group}={','.join(options)}", f"hydra.run.dir=outputs/{side}"),
                    ]
                    for side, (options, dropped) in sides.items()
                ]
                commands.append(["pairnorm-report", *(f"outputs/{side}" for side in sides)])
                return ConfigError(
                    f"{key} is a key of {group}={','.join(have)}, but not of {group}={','.join(lack)}. "
                    f"Run them apart, and join the tables:\n  {' && '.join(map(shlex.join, commands))}"
                )
        return None

    def _note_yaml(self, cfg: DictConfig, lines: list[str]) -> None:
        folders: list[Any] = [
            Path(source.path) if source.schema == "file" else importlib.resources.files(source.path.replace("/", "."))
            for source in cfg.hydra.runtime.config_sources
            if source.schema == "file" or source.provider.startswith("hydra.searchpath")
        ]
        if folders == [CONF]:
            return
        for default in self.loader.compute_defaults_list(self.name, lines, RunMode.RUN).defaults:
            name = f"{default.config_path.removesuffix('.yaml')}.yaml"
            folder = next((folder for folder in folders if (folder / name).is_file()), CONF)
            if folder != CONF:
                self.users_yaml.setdefault(name, (folder / name).read_bytes())


def _about_conv(error: UnknownKey, lines: Sequence[str]) -> ConfigError:
    group, _, name = error.key.rpartition(".")
    if error.key == "model.conv._target_":
        return ConfigError(
            "model.conv._target_ replaces the convolution of model=gcn or model=gat. Choose one of them."
        )
    if group == "model" and "model.conv._target_" in map(key_of, lines):
        return ConfigError(f"{error.key} is not a key. For an argument of the convolution: +model.conv.{name}=VALUE.")
    return error


def without_hydra(cfg: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(cfg, [str(key) for key in cfg if key != "hydra"])
