"""Turns overrides into checked jobs, through Hydra's config loader. Nothing here imports torch.

A "line" is one override as text, such as `depth=2`.
"""

import importlib.resources
import math
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, ValueType
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..errors import ConfigError, Note, UnknownKey
from ..plan import CONF, GROUPS, PLUG_IN_PATH, flat, key_of
from ..plan.moved import with_present_names
from . import habits
from .arguments import RUN_DIRS, Command
from .explain import explained_key, explained_yaml_error, short_config_errors
from .space import Space

if TYPE_CHECKING:
    from ..plan.job import Job
    from ..study.datasets import Datasets

_AUTO_SECTIONS = ("for_relations", "for_large_graphs")
_PLUG_IN_OPTIONS = {"dataset": "pyg", "model": "custom", "norm": "custom"}  # each group's option without arguments
_TARGET_LINE = re.compile(r"\+*(?P<group>\w+)\._target_=.*?(?P<class_name>\w+)['\"]?")
_CONV_TARGET = "model.conv._target_"
_KEYS_THAT_CHOOSE_A_MODEL = ("model", "model._target_", "method", "experiment")
_KEYS_THAT_CHOOSE_A_NORM = ("norm", "norm._target_", "method")
_READ_BY_INTERPOLATION = ("recipes", "recipe")  # a tuned method's table of settings, and its own row of that
_METHOD_FOR_A_RECIPE = {"model": "tuned", "norm": "tuned_gcn"}  # a method that gives each group's `recipe` a meaning

OmegaConf.register_new_resolver("pairnorm.sqrt", lambda number: round(math.sqrt(number), 2), replace=True)


