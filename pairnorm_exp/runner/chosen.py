"""What becomes of the one model that validation chose: its assessment, its predictions, and `model/`."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch

from ..data.dataset import Dataset
from ..data.impute import fisf
from ..data.prepare import prepare
from ..measures.scores import accuracy
from ..plan.metrics import METRICS, criterion
from ..plan.records import Assessment, Record
from ..plan.sources import users_files
from ..plan.targets import locate, named_in
from ..predict.assessment import assess
from ..predict.predictions import parts_of, predictions_table
from ..predict.scorer import member_logits
from ..report.naming import label
from ..report.spreadsheet import alteration, write_table
from ..select.cells import best_trial
from ..select.results import Results
from ..store.assessment import write_assessment
from ..store.fits import Fits, StoredFit
from ..store.model import Description, Nodes, SavedModel, write_model
from ..train.calibration import calibrate
from .ensembles import Candidate
from .progress import warn

_ALONE = {"features alone": "graph", "the graph alone": "features"}  # what such a model ignores


class Chosen:
    def __init__(self, candidate: Candidate, fits: Fits, dataset: Dataset) -> None:
        self.candidate, self.fits, self.dataset = candidate, fits, dataset
        self.kept, self.split = fits.need(candidate.trial.key), dataset.splits[candidate.trial.inputs.fold]
        val, metric = self.split.val, criterion(candidate.trial.select_by)
        self.scale, self.bias = calibrate(self.kept.logits[val], dataset.y[val], metric)
        self.logits = self.scale * self.kept.logits.double() + torch.tensor(self.bias)

    def write_assessment(
        self, folder: Path, results: Results, candidates: Mapping[str, Candidate], records: Mapping[str, Record]
    ) -> None:
        cells, trial, metric = results.cells, self.candidate.trial, criterion(self.candidate.trial.select_by)
        metric = metric if metric.sign > 0 else METRICS["acc"]  # calibration has changed the loss
        column = f"test_{metric.name}"
        beside = {"guessing the largest class": self.candidate.part.data.guess[trial.inputs.fold][column]}
        for title, ignored in _ALONE.items():
            alone = [
                c for c in cells if len(c.chosen) and ignored in candidates[c.chosen.key.iloc[0]].trial.model.ignores
            ]
            if (key := best_trial(alone)) and (result := records[key].result):
                beside[f"{title} ({candidates[key].name})"] = result.scores[column]
        name = self.candidate.name + ("" if self.candidate.members else f" at depth {trial.depth}")
        name += f", seed {trial.inputs.seed}" * any(len(cell.chosen) > 1 for cell in cells)
        name += " on the first split" * any(len(cell.splits) > 1 for cell in cells)
        found: Assessment = assess(name, self.logits, self.dataset, self.split, self.kept.hops == 0, metric)
        labels = {key: label(cell.fixed, results) for cell in cells for key in cell.chosen.key}
        weights = {labels[member.trial.key]: weight for member, weight in self._members() if self.candidate.members}
        if (self.kept.hops != 0).any() and all("graph" in member.trial.model.ignores for member, _ in self._members()):
            found.cautions.append("This model reads no edges, so it says the same of all nodes without features.")
        write_assessment(folder, replace(found, beside=beside, weights=weights))

    def write_predictions(self, folder: Path, record: Record) -> None:
        now = float(accuracy(self.kept.logits[self.split.test], self.dataset.y[self.split.test]))
        if record.result and now != (stored := record.result.scores["test_acc"]):
            warn(
                f"Warning: these predictions have test accuracy {now:.4f}, not the stored trial's {stored:.4f}, "
                f"which came from {record.environment}. store=null makes them agree."
            )
        dataset, parts = self.dataset, parts_of(self.dataset, self.split)
        table = predictions_table(dataset, self.logits, self.kept.hops == 0, parts)
        for name in ("predictions.csv", "predictions.parquet"):
            write_table(table, folder / name)
        if altered := alteration(table):
            warn(f"In predictions.csv, {altered}. predictions.parquet has the exact text, to join on.")

    def write_model(self, folder: Path) -> None:
        """Or says why there is none."""
        members = [member for member, _ in self._members()]
        kept, source = [self.fits.need(member.trial.key) for member in members], dict[str, bytes]()
        for member, fit in zip(members, kept, strict=True):
            if cause := self._obstacle(member, fit):
                warn(f"No model is saved: {member.name} {cause}.")
                return
            for target in _plug_ins(member):
                source |= users_files(target)
        dataset, mixture = self.dataset, None
        if self.candidate.members and (state := self.kept.state):
            mixture = {name: rows[state["weights"] > 0].tolist() for name, rows in state.items()}
        trials, classes = [member.trial for member in members], list(dataset.class_names)
        description = Description(
            self.candidate.name,
            classes,
            dataset.features.shape[1],
            dataset.layout,
            trials,
            mixture,
            self.scale,
            self.bias,
        )
        labels = torch.full_like(dataset.y, -1).index_copy(0, self.split.train, dataset.y[self.split.train])
        ids = list(dataset.ids or map(str, range(len(labels))))
        nodes = Nodes(ids, parts_of(dataset, self.split), labels.tolist())
        model = SavedModel(description, nodes, [fit.scaler for fit in kept], [fit.state or {} for fit in kept])
        write_model(folder, model, source)

    def _members(self) -> list[tuple[Candidate, float]]:
        """Those with a weight."""
        if not (self.candidate.members and self.kept.state):
            return [(self.candidate, 1.0)]
        weights = self.kept.state["weights"].tolist()
        return [(member, weight) for member, weight in zip(self.candidate.members, weights, strict=True) if weight]

    def _obstacle(self, member: Candidate, fit: StoredFit) -> str | None:
        if fit.state is None:
            return "cannot score nodes that it was not trained with"
        if locate(member.trial.inputs.impute.target) is fisf:
            return "reads values that impute=fisf planted in this very graph, so it cannot score another"
        if not (targets := _plug_ins(member)):
            return None
        modules = [sys.modules.get(getattr(locate(target), "__module__", "")) for target in targets]
        if any(not hasattr(module, "__file__") or module is sys.modules["__main__"] for module in modules):
            return "is defined in a notebook or script. Move it to a module"
        try:
            logits = member_logits(member.trial, fit.state, prepare(self.dataset, member.trial.inputs).graph)
            same = torch.allclose(logits, fit.logits, rtol=1e-2, atol=1e-2)
        except Exception as error:  # a plug-in may raise anything
            return f"cannot be rebuilt from its state_dict ({type(error).__name__}: {error})"
        return None if same else "gives other logits when it is rebuilt from its state_dict"


def _plug_ins(member: Candidate) -> list[str]:
    """Those that scoring a new graph needs."""
    parts = member.trial.model, member.trial.norm, member.trial.inputs.impute
    return [part.target for part in parts if not part.built_in] + [t for part in parts for t in named_in(part.options)]
