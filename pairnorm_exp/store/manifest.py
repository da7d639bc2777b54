"""What a run folder records about its sweep, so that a report needs nothing else."""

import platform
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import psutil

from ..errors import ConfigError
from ..plan.config import GROUPS, Config
from ..plan.trial import NO_NORM, Trial
from .runfolder import Manifest

_PACKAGES = ("pairnorm-exp", "torch", "torch_geometric", "numba", "numpy", "scipy", "pandas", "hydra-core", "omegaconf")


@dataclass(frozen=True)
class Job:
    overrides: list[str]
    resolved: dict[str, Any]
    names: dict[str, str]  # the chosen option of each config group
    config: Config

    @property
    def settings(self) -> dict[str, Any]:
        """The config by dotted key, with each group's name under the group's key."""
        return _flat(self.resolved) | self.names


def _flat(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def _in_effect(job: Job, trial: Trial) -> dict[str, Any]:
    """The settings, less those of a norm that the model ignores, and with the plug-ins' source."""
    dropped = ("norm.",) if trial.norm == NO_NORM else ()
    parts = trial.model, trial.norm, trial.inputs.impute, trial.inputs.missing_pattern
    settings = {key: value for key, value in job.settings.items() if not key.startswith(dropped)}
    return settings | {"norm": trial.norm.name, "plug_in.source": "".join(part.source[:8] for part in parts)}


def check_sweep(jobs: Sequence[Job]) -> None:
    config = jobs[0].config
    known = {key for job in jobs for key in job.settings} | set(GROUPS)
    for key in config.select_over:
        if key not in known or key in ("seed", "dataset", "dataset.split", "select_by"):
            raise ConfigError(
                f"select_over has {key}, which validation cannot choose. Name config keys other than seed, "
                "dataset, dataset.split and select_by, such as select_over=[depth,norm.scale,train.lr]."
            )
    if len({(job.config.select_over, job.config.predict, job.config.dry_run) for job in jobs}) > 1:
        raise ConfigError("select_over, predict and dry_run hold for the whole sweep. Give each one value.")
    problems = {(job.config.dataset.loader, job.config.dataset.split, job.config.missing_rate) for job in jobs}
    if config.predict and (len(problems) > 1 or len({job.config.select_by for job in jobs}) > 1):
        raise ConfigError(
            "predict=true needs one dataset, dataset.split, missing_rate and select_by. Give each one value."
        )


def describe(
    command: str, swept: Sequence[str], planned: Sequence[tuple[Job, dict[str, Any], list[Trial]]]
) -> Manifest:
    """planned: each job with its dataset's summary and its trials."""
    config = planned[0][0].config
    return {
        "command": command,
        "started": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        "versions": {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}},
        "machine": f"{platform.system()} {platform.machine()}, {psutil.cpu_count()} cores",
        "report": asdict(config.report),
        "select_over": list(config.select_over),
        "swept": list(swept),
        "jobs": [
            {
                "overrides": job.overrides,
                "config": job.resolved,
                "settings": _in_effect(job, trials[0]),
                "data": data,
                "trials": [
                    {"key": t.key, "scale": t.scale, "depth": t.depth, "seed": t.inputs.seed, "fold": t.inputs.fold}
                    for t in trials
                ],
            }
            for job, data, trials in planned
        ],
    }
