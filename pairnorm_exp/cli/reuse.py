"""Points out the stored trials that were trained otherwise than this run would. No key holds a device or a library."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..plan.records import Environment
from ..study.events import TrialEnded
from ..train.machine import CPU, environment


def notes_on_reuse(reused: Sequence[TrialEnded], local: bool) -> Iterator[str]:
    """Yields a note for each other device or set of versions. `local` says whether the run is on this machine."""
    present = environment(CPU, threads=1).versions
    origins = Counter(_origin_if_other(ended, present, local) for ended in reused)
    for origin, count in origins.items():
        if origin:
            yield (
                f"Note: {count} of the stored trials were trained with {origin}, so their numbers may differ from "
                "this run's. To train them again, add store=null or name another store."
            )


def _origin_if_other(ended: TrialEnded, present: dict[str, str], local: bool) -> str:
    """Returns the ways in which a trial was trained otherwise than it would be now, or no text."""
    then = ended.record.environment
    if then is None:
        return ""
    differences = _other_versions(then, present)
    if local and then.device != ended.planned.expected.device(ended.planned.trial).type:
        differences.insert(0, f"device={then.device}")
    return ", ".join(differences)


def _other_versions(then: Environment, present: dict[str, str]) -> list[str]:
    """Returns words such as "torch 2.4.0 (now 2.13.0)" for each library whose version has changed."""
    changed = [name for name in present if then.versions.get(name, present[name]) != present[name]]
    return [f"{name} {then.versions[name]} (now {present[name]})" for name in changed]
