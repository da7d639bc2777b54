"""Points out what the user may not expect of a plan."""

import re
from collections.abc import Iterator, Sequence

from ..errors import Note, PairNormWarning
from ..plan import key_of, numerics, within
from ..plan.job import Job
from ..plan.signatures import uses
from ..plan.task import SPLIT_SEED
from ..study.planning import PlannedTrial, by_job
from ..train.machine import NO_GPU, gpu_obstacle

_BESIDE_THE_TRIALS = ("logger", "for_large_graphs", "tune")  # these matter, though no one trial depends on them


def remarks(trials: Sequence[PlannedTrial], local: bool) -> Iterator[Note]:
    """Yields the warnings and notes for a sweep of these trials. `local` says whether it runs on this machine."""
    parts = [part for part in by_job(trials) if part[0].job.candidate in (None, 1)]  # one speaks for all candidates
    firsts = [part[0] for part in parts]
    jobs = [first.job for first in firsts]
    swept = jobs[0].swept
    would_use_gpu = any(one.config.device == "auto" and one.expected.path(one.trial) is None for one in trials)
    if local and would_use_gpu and gpu_obstacle() not in (None, NO_GPU):
        yield PairNormWarning(f"{gpu_obstacle()}, so this runs on the CPU. Install a build of torch for this GPU.")
    without_norm = [first.job for first in firsts if not uses(first.trial.method.model, "norm")]
    yield from _ignored_norms(without_norm, swept)
    yield from _replaced_options(jobs[0].overrides, swept)
    yield from {str(remark): remark for first in firsts for remark in _ignored_split_keys(first)}.values()
    names_a_pattern = "missing_pattern" in map(key_of, jobs[0].overrides) and "missing_pattern" not in swept
    if names_a_pattern and jobs[0].config.missing_pattern.built_in and not any(job.config.missing_rate for job in jobs):
        yield PairNormWarning("missing_pattern hides nothing, because missing_rate is 0. Add, say, missing_rate=0.5.")
    if "norm.scale" in map(key_of, jobs[0].overrides) and all(job.names["norm"] == "none" for job in jobs):
        yield PairNormWarning("norm.scale changes nothing, because there is no norm. Add, say, norm=pairnorm.")
    for model in dict.fromkeys(job.names["model"] for job in jobs if _is_tuned_model_without_recipe(job)):
        yield PairNormWarning(
            f"model={model} is the architecture alone. For the tuned settings too, write method={model}."
        )
    for key in dict.fromkeys([*swept, SPLIT_SEED]):
        is_told_above = within(key, ["norm"]) and len(without_norm) == len(parts)
        if not is_told_above and not within(key, _BESIDE_THE_TRIALS) and _changes_nothing(parts, key):
            fix = " The split is fixed; dataset.split=stratified draws one." if key == SPLIT_SEED else ""
            yield PairNormWarning(f"{key} changes nothing here: all its values give the same trials.{fix}")
    if note := numerics.note_on_edits():
        yield note


def _ignored_norms(jobs_without_norm: Sequence[Job], swept: Sequence[str]) -> Iterator[Note]:
    """Warns once for each model that takes no norm, if the user has asked for one."""
    sweeps_norm = any(within(key, ["norm"]) for key in swept)
    by_model = {job.names["model"]: job for job in jobs_without_norm if sweeps_norm or _names_a_norm(job)}
    for name, job in by_model.items():
        cause = "has its own model.norm" if "model.norm" in job.settings else "takes no norm"
        yield PairNormWarning(f"model={name} {cause}, so norm changes nothing for it. It is shown once, without one.")


def _replaced_options(overrides: Sequence[str], swept: Sequence[str]) -> Iterator[Note]:
    """Warns of an override that holds for all the options of a sweep, though it may be meant as one more."""
    for line in overrides:
        key = key_of(line)
        value = line.partition("=")[2]
        group = key.removesuffix("._target_")
        if group not in ("model", "norm", "impute") or key in swept:
            continue
        names_a_class = key != group
        if names_a_class and group in swept:
            fix = f"To add one, write {group}=...,{value}."
            yield PairNormWarning(f"{line} replaces the class of every {group} of this sweep. {fix}")
        elif "method" in swept and (names_a_class or value != "custom"):
            yield PairNormWarning(
                f"{line} replaces each method's own {group}. To add a row instead, run it alone and join "
                "the two folders with pairnorm-report."
            )


def _ignored_split_keys(planned: PlannedTrial) -> Iterator[Note]:
    """Yields a line for each key about splits that the user has set, and that this dataset's split does not use."""
    dataset = f"dataset={planned.job.names['dataset']}"
    if planned.data.folds == 1 and planned.job.config.dataset.folds not in (None, (0,)):
        yield f"Note: {dataset} has a single split, which is used whatever dataset.folds says."
    if "dataset.fractions" in map(key_of, planned.job.overrides) and not planned.data.uses_fractions:
        yield PairNormWarning(
            f"dataset.fractions is ignored for {dataset}, because the {planned.data.split} split has sizes of "
            "its own. For these shares, add dataset.split=stratified or random."
        )


def _is_tuned_model_without_recipe(job: Job) -> bool:
    return job.names["model"].startswith("tuned_") and "method" not in job.names


def _names_a_norm(job: Job) -> bool:
    return any(re.match(r"\+*norm(\._target_)?=(?!none$)", line) for line in job.overrides)


def _changes_nothing(parts: Sequence[list[PlannedTrial]], key: str) -> bool:
    """Says whether the key has several values, which give the same trials for each setting of everything else."""
    trials_by_value: dict[str, dict[str, frozenset[str]]] = {}  # by the other settings, and then by the key's value
    for part in parts:
        job = part[0].job
        own_lines = [line for line in job.overrides if key_of(line) == key]
        other_lines = [line for line in job.overrides if key_of(line) != key]
        split_seed = None if key == SPLIT_SEED else job.settings[SPLIT_SEED]
        own_values = [value for name, value in job.settings.items() if within(name, [key])]
        by_value = trials_by_value.setdefault(repr([other_lines, split_seed]), {})
        by_value[repr([own_lines, own_values])] = frozenset(planned.key for planned in part)
    compared = [by_value for by_value in trials_by_value.values() if len(by_value) > 1]
    return bool(compared) and all(len(set(by_value.values())) == 1 for by_value in compared)
