"""The Hydra app, and the wrapper that gets a command ready for it."""

import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from ..errors import ConfigError, StorageError
from ..plan import CONF, key_of
from .arguments import Command, parse_command, quoted
from .composition import Composer
from .explain import short_config_errors
from .isolation import OLD_HYDRA, VERSION_BASE, command_line, finding_plug_ins, own_hydra
from .messages import Messages
from .release import release

if TYPE_CHECKING:
    from .invocation import Invocation
    from .outcome import Outcome
    from .rerun import Original

SWEEPER = "hydra_plugins.pairnorm_exp_plugins.CheckingSweeper"
# Running the classes that a config names is what this program is for.
_OPTIONS = VERSION_BASE if OLD_HYDRA else {"execution_whitelist": vars(hydra.utils)["UNSAFE_DISABLE_EXECUTION_CHECKS"]}


def execute(arguments: Sequence[str], messages: Messages, data: Any = None) -> "Outcome | None":
    """Runs a command. Returns None if it only printed something, as --help does."""
    command = parse_command(arguments)
    if command.version:
        messages.say(release())
        return None
    typed = shlex.join(["pairnorm", *arguments])
    if not command.rerun or "--shell-completion" in command.for_hydra:
        return _execute(command, typed, messages, data=data, original=None)
    from .rerun import repeating

    with repeating(command, data is not None) as (repeated, original):
        outcome = _execute(repeated, typed, messages, data=data, original=original)
    if outcome and outcome.report:
        outcome.closing_lines.append(original.verdict(outcome.trained, outcome.report.folder))
    return outcome


def _execute(
    command: Command, typed: str, messages: Messages, data: Any, original: "Original | None"
) -> "Outcome | None":
    with finding_plug_ins(), own_hydra(command, messages.tell) as loader, short_config_errors(loader):
        if "--shell-completion" in command.for_hydra:
            composer = Composer(loader, Command(config_path=command.config_path), None)
            _enter_hydra(composer, command.for_hydra, command.overrides)
            return None
        data, data_option = _given(data)
        composer = _composer(loader, command, data_option, original)
        has_users_help = any(key_of(line).startswith(("hydra.help", "hydra/help")) for line in composer.hydra_overrides)
        printing_flags = _printing_flags(command)
        if command.help and not has_users_help:
            from .show import help_text

            messages.say(help_text(composer))
        elif command.cfg == "job":
            from .show import job_configs

            messages.say(job_configs(composer, _is_search(composer.load_job(composer.space.first))))
        elif printing_flags:
            _enter_hydra(composer, printing_flags, [*composer.space.first, *composer.hydra_overrides])
        else:
            from .invocation import Invocation

            return _train(Invocation(composer=composer, typed=typed, data=data, original=original, messages=messages))
    return None


def _composer(loader: ConfigLoader, command: Command, data_option: str | None, original: "Original | None") -> Composer:
    if original is None or original.code.trusted:
        return Composer(loader, command, data_option)
    from .vetting import VettingComposer

    return VettingComposer(loader, command, data_option, original)


def _enter_hydra(
    composer: Composer, flags: list[str], overrides: list[str], task: Callable[..., float | None] | None = None
) -> None:
    """Runs the task under `@hydra.main`, with this command line. Without a task, Hydra only prints."""
    config_path = os.path.abspath(composer.command.config_path or CONF)

    # It is defined here, because the decorator changes Hydra's global state.
    @hydra.main(config_path=config_path, config_name=composer.config_name, **_OPTIONS)
    def app(cfg: DictConfig, **options: Any) -> float | None:
        return task(cfg, **options) if task else None

    with command_line([*flags, *overrides]), short_config_errors(composer.loader):
        try:
            app()
        except SystemExit as leaving:  # Hydra raises it after printing something
            if leaving.code:
                raise ConfigError(f"Hydra refused {' '.join(flags)}. See pairnorm --hydra-help.") from None


def _printing_flags(command: Command) -> list[str]:
    """Returns the flags with which Hydra prints something, and runs nothing."""
    flags = []
    if command.cfg:
        flags.append(f"--cfg={command.cfg}")
    if command.package:
        flags.append(f"--package={command.package}")
    if command.help:
        flags.append("--help")
    if command.resolve:
        flags.append("--resolve")
    return [*flags, *command.for_hydra]


def _given(data: Any) -> tuple[Any, str | None]:
    """Returns what `run()` was given as the loader takes it, and the option of `dataset` that has the keys for it."""
    if data is None:
        return None, None
    from ..data.load import is_network

    if not is_network(data):
        return data, "pyg"
    from ..tabular.reading.given import GivenNetwork

    return GivenNetwork(data), "graph"