class Composer:
    """Completes a command's overrides with what they imply, and composes its jobs one by one.

    Args:
        data_option: If `run()` was given the data, the option of `dataset` that has the keys for it.
        dataset_values: Keys of `dataset` that are given as Python values. An override of the same key wins.
    """

    def __init__(
        self,
        loader: ConfigLoader,
        command: Command,
        data_option: str | None,
        dataset_values: Mapping[str, Any] | None = None,
    ) -> None:
        self.loader = loader
        self.command = command
        self.data_given = data_option is not None
        given_keys = set(map(key_of, command.overrides))
        self.dataset_values = {
            key: value for key, value in (dataset_values or {}).items() if f"dataset.{key}" not in given_keys
        }
        self.config_name = command.config_name or "config"
        self.users_yaml: dict[str, bytes] = {}  # the files read so far, by their path below a config folder
        # The first job's config is asked for several times, and composing is slow.
        self._first_configs: dict[tuple[str, ...], DictConfig] = {}
        self.space = Space([])  # `load` reads it, and is needed to work out the real one

        given = self._as_meant(self.parse(command.overrides))
        for override in given:
            if override.is_sweep_override() and override.is_hydra_override():
                key = override.key_or_group
                raise ConfigError(f"{override.input_line}: {key} cannot be swept. Run one command for each value.")
        self._offer_classes(given)
        self.hydra_overrides = [str(override.input_line) for override in given if override.is_hydra_override()]
        task = [self._expand_glob(override) for override in given if not override.is_hydra_override()]
        implied = self.parse(_implied_lines(task, data_option))
        self.added_methods: list[str] = []  # those of `for_relations`, if the tables get them
        overrides = [*self._preset_sweep(task, implied), *implied, *task]
        self.space = Space([*self._norm_of_a_plug_in(overrides), *self._with_brackets_as_sweeps(overrides)])

    def _as_meant(self, overrides: list[Override]) -> list[Override]:
        """Returns the overrides with each choice of a group in the form that Hydra takes."""
        lines = [habits.group_line(one) if self._is_group(one) else str(one.input_line) for one in overrides]
        meant = self.parse(lines)
        folder = self.command.config_dir or self.command.config_path
        for override in meant:
            if folder and override.key_or_group in ("experiment", "method") and not override.is_delete():
                habits.check_is_global(override.key_or_group, _options_of(override), folder)
        return meant

    def _with_brackets_as_sweeps(self, overrides: list[Override]) -> list[Override]:
        """Returns the overrides with a sweep in the place of each list for a key that takes one value."""
        lists = list(filter(habits.may_be_a_sweep, overrides))
        if not lists:
            return overrides
        cfg = self.load(Space(list(filter(self._is_group, overrides))).first)
        lines = [habits.with_brackets_as_a_sweep(one, cfg) if one in lists else one.input_line for one in overrides]
        return self.parse(list(map(str, lines)))

    def _norm_of_a_plug_in(self, overrides: list[Override]) -> list[Override]:
        """Returns `norm=none` for a plug-in that would otherwise get PairNorm from the YAML of sgc, gcn or gat."""
        keys = {override.key_or_group for override in overrides}
        if keys.isdisjoint(["model._target_", _CONV_TARGET]) or not keys.isdisjoint(_KEYS_THAT_CHOOSE_A_NORM):
            return []
        group_lines = Space([override for override in overrides if self._is_group(override)]).first
        without_the_models_yaml = self.load([*group_lines, "model=custom"])
        return self.parse(["norm=none"]) if without_the_models_yaml.hydra.runtime.choices.norm == "none" else []

    def _offer_classes(self, given: list[Override]) -> None:
        """Makes `norm=module.Class` an option, so that a plug-in can be swept beside the built-in ones."""
        by_key = {override.key_or_group: override for override in given}
        for group in ("model", "norm", "impute", "missing_pattern"):
            if group not in by_key:
                continue
            override = by_key[group]
            options = _options_of(override)
            target = by_key.get(f"{group}._target_")
            if target and len(options) > 1 and "custom" in options:
                _, _, class_path = str(target.input_line).partition("=")
                advised = [class_path if option == "custom" else option for option in options]
                raise ConfigError(
                    f"{group}._target_ would replace every {group} of this sweep. Leave it out, and write "
                    f"{group}={','.join(advised)}."
                )
            class_paths = {option for option in options if PLUG_IN_PATH.fullmatch(option)}
            for class_path in class_paths - set(self.loader.get_group_options(group)):
                ConfigStore.instance().store(name=class_path, node={"_target_": class_path}, group=group)

    def parse(self, lines: Sequence[str]) -> list[Override]:
        """Returns Hydra's reading of each line."""
        with short_config_errors(self.loader):
            return OverridesParser.create(self.loader).parse_overrides(list(lines))

    def load(self, lines: Sequence[str]) -> DictConfig:
        """Returns the config that these lines compose, with Hydra's own node."""
        all_lines = (*lines, *self.hydra_overrides)
        if all_lines in self._first_configs:
            return self._first_configs[all_lines]
        try:
            cfg = self._compose(list(all_lines))
        except UnknownKey as error:
            group_lines = [str(override.input_line) for override in self.parse(all_lines) if self._is_group(override)]
            config: Any = OmegaConf.to_container(self._compose(group_lines))
            raise explained_key(error.key, config) from None
        if list(lines) == self.space.first:
            self._first_configs[all_lines] = cfg
        return cfg

    def _compose(self, lines: list[str]) -> DictConfig:
        with short_config_errors(self.loader):
            try:
                cfg = self.loader.load_configuration(self.config_name, lines, RunMode.RUN)
            except KeyError as error:
                raise ConfigError(f"hydra.job.env_copy names {error}, which is not in the environment.") from error
            except (HydraException, OmegaConfBaseException):
                raise
            except Exception as error:  # the YAML parser and Hydra's own checks raise many kinds
                raise explained_yaml_error(error) from error
            for part in ("launcher", "sweeper"):
                if not isinstance(OmegaConf.select(cfg, f"hydra.{part}._target_"), str):
                    raise ConfigError(f"hydra.{part} names no {part}. Leave it out, or write hydra/{part}=basic.")
            self._keep_users_yaml(cfg, lines)
        return cfg

    def load_job(self, lines: Sequence[str]) -> DictConfig:
        """Returns one job's config as `load` does, with better advice for a key that it does not have."""
        try:
            return self.load(lines)
        except UnknownKey as error:
            raise self._error_if_only_some_have(error.key, lines) or _conv_advice(error.key, lines) or error from None

    def job(self, lines: Sequence[str]) -> "Job":
        """Returns the job that these lines compose, with its config resolved and checked."""
        from ..plan.config import GIVEN_DATA, parse  # --help does without pydantic
        from ..plan.job import Job

        cfg = self.load_job(lines)
        first_hydra = self.load_job(self.space.first).hydra
        for node in ("launcher", "sweeper", "callbacks"):
            if OmegaConf.to_container(cfg.hydra[node]) != OmegaConf.to_container(first_hydra[node]):
                raise ConfigError(f"hydra.{node} differs between the jobs of this sweep. Run one command for each.")
        if self.data_given:
            cfg.dataset._target_ = GIVEN_DATA
            for key in ("path", "nodes"):
                if OmegaConf.is_missing(cfg.dataset, key):
                    cfg.dataset[key] = None
        HydraConfig.instance().set_config(cfg)  # for ${hydra:...}
        with short_config_errors(self.loader):
            resolved: Any = OmegaConf.to_container(without_hydra(cfg), resolve=True, throw_on_missing=True)
        resolved = with_present_names(resolved)  # the YAML may be that of an old run folder
        if isinstance(resolved.get("dataset"), dict) and resolved["dataset"].get("task", "") is None:
            del resolved["dataset"]["task"]  # so that a user's own loader does not get it
        if self.dataset_values:  # they are added only now, so that a user's text is never taken for an interpolation
            resolved["dataset"] |= self.dataset_values
        for key in _READ_BY_INTERPOLATION:
            resolved.pop(key, None)
        names = self._option_names(cfg, lines)
        for group in _METHOD_FOR_A_RECIPE:
            # Hydra cannot let a value choose a group's option, as a recipe chooses its model and its norm.
            if isinstance(resolved.get(group), dict) and "same_as" in resolved[group]:
                names[group] = resolved[group].pop("same_as")
                resolved[group] = _built_in_option(group, names[group]) | resolved[group]
        _use_scores_of_a_regression(resolved, given_keys=[key_of(line) for line in lines])
        auto = {section: resolved.pop(section) for section in _AUTO_SECTIONS if section in resolved}
        shared_space = _take_space(resolved, "shared_space")
        space = _take_space(resolved.get("model")) | _take_space(resolved.get("norm")) | _take_space(resolved)
        try:
            config = parse(resolved, names)
        except UnknownKey as error:
            if error.key in ("experiment", "method"):
                raise habits.not_global(f"The file of this {error.key}", error.key) from None
            raise explained_key(error.key, resolved) from None
        swept = tuple(self.space.swept)
        return Job(list(lines), resolved, names, config, swept, space=space, shared_space=shared_space, auto=auto)

    def completed(self, jobs: list["Job"], datasets: "Datasets", tell: Callable[[Note], None]) -> list["Job"]:
        """Returns the jobs to plan: with `auto`'s members for this data, and with the candidates of `tune`."""
        if jobs[0].auto:
            from ..tabular import auto

            jobs = auto.with_members_marked(jobs, datasets, has_relation_methods=bool(self.added_methods))
            if not self.added_methods and "for_large_graphs" in jobs[0].auto:
                methods = self.loader.get_group_options("method")
                jobs = auto.with_settings_for_large_graphs(jobs, datasets, self.job, methods, tell)
        return self.with_candidates(jobs)

    def with_candidates(self, jobs: list["Job"]) -> list["Job"]:
        """Returns the jobs with the candidates of each tuned one in its place."""
        if not any(job.config.tune for job in jobs):
            return jobs
        from .tuning import candidates_of

        return candidates_of(jobs, self)

    def _option_names(self, cfg: DictConfig, lines: Sequence[str]) -> dict[str, str]:
        """Returns the name of the option of each built-in group, and of each of the user's groups that is swept.

        A plug-in is named after its class.
        """
        choices = dict(cfg.hydra.runtime.choices)
        saved = self._saved_hydra_node()
        if saved:
            choices = saved["runtime"]["choices"]
            lines = [*saved["overrides"]["task"], *lines]

        class_names = {group: _class_name(OmegaConf.select(cfg, f"{group}._target_")) for group in GROUPS}
        names = dict(class_names)
        for group in (*GROUPS, "method", *self.space.swept):
            if choices.get(group):
                names[group] = str(choices[group])
        for group in GROUPS:
            if PLUG_IN_PATH.fullmatch(names[group]):
                names[group] = class_names[group]
        for line in lines:
            target = _TARGET_LINE.fullmatch(line)
            if target:
                names[target["group"]] = target["class_name"]

        conv = OmegaConf.select(cfg, _CONV_TARGET)
        if conv and (CONF / "model" / f"{names['model']}.yaml").is_file():  # else the user has named it
            names["model"] = _class_name(conv)
        if self.data_given:
            names["dataset"] = "data"
        return names

    def _saved_hydra_node(self) -> Any:
        """Returns Hydra's node if --config-path names a job's .hydra folder, whose config has no groups, or None."""
        if not self.command.config_path:
            return None
        path = Path(self.command.config_path, "hydra.yaml")
        if not path.is_file():
            return None
        saved: Any = OmegaConf.to_container(OmegaConf.load(path))
        return saved["hydra"]

    def _expand_glob(self, override: Override) -> Override:
        """Turns a glob into a choice, without the options that are only a frame for the user's own class or files."""
        if override.value_type != ValueType.GLOB_CHOICE_SWEEP:
            return override
        key = override.get_key_element()
        group = override.key_or_group

        def runs_as_it_is(option: str) -> bool:
            if PLUG_IN_PATH.fullmatch(option):
                return False
            if group == "method":
                return True
            node = self.load([f"{key}={option}"]).get(group) or {}
            stands_for_another = "same_as" in list(node)
            return not stands_for_another and not OmegaConf.missing_keys(node)

        options = [option for option in override.sweep_string_iterator() if runs_as_it_is(option)]
        if not options:
            raise ConfigError(f"{override.input_line} matches no option of {group}. See pairnorm --help.")
        return self.parse([f"{key}=choice({','.join(options)})"])[0]

    def _preset_sweep(self, task: list[Override], implied: list[Override]) -> list[Override]:
        """Returns the overrides that the config lists in `hydra.sweeper.params`.

        Only the choices of groups are composed to find them, because another key may belong to a group that they sweep.
        """
        group_lines = Space([override for override in task if self._is_group(override)]).first
        sets_sweeper = any(key_of(line).startswith(("hydra/", "hydra.sweeper")) for line in self.hydra_overrides)
        if not (group_lines or sets_sweeper or self.command.config_flags()):
            return []
        self._check_presets_have_no_sweep(task, group_lines)
        cfg = self.load(group_lines)
        params = cfg.hydra.sweeper.get("params")
        if not params:
            return []
        values = dict(params.items_ex(resolve=False))
        user_names_a_method = "method" in map(key_of, group_lines) and cfg.hydra.runtime.choices.get("method")
        if user_names_a_method and "model" in values and "method" not in values:
            # The preset's model would replace the method's own, and leave only its name.
            values = {key: value for key, value in values.items() if key not in ("model", "norm")}
        if "method" in values and "for_relations" in cfg:
            with_dataset = self.load([*Space(implied).first, *group_lines]) if implied else cfg
            self.added_methods = self._methods_for_relations(with_dataset, task)
            values["method"] = ",".join([*self.added_methods, values["method"]])
        lines = [f"{key}={value}" for key, value in values.items()]
        return [self._expand_glob(override) for override in self.parse(lines)]

    def _check_presets_have_no_sweep(self, task: list[Override], group_lines: list[str]) -> None:
        """Refuses a sweep over presets if one has a sweep of its own, which Hydra would pass over in silence."""
        presets = Space([override for override in task if override.key_or_group == "experiment"])
        others = [line for line in group_lines if key_of(line) != "experiment"]
        for line in presets.axes[0] if presets.sweeps else []:
            if self.load([*others, line]).hydra.sweeper.get("params"):
                raise ConfigError(
                    f"{line} has a sweep of its own, so experiment cannot be swept. Run one command for each preset, "
                    "and join the folders with pairnorm-report."
                )

    def _methods_for_relations(self, cfg: DictConfig, task: list[Override]) -> list[str]:
        """Returns the methods that `auto` adds for these tables. If the user names methods, it adds none.

        Args:
            cfg: The config as its groups' options compose it.
            task: The user's overrides, which are not yet in it. A sweep's value is an object that equals no default.
        """
        from ..tabular.auto import ForRelations, is_more_than_a_graph

        given = {override.key_or_group: override.value() for override in task}
        sections: dict[str, Any] = {name: OmegaConf.to_container(cfg[name]) for name in ("dataset", "for_relations")}
        sections["dataset"] |= self.dataset_values
        for key, value in given.items():
            section, _, name = key.partition(".")
            if section in sections and name:
                sections[section][name] = value
        if "method" in given or not is_more_than_a_graph(sections["dataset"]):
            return []
        return list(ForRelations.parse(sections["for_relations"]).methods)

    def _is_group(self, override: Override) -> bool:
        """Says whether the override chooses an option of a config group."""
        key = override.key_or_group
        if "." in key or isinstance(override.value(), dict):
            return False
        return bool(self.loader.get_group_options(key))

    def _error_if_only_some_have(self, key: str, lines: Sequence[str]) -> ConfigError | None:
        """Returns an error that says how to split the sweep, if only some options of a swept group have this key."""
        needed_lines = [line for line in lines if key_of(line) == key or "." not in key_of(line)]
        for override in filter(self._is_group, self.space.sweeps):
            group = override.key_or_group
            having = []
            lacking = []
            for option in override.sweep_string_iterator():
                try:
                    self.load([f"{group}={option}" if key_of(line) == group else line for line in needed_lines])
                    having.append(option)
                except ConfigError:
                    lacking.append(option)
            if having and lacking:
                with_key = f"{group}={','.join(having)}"
                without_key = f"{group}={','.join(lacking)}"
                commands = [
                    self._narrowed_command(with_key, dropped_keys=[group], folder="outputs/with"),
                    self._narrowed_command(without_key, dropped_keys=[group, key], folder="outputs/without"),
                    "pairnorm-report outputs/with outputs/without",
                ]
                return ConfigError(
                    f"{key} is a key of {with_key}, but not of {without_key}. "
                    f"Run them apart, and join the tables:\n  {' && '.join(commands)}"
                )
        return None

    def _narrowed_command(self, sweep: str, dropped_keys: list[str], folder: str) -> str:
        """Returns the user's command for a shell, without some keys, and with this sweep and run folder."""
        kept = [line for line in self.command.overrides if key_of(line) not in (*dropped_keys, *RUN_DIRS)]
        return shlex.join(["pairnorm", *self.command.config_flags(), *kept, sweep, f"hydra.run.dir={folder}"])

    def _keep_users_yaml(self, cfg: DictConfig, lines: list[str]) -> None:
        """Adds to `users_yaml` the files outside the package that this config was composed from."""
        folders: list[Any] = []
        for source in cfg.hydra.runtime.config_sources:
            if source.schema == "file":
                folders.append(Path(source.path))
            elif source.provider.startswith("hydra.searchpath"):
                folders.append(importlib.resources.files(source.path.replace("/", ".")))
        if folders == [CONF]:
            return
        for default in self.loader.compute_defaults_list(self.config_name, lines, RunMode.RUN).defaults:
            name = f"{default.config_path.removesuffix('.yaml')}.yaml"
            folder = next((folder for folder in folders if (folder / name).is_file()), CONF)
            if folder != CONF:
                self.users_yaml.setdefault(name, (folder / name).read_bytes())


