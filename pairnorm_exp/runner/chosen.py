"""Writes what becomes of the one model that validation chose: its assessment, its predictions, and `model/`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from torch import Tensor

from ..data.dataset import Dataset, Split
from ..data.prepare import graph_to_fit, hide
from ..plan.metrics import headline, main_metric
from ..plan.records import Assessment, Expectation, Record
from ..plan.trial import Ensemble, Trial
from ..predict.assessment import assess, score_on_test_nodes
from ..predict.calibration import calibrate
from ..predict.evidence import bounds_for, calibrated_logits, evidence_of, has_features, logits_on
from ..predict.interval import fit_interval
from ..predict.predictions import parts_of, predictions_table
from ..predict.reasons import importance, reasons
from ..predict.samples import Sampler
from ..predict.saving import nodes_to_save, obstacle_to_saving, source_files, to_save
from ..predict.situations import SituationFitter
from ..predict.sources import typical_values
from ..report.naming import label
from ..report.spreadsheet import describe_escaping, write_table
from ..select.cells import Cell, best_trial
from ..select.results import Results
from ..store.fits import Fits
from ..store.model import write_model
from ..store.runfolder import PREDICTIONS
from ..train.ensemble import FittedEnsemble
from ..train.fitted import FittedMethod, FittedModel
from ..train.lone_nodes import is_lone
from .catalogue import Catalogue
from .messages import Messages
from .refit import graph_to_refit, refit, with_all_labels

# These simpler models are shown beside the chosen one. Each is known by what it ignores.
_SIMPLER_MODELS = {"features alone": "graph", "the graph alone": "features"}
_ROUNDING = 1e-6


class Chosen:
    """The chosen trial's fitted model, validated and calibrated for each kind of evidence.

    Attributes:
        fitted: the model as its trial was scored.
        model: that model and its situations, as they are saved.
        logits: the calibrated logits of `model` for the dataset's nodes.
        obstacle: a clause that says why the model cannot score another graph, or None.
    """

    def __init__(
        self, trial: Trial | Ensemble, catalogue: Catalogue, fits: Fits, dataset: Dataset, messages: Messages
    ) -> None:
        self.trial = trial
        self.catalogue = catalogue
        self.dataset = dataset
        self.messages = messages
        self.split = dataset.splits[trial.repeat.fold]
        self.metric = catalogue.part_of(trial).job.config.metric
        self.fitted = fits.fitted_model(trial)
        self.inputs = (trial.members[0] if isinstance(trial, Ensemble) else trial).inputs
        self.whole = hide(dataset, self.inputs)
        self.fitted_on, fitted_nodes = graph_to_fit(dataset, self.inputs, self.whole)
        self.evidence = self._evidence(fitted_nodes)
        self.obstacle = next(
            filter(None, (self._obstacle(member) for member, _ in self.fitted.weighted_members())), None
        )
        self._validate(self._members(fits))
        self.logits = self._own_logits()

    def _evidence(self, fitted_nodes: Tensor) -> np.ndarray:
        """Returns each node's evidence in the graph that it was scored on, which may be another for the test nodes."""
        evidence = evidence_of(self.whole)
        of_test_nodes = evidence[self.split.test.numpy()]
        evidence[fitted_nodes.numpy()] = evidence_of(self.fitted_on)
        evidence[self.split.test.numpy()] = of_test_nodes
        return evidence

    def _obstacle(self, member: FittedMethod) -> str | None:
        obstacle = obstacle_to_saving(member, self.dataset)
        return obstacle and f"{self.catalogue.name_of(member.trial)} {obstacle}"

    def _members(self, fits: Fits) -> dict[str, FittedMethod]:
        """Returns, by key, the chosen model's members and those of their rivals that could be saved with them."""
        members = {member.trial.key: member for member, _ in self.fitted.weighted_members()}
        if self.obstacle:
            return members
        for rival in self.catalogue.rivals_of(self.trial):
            if rival.key not in members:
                fitted = fits.fitted_method(rival)
                if self._obstacle(fitted) is None:
                    members[rival.key] = fitted
        return {key: member.with_norm_statistics(self.fitted_on) for key, member in members.items()}

    def _validate(self, members: dict[str, FittedMethod]) -> None:
        """Sets `validated` and `model`, from the validation nodes."""
        val = self.split.val
        logits = self.fitted.predict()[val]
        labels = self.dataset.y[val]
        calibration = calibrate(logits, labels, self.metric)
        chosen = self.fitted.with_members(lambda member: members[member.trial.key])
        candidates = list(members.values())
        own_logits = {key: member.predict()[val] for key, member in members.items()}
        sampler = Sampler(self.fitted_on, candidates, own_logits, may_hide=self.obstacle is None)
        self.validated = SituationFitter(chosen, calibration, candidates, self.metric).fit_all(sampler)

        model = to_save(self.catalogue.name_of(self.trial), chosen, calibration, self.dataset, self.split)
        if self.dataset.is_regression:
            model = replace(model, interval=fit_interval(logits, labels, has_features(self.evidence)[val]))
        self.model = replace(
            model,
            situations={kind: validated.situation for kind, validated in self.validated.items()},
            typical=typical_values(self.fitted_on, self.dataset.layout),
        )

    def _own_logits(self) -> Tensor:
        """Returns the calibrated logits, from those that the members gave when they were fitted."""
        graph = self.whole.graph
        logits = calibrated_logits(self.model, self.evidence, FittedMethod.predict, is_asked=graph.is_asked)
        if graph.has_times and any(member.norm_statistics for member in self.model.members):
            earliest = is_lone(graph)  # the saved model scores these with other statistics than training did
            logits[earliest] = logits_on(self.model, self.whole.asking_for(earliest))[earliest]
        return logits

    def assessment(self, results: Results, records: Mapping[str, Record], explain: bool) -> Assessment:
        """Returns all that the report says of the model. With `explain`, that includes the sources' importance."""
        metric = headline(self.metric)  # calibration has changed the loss
        with_features = has_features(self.evidence)
        assessment = assess(
            name=self._title(results.cells),
            logits=self.logits,
            dataset=self.dataset,
            split=self.split,
            has_features=with_features,
            metric=metric,
            bounds=bounds_for(self.model, self.evidence, self.logits),
        )
        reads_no_edges = all("graph" in member.trial.method.model.ignores for member in self.model.members)
        if reads_no_edges and not with_features.all():
            assessment.cautions.append("This model reads no edges, so it says the same of all nodes without features.")
        if explain and self.obstacle:
            assessment.cautions.append(f"explain=true gives no reasons: {self.obstacle}.")

        row_names = {key: label(cell.fixed, results) for cell in results.cells for key in cell.chosen.key}
        return replace(
            assessment,
            beside=self._simpler_scores(results.cells, records, f"test_{metric.name}"),
            weights=_weights(self.fitted, row_names),
            score_in_table=score_on_test_nodes(metric, self.fitted.predict(), self.dataset, self.split),
            expectations=self._expectations(row_names),
            importance=importance(self.model, self.fitted_on, metric) if explain and not self.obstacle else [],
        )

    def _expectations(self, row_names: Mapping[str, str]) -> list[Expectation]:
        expectations = []
        for kind, (situation, nodes, hidden) in self.validated.items():
            has_own_mixture = situation.fitted is not self.model.fitted and len(self.model.members) > 1
            weights = _weights(situation.fitted, row_names) if has_own_mixture else {}
            expectations.append(Expectation(kind, score=situation.score, nodes=nodes, hidden=hidden, weights=weights))
        return expectations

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

    def warn_unless_as_recorded(self, record: Record) -> None:
        """Warns if the fitted model is not the one that the trial's record was scored on."""
        metric = main_metric(self.dataset.is_regression)
        score = score_on_test_nodes(metric, self.fitted.predict(), self.dataset, self.split)
        stored_score = record.result.scores[f"test_{metric.name}"] if record.result else None
        if score is not None and stored_score is not None and abs(score - stored_score) > _ROUNDING:
            self.messages.warn(
                f"Warning: these predictions have test {metric.title} {score:.4f}, not the stored trial's "
                f"{stored_score:.4f}, which came from {record.environment}. store=null makes them agree."
            )

    def refit(self, records: Mapping[str, Record]) -> int:
        """Trains the members again on every labelled node, and returns the number of those.

        The mixtures and calibrations stay. The model cannot be assessed afterwards.
        """
        raw = graph_to_refit(self.dataset, self.inputs)
        train = raw.graph.train
        self.messages.say(f"Training the chosen model again, on all {len(train):,} labelled nodes.")

        @cache
        def refitted(member: FittedMethod) -> FittedMethod:
            result = records[member.trial.key].result
            assert result is not None
            return refit(member.trial, result.best_epoch, self.catalogue.part_of(member.trial), raw)

        self.split = Split(train, val=train[:0], test=train[:0])
        self.model = replace(self.model.with_members(refitted), nodes=nodes_to_save(self.dataset, self.split))
        self.whole = with_all_labels(self.whole, self.dataset)
        self.evidence = evidence_of(self.whole)
        self.logits = logits_on(self.model, self.whole)
        return len(train)

    def write_predictions(self, folder: Path, explain: bool) -> None:
        """Writes the predictions and, with `explain`, their reasons."""
        parts = parts_of(self.dataset, self.split)
        bounds = bounds_for(self.model, self.evidence, self.logits)
        table = predictions_table(self.dataset, self.logits, self.evidence, parts, bounds)
        if explain and not self.obstacle:
            table = table.join(reasons(self.model, self.whole, logits_on(self.model, self.whole), self.messages.say))
        for name in PREDICTIONS:
            write_table(table, folder / name)
        altered = describe_escaping(table)
        if altered:
            self.messages.warn(f"In predictions.csv, {altered}. predictions.parquet has the exact text, to join on.")

    def write_model(self, folder: Path) -> bool:
        """Saves the chosen model in the folder, or warns why it cannot be saved. Returns whether it was saved."""
        if self.obstacle:
            self.messages.warn(f"No model is saved: {self.obstacle}.")
            return False
        write_model(folder, self.model, source_files(self.model))
        return True


def _weights(fitted: FittedModel | None, row_names: Mapping[str, str]) -> dict[str, float]:
    """Returns the weights of an ensemble's members, by the names of their rows. Any other model has none."""
    if not isinstance(fitted, FittedEnsemble):
        return {}
    return {row_names[member.trial.key]: weight for member, weight in fitted.weighted_members()}
