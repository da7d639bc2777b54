"""Turns each job of a sweep with `tune=N` into N jobs, one for each candidate. Hydra does not compose those."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, cast

from hydra.core.override_parser.types import IntervalSweep, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf

from ..errors import ConfigError
from ..plan import GROUPS, MAX_JOBS, MAX_TRIALS, flat, key_of, targets, within
from ..plan.config import parse
from ..plan.job import Job
from ..plan.signatures import uses
from ..plan.task import may_be_chosen
from ..study.candidates import Choice, Interval, Range, draw_candidates
from ..study.select.columns import decides_results
from ..wording import nearest_keys
from .arguments import literal
from .composition import Composer, without_hydra

_LISTS = ("depth", "norm.scale")  # a job may have several values of these, and of its filling's options


def candidates_of(jobs: Sequence[Job], composer: Composer) -> list[Job]:
    """Returns the candidates of each job, in their order. A job without `tune` is its own only one."""
    jobs = _with_swept_depths_as_lists(jobs)
    if sum((job.config.tune or 0) * len(job.config.dataset.split_seed) for job in jobs) > MAX_TRIALS:
        raise ConfigError(f"This sweep has over {MAX_TRIALS:,} trials. Lower tune, or split it; parts share a store.")
    return [candidate for job in jobs for candidate in (_candidates(job, composer) if job.config.tune else [job])]


def _draws_depth(job: Job) -> bool:
    """Says whether the depth is drawn as any other key is. Otherwise each depth gets all the candidates."""
    return "depth" in job.config.select_over and job.config.report.columns != "depth"


def _with_swept_depths_as_lists(jobs: Sequence[Job]) -> list[Job]:
    """Joins the tuned jobs that differ only in their depth, so that `depth=2,4` buys no more than `depth=[2,4]`."""
    joined: dict[tuple[str, ...], Job] = {}
    for job in jobs:
        is_joined = job.config.tune and _draws_depth(job)
        others = tuple(line for line in job.overrides if not (is_joined and key_of(line) == "depth"))
        first = joined.setdefault(others, job)
        if first is not job and is_joined:
            depths = tuple(dict.fromkeys([*first.config.depth, *job.config.depth]))
            joined[others] = replace(first, config=replace(first.config, depth=depths))
    return list(joined.values())


def _candidates(job: Job, composer: Composer) -> list[Job]:
    space = _space_of(job, composer)
    assert job.config.tune
    points = draw_candidates(space, job.config.tune)
    has_followers = _has_interpolations_of(list(space), job, composer)
    candidates = []
    for number, values in enumerate(points, 1):
        lines = tuple(f"{'' if key in job.settings else '+'}{key}={_as_typed(value)}" for key, value in values.items())
        try:
            if has_followers:
                resolved = composer.job([*job.overrides, *lines]).resolved
            else:
                resolved = _with_values(job.resolved, values)
            config = parse(resolved, job.names)
            for group in ("model", "norm"):
                targets.typed(group, getattr(config, group))
        except ConfigError as error:
            hint = " For whole numbers, write int(interval(A,B))." if "not a whole number" in str(error) else ""
            raise ConfigError(f"In the space of {_name_of(job)}: {error}{hint}") from error
        candidates.append(replace(job, resolved=resolved, config=config, chosen=lines, candidate=number))
    return candidates


def _space_of(job: Job, composer: Composer) -> dict[str, Range]:
    """Returns the range of each key that is drawn. The shared keys come first, so that all methods draw them alike."""
    shared = {key: entry for key, entry in job.shared_space.items() if _has_key(job, key)}
    for key, entry in job.space.items():
        if entry is not None:
            _check_key(job, key)
    from_lists = {f"impute.{name}": values for name, values in job.grid.items()}
    if len(job.config.scale) > 1:
        from_lists["norm.scale"] = list(job.config.scale)
    entries = shared | {"depth": sorted(job.config.depth)} | job.space | from_lists  # the later ones win

    given = {key_of(line) for line in job.overrides} - {*GROUPS, "method", "experiment"}
    if "depth" in given:  # the command line's list takes the place of any in a space
        entries["depth"] = sorted(job.config.depth)
    fixed = given - {"depth"} if _draws_depth(job) else given | {"depth"}
    drawn = [key for key, entry in entries.items() if entry is not None and not within(key, fixed)]
    drawn = [key for key in drawn if _counts(job, key)]
    if job.config.report.columns in drawn:
        key = job.config.report.columns
        raise ConfigError(f"report.columns={key} names a key that tune draws. Give its values, as in {key}=A,B.")
    return {key: _range_of(entries[key], f"space.{key} of {_name_of(job)}", composer) for key in drawn}


def _has_key(job: Job, key: str) -> bool:
    """Says whether the job has this key. A plug-in also has those that its class takes and its YAML leaves out."""
    group, _, name = key.partition(".")
    if key in job.settings:
        return True
    return group in ("model", "norm", "impute") and name in targets.parameters(getattr(job.config, group))


def _counts(job: Job, key: str) -> bool:
    """Says whether the key can change a result. Those of a norm or a filling that the model ignores cannot."""
    config = job.config
    if within(key, ["norm"]):
        return uses(config.model, "norm") and (key != "norm.scale" or uses(config.norm, "scale"))
    return not (within(key, ["impute"]) and "impute" in config.model.ignores)


def _check_key(job: Job, key: str) -> None:
    start = f"The space of {_name_of(job)} has {key}"
    if not may_be_chosen(key):
        raise ConfigError(f"{start}, which defines the task, so validation would find the easiest one. Take it out.")
    if key in (*GROUPS, "method"):
        raise ConfigError(f"{start}, which is a group. Take it out, and write {key}=A,B and add it to select_over.")
    if not _has_key(job, key):
        nearest = nearest_keys(key, filter(may_be_chosen, job.settings))
        fix = f"Did you mean {nearest[0]}? A space is nested as the config is." if nearest else "Take it out."
        raise ConfigError(f"{start}, which is none of its keys. {fix}")
    if key not in _LISTS and not decides_results(key):
        raise ConfigError(f"{start}, which changes no result. Take it out.")


def _range_of(entry: Any, where: str, composer: Composer) -> Range:
    """Reads an entry of a space, which is a list, a single value, or a sweep in Hydra's syntax."""
    values = entry if isinstance(entry, list) else [entry]
    if isinstance(entry, str):
        try:
            [override] = composer.parse([f"key={entry}"])
            sweep = override.value()
            if isinstance(sweep, IntervalSweep):
                return _interval(sweep)
            values = list(islice(override.sweep_iterator(), MAX_JOBS)) if override.is_sweep_override() else [sweep]
        except (ValueError, HydraException) as error:
            raise ConfigError(
                f"{where} is {entry}, which is no range. Write, say, choice(16,64), interval(0,0.8), "
                "int(interval(1,8)) or tag(log,interval(0.001,0.05)), with the lower end first, and above 0 for log."
            ) from error
    if not values:
        raise ConfigError(f"{where} is empty. Give at least one value.")
    return Choice([value.text if isinstance(value, QuotedString) else value for value in values])


