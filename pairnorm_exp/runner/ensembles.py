"""Adds to a finished sweep, for each task, seed and split, the ensemble of the models that validation chose."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from ..plan import numerics
from ..plan.config import Component
from ..plan.job import Job, defines_task, within
from ..plan.records import Record
from ..plan.trial import ENSEMBLE, NO_IMPUTATION, NO_NORM, Trial
from ..select.cells import Cell
from ..store.entries import Store
from ..store.fits import Fits, StoredFit
from ..store.manifest import PlannedJob
from ..train.ensemble import combine
from ..train.machine import environment
from ..train.scoring import score_logits
from .datasets import Datasets
from .planning import Part

_TARGET = "pairnorm_exp.train.ensemble.combine"


@dataclass(frozen=True)
class Candidate:
    """A trial of the sweep; an ensemble is one too."""

    trial: Trial
    part: Part  # an ensemble's is its first member's
    members: tuple["Candidate", ...] = ()

    @property
    def name(self) -> str:
        if self.members:
            return self.trial.model.name
        norm = [] if self.trial.norm == NO_NORM else [self.trial.norm.name]
        return self.part.job.names.get("method") or " + ".join([self.trial.model.name, *norm])


def plan_ensembles(
    cells: Sequence[Cell], candidates: Mapping[str, Candidate], portfolios: Mapping[str, Sequence[str]]
) -> Iterator[list[Candidate]]:
    """For each task, the ensembles of all rows, and those of each portfolio whose methods are all there."""
    chosen = [candidates[key] for cell in cells for key in cell.chosen.key]
    yield from _by_task(ENSEMBLE, chosen)
    for name, methods in portfolios.items():
        if {one.name for one in chosen} >= set(methods):
            yield from _by_task(name, [one for one in chosen if one.name in methods])


def _by_task(name: str, chosen: Sequence[Candidate]) -> Iterator[list[Candidate]]:
    """Ensembles are keyed by their members' keys."""
    tasks: dict[object, dict[object, dict[str, Candidate]]] = {}
    for member in chosen:
        trial, inputs = member.trial, member.trial.inputs
        task = tasks.setdefault((inputs.data, inputs.missing_rate, inputs.missing_pattern, trial.select_by), {})
        task.setdefault((inputs.seed, inputs.fold), {})[trial.key] = member
    for task in tasks.values():
        if ensembles := [
            _ensemble(name, [members[k] for k in sorted(members)]) for members in task.values() if len(members) > 1
        ]:
            yield ensembles


def _ensemble(name: str, members: list[Candidate]) -> Candidate:
    first = members[0].trial
    model = Component(_TARGET, json.dumps({"members": [one.trial.key for one in members]}), name=name)
    inputs = replace(first.inputs, impute=NO_IMPUTATION)
    # At depth 0 it wins a tie with any of its members.
    trial = Trial(inputs, model, NO_NORM, None, 0, first.select_by, first.train, numerics.version([_TARGET]))
    return Candidate(trial, members[0].part, tuple(members))


def describe(ensembles: list[Candidate], swept: Sequence[str]) -> PlannedJob:
    """As a job whose only settings are the task's."""
    job, own = ensembles[0].part.job, ["model", "norm", "impute", "train", "adjacency", "method"]
    own += [key for key in swept if not defines_task(key)]
    planned = PlannedJob.of(Job([], {}, job.settings, job.config), ensembles[0].part.data, [e.trial for e in ensembles])
    settings = {key: value for key, value in planned.settings.items() if not within(key, own)}
    settings |= {"method": ensembles[0].name, "model": ENSEMBLE, "norm": "none", "impute": "zero", "adjacency": None}
    return replace(planned, settings=settings | {"model.members": sorted(m.name for m in ensembles[0].members)})


def train_ensemble(ensemble: Candidate, fits: Fits, datasets: Datasets, records: Mapping[str, Record]) -> Record:
    """Its validation nodes are scored by weights that were fitted without them. Its seconds include its members'."""
    trial, config, began = ensemble.trial, ensemble.part.job.config, time.perf_counter()
    store = Store(config.store) if config.store else None
    if store and (record := store.get(trial.key)) and fits.get(trial.key):
        return record
    dataset, kept = datasets.get(config), [fits.need(member.trial.key) for member in ensemble.members]
    split = dataset.splits[trial.inputs.fold]
    members = torch.stack([one.logits for one in kept])
    mixture, unseen = combine(members[:, split.val], dataset.y[split.val], trial.select_by)
    logits = mixture(members)
    result = score_logits(logits.index_copy(0, split.val, unseen), dataset.y, split, kept[0].hops)
    where = environment(torch.device("cpu"), torch.get_num_threads())
    results = (records[member.trial.key].result for member in ensemble.members)
    seconds = time.perf_counter() - began + sum(one.seconds for one in results if one)
    record = Record(trial.key, "ok", replace(result, seconds=seconds), where)
    fits.put(trial.key, StoredFit(logits, kept[0].hops, torch.empty(0, 3), mixture._asdict()))
    if store:
        store.put(trial, record)
    return record
