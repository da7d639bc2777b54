"""The Hydra app, and the wrapper that gets a command ready for it."""

import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from ..errors import ConfigError, StorageError
from ..plan import key_of
from .arguments import Command, parse_command
from .composition import CONF, Composer
from .context import INVOCATION
from .explain import explaining
from .isolation import OLD_HYDRA, VERSION_BASE, command_line, own_hydra
from .show import help_text, job_configs

if TYPE_CHECKING:
    from ..runner.outcome import Outcome
    from ..runner.queue import JobQueue
    from .rerun import Original

SWEEPER = "hydra_plugins.pairnorm_exp_plugins.CheckingSweeper"
# Running the classes that a config names is what this program is for.
_OPTIONS = VERSION_BASE if OLD_HYDRA else {"execution_whitelist": vars(hydra.utils)["UNSAFE_DISABLE_EXECUTION_CHECKS"]}


def task(cfg: DictConfig, queue: "JobQueue | None" = None) -> float | None:
    """One job. Returns the validation score of the depth and scale that it chose, and raises if a trial failed.

    Its config was checked and its trials were planned before it was launched. A sweep leaves them on the `queue`.
    """
    job = HydraConfig.get()
    if queue is None:
        return INVOCATION.get().run_alone(Path(job.runtime.output_dir))
    return queue.work(job.job.num, Path(job.runtime.output_dir))


def _enter_hydra(composer: Composer, flags: list[str], overrides: list[str]) -> None:
    command = composer.command

    # Defined here, because the decorator changes Hydra's global state.
    @hydra.main(config_path=os.path.abspath(command.config_path or CONF), config_name=composer.name, **_OPTIONS)
    def app(cfg: DictConfig, **options: Any) -> float | None:
        return task(cfg, **options)

    with command_line([*flags, *overrides]), explaining(composer.loader):
        try:
            app()
        except SystemExit as leaving:  # as it does after printing something
            if leaving.code:
                raise ConfigError(f"Hydra refused {' '.join(flags)}. See pairnorm --hydra-help.") from None


def execute(arguments: Sequence[str], data: Any = None) -> "Outcome | None":
    """None if the command only printed something."""
    command = parse_command(arguments)
    if not command.rerun:
        return _execute(command, arguments, data, None)
    from .rerun import repeating

    with repeating(command, data is not None) as (repeated, original):
        return _execute(repeated, arguments, data, original)


def _execute(command: Command, arguments: Sequence[str], data: Any, original: "Original | None") -> "Outcome | None":
    with own_hydra(command) as loader:
        if "--shell-completion" in command.for_hydra:
            composer = Composer(loader, Command(config_path=command.config_path), None)
            _enter_hydra(composer, command.for_hydra, command.overrides)
            return None
        composer = Composer(loader, command, _option_for(data))
        own_help = command.help and not any(
            key_of(line).startswith(("hydra.help", "hydra/help")) for line in composer.own
        )
        if own_help:
            print(help_text(composer))
        elif command.cfg == "job":
            print(job_configs(composer, _searches(composer.load_job(composer.space.first))))
        elif flags := _printing_flags(command):
            _enter_hydra(composer, flags, [*composer.space.first, *composer.own])
        else:
            return _train(composer, shlex.join(["pairnorm", *arguments]), data, original)
    return None


def _printing_flags(command: Command) -> list[str]:
    valued = {"--cfg": command.cfg, "--package": command.package}
    plain = {"--help": command.help, "--resolve": command.resolve}
    flags = [f"{flag}={value}" for flag, value in valued.items() if value] + [f for f, on in plain.items() if on]
    return [*flags, *command.for_hydra]


def _option_for(data: Any) -> str | None:
    if data is None:
        return None
    from ..tables.network import is_network

    return "graph" if is_network(data) else "pyg"


def _train(composer: Composer, typed: str, data: Any, original: "Original | None") -> "Outcome":
    from .invocation import Invocation

    space, first = composer.space, composer.load_job(composer.space.first)
    multirun = _is_multirun(composer, first)
    if implied := _implied_by_hydra_keys(composer, first, multirun):
        composer.own += implied
        first = composer.load(space.first)
    invocation = Invocation(composer, typed, data, original, first.hydra.sweeper._target_ if _searches(first) else None)
    overrides = [*space.first, *composer.own]
    token = INVOCATION.set(invocation)
    try:
        if multirun:
            # Hydra skips a sweep when it composes the sweep's own config, so the first job's values stand in there.
            sweeps = [str(override.input_line) for override in space.sweeps]
            ours = ["hydra.mode=MULTIRUN", f"hydra.sweeper._target_={SWEEPER}"]
            invocation.entering(partial(_enter_hydra, composer, ["--multirun"], [*overrides, *sweeps, *ours]))
        # A single job has no sweeper to check it, and Hydra makes its folder at once.
        elif invocation.prepare_alone(first):
            invocation.entering(partial(_enter_hydra, composer, [], [*overrides, "hydra.mode=RUN"]))
    except BrokenPipeError:  # the output's reader has left
        raise
    except OSError as error:
        raise StorageError(f"Cannot write {error.filename}: {error.strerror}. Choose another hydra.run.dir.") from error
    finally:
        INVOCATION.reset(token)
    return invocation.outcome


def _searches(cfg: DictConfig) -> bool:
    kind = cfg.hydra.sweeper._target_.rpartition(".")[2]
    if kind not in ("BasicSweeper", "OptunaSweeper", SWEEPER.rpartition(".")[2]):
        raise ConfigError(
            f"{kind} is not supported. Use hydra/sweeper=basic or optuna, or call run() from your own app."
        )
    return kind == "OptunaSweeper"


def _is_multirun(composer: Composer, cfg: DictConfig) -> bool:
    command, sweeps = composer.command, composer.space.sweeps
    reasons = {
        "--multirun": command.multirun,
        "hydra.mode=MULTIRUN": cfg.hydra.mode == RunMode.MULTIRUN,
        "hydra/launcher": not cfg.hydra.launcher._target_.endswith("BasicLauncher"),
        "hydra/sweeper": _searches(cfg),
        **{str(override.input_line): True for override in sweeps},
    }
    reason = next((reason for reason, holds in reasons.items() if holds), None)
    if reason and (command.run or cfg.hydra.mode == RunMode.RUN):
        single = "--run" if command.run else "hydra.mode=RUN"
        raise ConfigError(f"{single} asks for a single job, and {reason} for a sweep. Leave one of them out.")
    return reason is not None


def _implied_by_hydra_keys(composer: Composer, cfg: DictConfig, multirun: bool) -> list[str]:
    """Keys that Hydra would otherwise pass over in this app."""
    given = {key_of(line): line.partition("=")[2] for line in composer.own}
    implied = []
    if "hydra.sweep.dir" in given and "hydra.run.dir" not in given and not multirun:
        implied.append(f"hydra.run.dir={given['hydra.sweep.dir']}")
    if cfg.hydra.verbose:  # our config turns logging off
        logging = {"hydra/hydra_logging": "default", "hydra/job_logging": "stdout"}
        implied += [f"{key}={value}" for key, value in logging.items() if key not in given]
    return implied
