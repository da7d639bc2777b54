"""Writes what becomes of the one model that validation chose: its assessment, its predictions, and `model/`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..data.dataset import Dataset
from ..plan.metrics import headline, main_metric
from ..plan.records import Record
from ..plan.trial import Ensemble, Trial
from ..predict.assessment import assess, score_on_test_nodes
from ..predict.calibration import calibrate
from ..predict.interval import bounds_of, fit_interval
from ..predict.predictions import parts_of, predictions_table
from ..predict.saving import obstacle_to_saving, source_files, to_save
from ..report.naming import label
from ..report.spreadsheet import describe_escaping, write_table
from ..select.cells import Cell, best_trial
from ..select.results import Results
from ..store.assessment import write_assessment
from ..store.fits import Fits
from ..store.model import write_model
from ..store.runfolder import PREDICTIONS
from .catalogue import Catalogue
from .messages import Messages

# These simpler models are shown beside the chosen one. Each is known by what it ignores.
_SIMPLER_MODELS = {"features alone": "graph", "the graph alone": "features"}
_ROUNDING = 1e-6


class Chosen:
    """The chosen trial's fitted model, calibrated on its validation nodes."""

    def __init__(
        self, trial: Trial | Ensemble, catalogue: Catalogue, fits: Fits, dataset: Dataset, messages: Messages
    ) -> None:
        self.trial = trial
        self.catalogue = catalogue
        self.dataset = dataset
        self.messages = messages
        self.split = dataset.splits[trial.repeat.fold]
        self.fitted = fits.fitted_model(trial)
        self.has_features = fits.need(trial.key).hops == 0
        self.metric = catalogue.part_of(trial).job.config.metric
        logits = self.fitted.predict()
        val = self.split.val
        self.calibration = calibrate(logits[val], dataset.y[val], self.metric)
        self.logits = self.calibration.apply(logits)
        self.interval = None
        self.bounds = None
        if dataset.is_regression:
            self.interval = fit_interval(logits[val], dataset.y[val], self.has_features[val])
            self.bounds = bounds_of(self.interval, logits, self.has_features)

    def write_assessment(self, folder: Path, results: Results, records: Mapping[str, Record]) -> None:
        metric = headline(self.metric)  # calibration has changed the loss
        assessment = assess(
            name=self._title(results.cells),
            logits=self.logits,
            dataset=self.dataset,
            split=self.split,
            has_features=self.has_features,
            metric=metric,
            bounds=self.bounds,
        )
        members = self.fitted.weighted_members()
        reads_no_edges = all("graph" in member.trial.method.model.ignores for member, _ in members)
        if reads_no_edges and not self.has_features.all():
            assessment.cautions.append("This model reads no edges, so it says the same of all nodes without features.")
        if isinstance(self.trial, Ensemble):
            row_names = {key: label(cell.fixed, results) for cell in results.cells for key in cell.chosen.key}
            assessment = replace(
                assessment, weights={row_names[member.trial.key]: weight for member, weight in members}
            )
        beside = self._simpler_scores(results.cells, records, f"test_{metric.name}")
        write_assessment(folder, replace(assessment, beside=beside))

    def _title(self, cells: Sequence[Cell]) -> str:
        title = self.catalogue.name_of(self.trial)
        if isinstance(self.trial, Trial):
            title += f" at depth {self.trial.method.depth}"
        if any(len(cell.chosen) > 1 for cell in cells):
            title += f", seed {self.trial.repeat.seed}"
        if any(len(cell.splits) > 1 for cell in cells):
            title += " on the first split"
        return title

    def _simpler_scores(
        self, cells: Sequence[Cell], records: Mapping[str, Record], column: str
    ) -> dict[str, float | None]:
        """Returns the score of guessing, and that of the best model of each simpler kind that the sweep has."""
        guess = self.catalogue.part_of(self.trial).data.guess[self.trial.repeat.fold]
        scores = {f"guessing the {'mean' if self.dataset.is_regression else 'largest class'}": guess.get(column)}
        for kind, ignored in _SIMPLER_MODELS.items():
            key = best_trial([cell for cell in cells if self._ignores(cell, ignored)])
            result = records[key].result if key else None
            if key and result:
                scores[f"{kind} ({self.catalogue.name_of(self.catalogue.find(key))})"] = result.scores[column]
        return scores

    def _ignores(self, cell: Cell, setting: str) -> bool:
        """Says whether the model that was chosen in this cell ignores the graph, or the features."""
        if cell.chosen.empty:
            return False
        trial = self.catalogue.find(cell.chosen.key.iloc[0])
        return isinstance(trial, Trial) and setting in trial.method.model.ignores

    def write_predictions(self, folder: Path, record: Record) -> None:
        """Writes the predictions, with a warning if they are not those that the trial's record was scored on."""
        metric = main_metric(self.dataset.is_regression)
        score = score_on_test_nodes(metric, self.fitted.predict(), self.dataset, self.split)
        stored_score = record.result.scores[f"test_{metric.name}"] if record.result else None
        if score is not None and stored_score is not None and abs(score - stored_score) > _ROUNDING:
            self.messages.warn(
                f"Warning: these predictions have test {metric.title} {score:.4f}, not the stored trial's "
                f"{stored_score:.4f}, which came from {record.environment}. store=null makes them agree."
            )
        parts = parts_of(self.dataset, self.split)
        table = predictions_table(self.dataset, self.logits, self.has_features, parts, self.bounds)
        for name in PREDICTIONS:
            write_table(table, folder / name)
        altered = describe_escaping(table)
        if altered:
            self.messages.warn(f"In predictions.csv, {altered}. predictions.parquet has the exact text, to join on.")

    def write_model(self, folder: Path) -> bool:
        """Saves the chosen model in the folder, or warns why it cannot be saved. Returns whether it was saved."""
        for member, _ in self.fitted.weighted_members():
            obstacle = obstacle_to_saving(member, self.dataset)
            if obstacle:
                self.messages.warn(f"No model is saved: {self.catalogue.name_of(member.trial)} {obstacle}.")
                return False
        model = to_save(
            name=self.catalogue.name_of(self.trial),
            fitted=self.fitted,
            calibration=self.calibration,
            dataset=self.dataset,
            split=self.split,
        )
        write_model(folder, replace(model, interval=self.interval), source_files(self.fitted))
        return True
