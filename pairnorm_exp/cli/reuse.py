"""Points out the stored trials that were trained otherwise than this run would. No key holds a device or a library."""

from collections.abc import Iterator, Sequence

from ..plan.records import Environment
from ..study.planning import JobPlan
from ..train.machine import CPU, environment


def notes_on_reuse(plans: Sequence[JobPlan], local: bool) -> Iterator[str]:
    """Yields a note for each other device or set of versions. `local` says whether the run is on this machine."""
    keys_by_origin: dict[str, set[str]] = {}
    present = environment(CPU, threads=1).versions
    for plan in plans:
        for part in plan.parts:
            for trial in part.trials:
                then = plan.stored[trial.key].environment if trial.key in plan.stored else None
                if then is None:
                    continue
                differences = _other_versions(then, present)
                if local and then.device != part.expected.device(trial).type:
                    differences.insert(0, f"device={then.device}")
                if differences:
                    keys_by_origin.setdefault(", ".join(differences), set()).add(trial.key)
    for origin, keys in keys_by_origin.items():
        yield (
            f"Note: {len(keys)} of the stored trials were trained with {origin}, so their numbers may differ from "
            "this run's. To train them again, add store=null or name another store."
        )


def _other_versions(then: Environment, present: dict[str, str]) -> list[str]:
    """Returns words such as "torch 2.4.0 (now 2.13.0)" for each library whose version has changed."""
    changed = [name for name in present if then.versions.get(name, present[name]) != present[name]]
    return [f"{name} {then.versions[name]} (now {present[name]})" for name in changed]