def _train(invocation: "Invocation") -> "Outcome":
    composer = invocation.composer
    first = composer.load_job(composer.space.first)
    multirun = _is_multirun(composer, first)
    implied = _implied_by_hydra_keys(composer, first, multirun)
    if implied:
        composer.hydra_overrides += implied
        first = composer.load(composer.space.first)
    HydraConfig.instance().set_config(first)  # for ${hydra:...} in the run folder
    if _is_search(first):
        invocation.searcher = first.hydra.sweeper._target_
    try:
        with invocation.folder_lock:
            if multirun:
                _run_sweep(invocation)
            else:
                _run_single_job(invocation, first)
    except BrokenPipeError:  # the output's reader has left
        raise
    except OSError as error:
        raise StorageError(f"Cannot write {error.filename}: {error.strerror}. Choose another hydra.run.dir.") from error
    return invocation.outcome


def _run_sweep(invocation: "Invocation") -> None:
    from .sweeper import sweep

    def task(config: DictConfig, hydra_context: HydraContext) -> None:
        """Our sweeper calls this once, for the whole sweep."""
        with invocation.holding_errors():
            sweep(invocation, hydra_context, config)

    composer = invocation.composer
    # Hydra skips a sweep when it composes the sweep's own config, so the first job's values stand in there.
    sweeps = [str(override.input_line) for override in composer.space.sweeps]
    ours = ["hydra.mode=MULTIRUN", f"hydra.sweeper._target_={SWEEPER}"]
    _enter_hydra(composer, ["--multirun"], [*composer.space.first, *composer.hydra_overrides, *sweeps, *ours], task)
    invocation.raise_held_error()


def _run_single_job(invocation: "Invocation", cfg: DictConfig) -> None:
    """A single job has no sweeper, and Hydra makes its folder at once. So it is checked before Hydra is entered."""
    from .invocation import JobFailed

    composer = invocation.composer
    folder = invocation.configure(cfg, cfg.hydra.run.dir)
    trials = invocation.plan(invocation.compose([composer.space.first]), jobs_at_once=1)
    invocation.announce(trials)
    invocation.announce_work(trials, jobs_at_once=1)
    if trials[0].config.dry_run:
        return
    sweep = invocation.new_sweep(folder, multirun=False)

    def task(config: DictConfig) -> float | None:
        return invocation.run_alone(sweep, trials)

    ours = ["hydra.mode=RUN", f"hydra.run.dir={quoted(str(folder))}"]  # Hydra would read the clock again
    with suppress(JobFailed):
        _enter_hydra(composer, [], [*composer.space.first, *composer.hydra_overrides, *ours], task)
    invocation.raise_held_error()


def _is_search(cfg: DictConfig) -> bool:
    """Says whether Optuna's sweeper is chosen. It refuses any sweeper that is not supported."""
    kind = cfg.hydra.sweeper._target_.rpartition(".")[2]
    if kind not in ("BasicSweeper", "OptunaSweeper", SWEEPER.rpartition(".")[2]):
        raise ConfigError(
            f"{kind} is not supported. Use hydra/sweeper=basic or optuna, or call run() from your own app."
        )
    return kind == "OptunaSweeper"


def _is_multirun(composer: Composer, cfg: DictConfig) -> bool:
    """Says whether anything in the command asks for a sweep. It refuses one that also asks for a single job."""
    command = composer.command
    possible_reasons = {
        "--multirun": command.multirun,
        "hydra.mode=MULTIRUN": cfg.hydra.mode == RunMode.MULTIRUN,
        "hydra/launcher": not cfg.hydra.launcher._target_.endswith("BasicLauncher"),
        "hydra/sweeper": _is_search(cfg),
    }
    reasons = [reason for reason, holds in possible_reasons.items() if holds]
    reasons += [str(override.input_line) for override in composer.space.sweeps]
    if reasons and (command.run or cfg.hydra.mode == RunMode.RUN):
        single = "--run" if command.run else "hydra.mode=RUN"
        raise ConfigError(f"{single} asks for a single job, and {reasons[0]} for a sweep. Leave one of them out.")
    return bool(reasons)


def _implied_by_hydra_keys(composer: Composer, cfg: DictConfig, multirun: bool) -> list[str]:
    """Returns overrides that give effect to keys which Hydra would otherwise pass over in this app."""
    given = {key_of(line): line.partition("=")[2] for line in composer.hydra_overrides}
    implied = []
    if "hydra.sweep.dir" in given and "hydra.run.dir" not in given and not multirun:
        implied.append(f"hydra.run.dir={given['hydra.sweep.dir']}")
    if cfg.hydra.verbose:  # our config turns logging off
        logging = {"hydra/hydra_logging": "default", "hydra/job_logging": "stdout"}
        implied += [f"{key}={value}" for key, value in logging.items() if key not in given]
    return implied