def _interval(sweep: IntervalSweep) -> Interval:
    interval = Interval(cast(float, sweep.start), cast(float, sweep.end), is_log="log" in sweep.tags)
    if interval.low >= interval.high or (interval.is_log and interval.low <= 0):
        raise ValueError("the interval is empty, or has no logarithm")
    return interval


def _has_interpolations_of(keys: Sequence[str], job: Job, composer: Composer) -> bool:
    """Says whether any other key's value may follow one of these. Then Hydra has to compose each candidate."""
    unresolved: Any = OmegaConf.to_container(without_hydra(composer.load(job.overrides)))
    texts = [str(value) for key, value in flat(unresolved).items() if key not in keys and key in job.settings]
    names = "|".join(re.escape(name) for key in keys for name in (key, key.rpartition(".")[2]))
    return bool(keys) and any(re.search(rf"(\$\{{|:)\.*({names})[,}}]", text) for text in texts)


def _with_values(config: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """Returns a copy of a nested config with these values at their dotted keys."""
    config = dict(config)
    for key, value in values.items():
        name, _, below = key.partition(".")
        config[name] = _with_values(config[name], {below: value}) if below else value
    return config


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) and value.isidentifier() else literal(value)


def _name_of(job: Job) -> str:
    return f"method={job.names['method']}" if "method" in job.names else f"model={job.names['model']}"
