"""Says where Hydra's launcher runs the jobs, and divides the cores and the memory among them."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from ..plan.costs import GIB, Budget
from ..study.memory import share_of_machine

_SLURM_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


@dataclass(frozen=True)
class Engine:
    """The launcher's config, as far as it matters here."""

    kind: str = "BasicLauncher"
    slots: int | None = 1  # jobs at a time; None for all
    cores: int | None = None  # per job, where the launcher decides that
    cluster_memory: Budget | None = None  # per job, where the launcher asks for an amount
    slurm_folder: Path | None = None  # where submitit keeps each cluster job's files

    @classmethod
    def of(cls, launcher: Mapping[str, Any]) -> "Engine":
        """Reads the config `hydra.launcher`."""
        kind = launcher["_target_"].rpartition(".")[2]
        if kind == "SlurmLauncher":
            # The folder's name may end in a pattern such as %j, which stands for each job's own folder.
            before_pattern = launcher["submitit_folder"].partition("%")[0]
            return cls(
                kind=kind,
                slots=launcher["array_parallelism"],
                cores=launcher["cpus_per_task"] or 1,
                cluster_memory=_slurm_budget(launcher),
                slurm_folder=Path(f"{before_pattern}_").parent.absolute(),
            )
        if kind == "JoblibLauncher":
            from joblib import effective_n_jobs

            if launcher["n_jobs"] == 0:
                raise ConfigError(
                    "hydra.launcher.n_jobs=0 leaves no worker. Give their number, or -1 for one per core."
                )
            return cls(kind, slots=effective_n_jobs(launcher["n_jobs"]))
        return cls(kind, slots=None if kind == "LocalLauncher" else 1)

    @property
    def in_process(self) -> bool:
        """Whether the jobs run in this very process."""
        return self.kind == "BasicLauncher"

    @property
    def local(self) -> bool:
        """Whether the jobs run on this machine."""
        return self.kind in ("BasicLauncher", "JoblibLauncher", "LocalLauncher")

    @property
    def has_local_workers(self) -> bool:
        """Whether the jobs run in other processes on this machine."""
        return self.local and not self.in_process

    def workers(self, jobs: int) -> int:
        """Returns how many of so many jobs run at once."""
        return max(1, min(jobs, self.slots or jobs))

    def threads(self, jobs: int) -> int | None:
        """Returns the cores of each worker when so many jobs are launched, or None for all that a process may use."""
        from joblib import cpu_count  # it knows of affinity masks and cgroups

        if self.has_local_workers:
            return max(1, cpu_count() // self.workers(jobs))
        return self.cores

    def memory(self, jobs: int) -> Budget | None:
        """Returns each worker's memory when so many jobs are launched, or None if only the worker can know it."""
        return share_of_machine(self.workers(jobs)) if self.local else self.cluster_memory

    def check(self) -> None:
        """Refuses a launcher whose programs are not installed here."""
        absent = [program for program in ("sbatch", "srun") if not shutil.which(program)]
        if self.slurm_folder and absent:
            raise ConfigError(
                f"The Slurm launcher needs {' and '.join(absent)} on the PATH. Run this on the cluster's login node, "
                "or use hydra/launcher=joblib."
            )


def _slurm_budget(launcher: Mapping[str, Any]) -> Budget | None:
    """Returns the memory that the Slurm launcher asks for each job, or None if it leaves that to the cluster."""
    gpus = launcher["gpus_per_task"] or launcher["gpus_per_node"]
    if launcher["mem_gb"]:
        key, size = "mem_gb", launcher["mem_gb"] * GIB
    elif launcher["mem_per_cpu"]:
        key, size = "mem_per_cpu", _slurm_bytes(launcher, "mem_per_cpu") * (launcher["cpus_per_task"] or 1)
    elif launcher["mem_per_gpu"] and gpus:
        key, size = "mem_per_gpu", _slurm_bytes(launcher, "mem_per_gpu") * gpus
    else:
        return None
    return Budget(size, limit=f"a job on the cluster gets {size / GIB:.1f} GiB", remedy=f"Raise hydra.launcher.{key}")


def _slurm_bytes(launcher: Mapping[str, Any], key: str) -> float:
    """Reads a size such as 4G or 4GB. Without a unit, Slurm takes it as megabytes."""
    text = str(launcher[key]).upper().removesuffix("B")
    unit = _SLURM_UNITS.get(text[-1:])
    try:
        return float(text) * _SLURM_UNITS["M"] if unit is None else float(text[:-1]) * unit
    except ValueError:
        raise ConfigError(f"hydra.launcher.{key}={launcher[key]} is not a size. Write, say, 4G or 4000M.") from None
