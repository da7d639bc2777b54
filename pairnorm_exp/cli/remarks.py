"""Points out what the user may not expect of a plan."""

import re
from collections.abc import Iterator, Sequence

from ..plan import key_of, numerics, within
from ..plan.job import Job
from ..plan.signatures import uses
from ..plan.task import SPLIT_SEED
from ..study.planning import JobPlan, Part
from ..train.machine import NO_GPU, gpu_obstacle


def remarks(plans: Sequence[JobPlan], swept: Sequence[str], local: bool) -> Iterator[str]:
    """Yields the warnings and notes for a sweep over the keys `swept`. `local` says whether it runs on this machine."""
    jobs = [plan.job for plan in plans]
    parts = [part for plan in plans for part in plan.parts]
    would_use_gpu = any(part.job.config.device == "auto" and None in part.expected.paths.values() for part in parts)
    if local and would_use_gpu and gpu_obstacle() not in (None, NO_GPU):
        yield f"Warning: {gpu_obstacle()}, so this runs on the CPU. Install a build of torch for this GPU."
    without_norm = [part.job for part in parts if not uses(part.trials[0].method.model, "norm")]
    yield from _ignored_norms(without_norm, swept)
    yield from _replaced_options(jobs[0].overrides, swept)
    yield from dict.fromkeys(remark for part in parts for remark in _ignored_split_keys(part))
    names_a_pattern = "missing_pattern" in map(key_of, jobs[0].overrides) and "missing_pattern" not in swept
    if names_a_pattern and jobs[0].config.missing_pattern.built_in and not any(job.config.missing_rate for job in jobs):
        yield "Warning: missing_pattern hides nothing, because missing_rate is 0. Add, say, missing_rate=0.5."
    if "norm.scale" in map(key_of, jobs[0].overrides) and all(job.names["norm"] == "none" for job in jobs):
        yield "Warning: norm.scale changes nothing, because there is no norm. Add, say, norm=pairnorm."
    for model in dict.fromkeys(job.names["model"] for job in jobs if _is_tuned_model_without_recipe(job)):
        yield f"Warning: model={model} is the architecture alone. For the tuned settings too, write method={model}."
    for key in dict.fromkeys([*swept, SPLIT_SEED]):
        is_told_above = within(key, ["norm"]) and len(without_norm) == len(parts)
        if not is_told_above and not within(key, ["logger", "for_large_graphs"]) and _changes_nothing(parts, key):
            fix = " The split is fixed; dataset.split=stratified draws one." if key == SPLIT_SEED else ""
            yield f"Warning: {key} changes nothing here: all its values give the same trials.{fix}"
    if note := numerics.note_on_edits():
        yield note


def _ignored_norms(jobs_without_norm: Sequence[Job], swept: Sequence[str]) -> Iterator[str]:
    """Warns once for each model that takes no norm, if the user has asked for one."""
    sweeps_norm = any(within(key, ["norm"]) for key in swept)
    by_model = {job.names["model"]: job for job in jobs_without_norm if sweeps_norm or _names_a_norm(job)}
    for name, job in by_model.items():
        cause = "has its own model.norm" if "model.norm" in job.settings else "takes no norm"
        yield f"Warning: model={name} {cause}, so norm changes nothing for it. It is shown once, without one."


def _replaced_options(overrides: Sequence[str], swept: Sequence[str]) -> Iterator[str]:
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
            yield f"Warning: {line} replaces the class of every {group} of this sweep. {fix}"
        elif "method" in swept and (names_a_class or value != "custom"):
            yield (
                f"Warning: {line} replaces each method's own {group}. To add a row instead, run it alone and join "
                "the two folders with pairnorm-report."
            )


def _ignored_split_keys(part: Part) -> Iterator[str]:
    """Yields a line for each key about splits that the user has set, and that this dataset's split does not use."""
    dataset = f"dataset={part.job.names['dataset']}"
    if part.data.folds == 1 and part.job.config.dataset.folds not in (None, (0,)):
        yield f"Note: {dataset} has a single split, which is used whatever dataset.folds says."
    if "dataset.fractions" in map(key_of, part.job.overrides) and not part.data.uses_fractions:
        yield (
            f"Warning: dataset.fractions is ignored for {dataset}, because the {part.data.split} split has sizes of "
            "its own. For these shares, add dataset.split=stratified or random."
        )


def _is_tuned_model_without_recipe(job: Job) -> bool:
    return job.names["model"].startswith("tuned_") and "method" not in job.names


def _names_a_norm(job: Job) -> bool:
    return any(re.match(r"\+*norm(\._target_)?=(?!none$)", line) for line in job.overrides)


def _changes_nothing(parts: Sequence[Part], key: str) -> bool:
    """Says whether the key has several values, which give the same trials for each setting of everything else."""
    trials_by_value: dict[str, dict[str, frozenset[str]]] = {}  # by the other settings, and then by the key's value
    for part in parts:
        job = part.job
        own_lines = [line for line in job.overrides if key_of(line) == key]
        other_lines = [line for line in job.overrides if key_of(line) != key]
        split_seed = None if key == SPLIT_SEED else job.settings[SPLIT_SEED]
        own_values = [value for name, value in job.settings.items() if within(name, [key])]
        by_value = trials_by_value.setdefault(repr([other_lines, split_seed]), {})
        by_value[repr([own_lines, own_values])] = frozenset(trial.key for trial in part.trials)
    compared = [by_value for by_value in trials_by_value.values() if len(by_value) > 1]
    return bool(compared) and all(len(set(by_value.values())) == 1 for by_value in compared)