def _options_of(override: Override) -> list[str]:
    """Returns the names that an override of a group chooses or sweeps."""
    options = list(override.sweep_string_iterator()) if override.is_choice_sweep() else [str(override.value())]
    return [option.strip("'\"") for option in options]


def _implied_lines(task: list[Override], data_option: str | None) -> list[str]:
    """Returns the choices of groups that the user's overrides need, and do not make themselves."""
    keys = {override.key_or_group for override in task}
    lines = []
    # A plug-in starts from an empty option, not from the default's arguments.
    for group, option in _PLUG_IN_OPTIONS.items():
        if f"{group}._target_" in keys and group not in keys:
            lines.append(f"{group}={option}")
    if _CONV_TARGET in keys and keys.isdisjoint(_KEYS_THAT_CHOOSE_A_MODEL):
        lines.append("model=gcn")
    if data_option and "dataset" not in keys:
        lines.append(f"dataset={data_option}")
    return lines


def _use_scores_of_a_regression(resolved: dict[str, Any], given_keys: list[str]) -> None:
    """Replaces the default scores, which are those of classes, if the task is a regression."""
    dataset = resolved.get("dataset")
    if not isinstance(dataset, dict) or dataset.get("task") != "regression":
        return
    if "select_by" not in given_keys and resolved.get("select_by") == "val_acc":
        resolved["select_by"] = "val_r2"
    if "dataset.metrics" not in given_keys and dataset.get("metrics") == ["acc", "macro_f1", "roc_auc"]:
        dataset["metrics"] = ["r2", "mae", "rmse"]


