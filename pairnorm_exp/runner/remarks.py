"""What the user may not expect of a plan."""

import re
from collections.abc import Iterator, Sequence

from ..plan import key_of, numerics
from ..plan.job import SPLIT_SEED, Job, within
from ..plan.trial import uses
from ..train.machine import NO_GPU, gpu_obstacle
from .planning import Part, Planned


def remarks(planned: Sequence[Planned], swept: Sequence[str], local: bool) -> Iterator[str]:
    parts = [part for one in planned for part in one.parts]
    if local and any(one.job.config.device == "auto" for one in planned) and gpu_obstacle() not in (None, NO_GPU):
        yield f"Warning: {gpu_obstacle()}, so this runs on the CPU. Install a build of torch for this GPU."
    normless = [part.job for part in parts if not uses(part.trials[0].model, "norm")]
    varies_norm = any(within(key, ["norm"]) for key in swept)
    for name, job in {job.names["model"]: job for job in normless if varies_norm or _names_a_norm(job)}.items():
        cause = "has its own model.norm" if "model.norm" in job.settings else "takes no norm"
        yield f"Warning: model={name} {cause}, so norm changes nothing for it. It is shown once, without one."
    yield from _replaced([one.job for one in planned], swept)
    jobs = [one.job for one in planned if not (_names_a_norm(one.job) or "method" in one.job.names)]
    if any((job.names["model"], job.names["norm"]) == ("gcnii", "pairnorm") for job in jobs):
        yield "Note: model=gcnii gets the default norm=pairnorm, which its paper lacks. For the paper's: method=gcnii."
    told = ["norm"] * (len(normless) == len(parts))
    for key in dict.fromkeys([*swept, SPLIT_SEED]):
        if not within(key, told) and _changes_nothing(parts, key):
            fix = " The split is fixed; dataset.split=stratified draws one." if key == SPLIT_SEED else ""
            yield f"Warning: {key} changes nothing here: all its values give the same trials.{fix}"
    if edited := numerics.edited_files():
        yield (
            f"Built-in code has been edited ({', '.join(edited[:3])}), so results of the earlier code are not reused, "
            "and the fast paths are off. If the numbers are meant to stay, run scripts/record-numerics."
        )


def _replaced(jobs: Sequence[Job], swept: Sequence[str]) -> Iterator[str]:
    """One override holds for all the options of a sweep, though it may be meant as one more."""
    for line in jobs[0].overrides:
        key, value = key_of(line), line.partition("=")[2]
        group = key.removesuffix("._target_")
        if group not in ("model", "norm", "impute") or key in swept:
            continue
        if key != group and group in swept:
            fix = f" To add one, write {group}=...,{value}." * (group != "impute")
            yield f"Warning: {line} replaces the class of every {group} of this sweep.{fix}"
        elif "method" in swept and (key != group or value != "custom"):
            yield (
                f"Warning: {line} replaces each method's own {group}. To add a row instead, run it alone and join "
                "the two folders with pairnorm-report."
            )


def _names_a_norm(job: Job) -> bool:
    return any(re.match(r"\+*norm(\._target_)?=(?!none$)", line) for line in job.overrides)


def _changes_nothing(parts: Sequence[Part], key: str) -> bool:
    # The trials at each value of the key, for each setting of everything else.
    outcomes: dict[str, dict[str, frozenset[str]]] = {}
    for part in parts:
        own = [line for line in part.job.overrides if key_of(line) == key]
        others = [line for line in part.job.overrides if line not in own]
        split_seed = [] if key == SPLIT_SEED else [part.job.settings[SPLIT_SEED]]
        value = repr([own, [value for name, value in part.job.settings.items() if within(name, [key])]])
        outcomes.setdefault(repr([others, split_seed]), {})[value] = frozenset(t.key for t in part.trials)
    compared = [by_value for by_value in outcomes.values() if len(by_value) > 1]
    return bool(compared) and all(len(set(by_value.values())) == 1 for by_value in compared)