def _built_in_option(group: str, option: str | None) -> Any:
    """Returns the content of the YAML file of the model or norm that a recipe names."""
    if option is None:
        method = _METHOD_FOR_A_RECIPE[group]
        raise ConfigError(
            f"{group}=recipe is the {group} of a tuned method. Add method={method}, or name another {group}."
        )
    path = CONF / group / f"{option}.yaml"
    if not path.is_file():
        raise ConfigError(
            f"A recipe names the {group} {option}, which is not built in. Write {group}={option} instead."
        )
    return OmegaConf.to_container(OmegaConf.load(path))


def _take_space(section: Any, key: str = "space") -> dict[str, Any]:
    """Takes a search space out of a section of the config, and returns its ranges by dotted key."""
    if not isinstance(section, dict) or not isinstance(section.get(key, ""), dict | None):
        return {}  # a plug-in may have an argument of that name
    return flat(section.pop(key) or {})


def _class_name(target: Any) -> str:
    return str(target).rpartition(".")[2]


def _conv_advice(key: str, lines: Sequence[str]) -> ConfigError | None:
    """Returns a more helpful error if an unknown key has to do with `model.conv`."""
    if key == _CONV_TARGET:
        return ConfigError(
            f"{_CONV_TARGET} replaces the convolution of model=gcn, model=gat or a tuned method. Choose one of them."
        )
    group, _, name = key.rpartition(".")
    if group == "model" and any(key_of(line) == _CONV_TARGET for line in lines):
        return ConfigError(f"{key} is not a key. For an argument of the convolution: +model.conv.{name}=VALUE.")
    return None


def without_hydra(cfg: DictConfig) -> DictConfig:
    """Returns a copy of the config without Hydra's own node."""
    return OmegaConf.masked_copy(cfg, [str(key) for key in cfg if key != "hydra"])
