"""Validates and assesses the one model that validation chose."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from torch import Tensor

from ..data.prepare import RawGraph, graph_to_fit, hide
from ..errors import PairNormWarning
from ..plan.evidence import EVIDENCE
from ..plan.metrics import headline
from ..plan.records import Record
from ..report.naming import label
from ..study.planning import PlannedTrial
from ..study.select.cells import Cell, best_trial
from ..study.select.results import Results
from ..study.store.assessment import Assessment, Expectation
from ..train.ensemble import FittedEnsemble
from ..train.fitted import FittedMethod, FittedModel
from ..train.lone_nodes import uses_kept_statistics
from ..train.machine import one_blas_thread
from .delivery import Delivery
from .predictions import Scored
from .reading.dataset import TableDataset
from .saved.saving import obstacle_to_saving, to_save, with_norm_statistics
from .trust.assessment import assess, score_on_test_nodes
from .trust.calibration import calibrator_for
from .trust.evidence import bounds_for, calibrated_logits, evidence_of, has_features, logits_on, situations_of
from .trust.expectation import expectations_by_evidence, overall_expectation, with_test_nodes_as_new
from .trust.periods import cautions_on_moving_labels, periods_of
from .trust.reasons import importance
from .trust.samples import Sampler
from .trust.situations import SituationFitter
from .trust.sources import typical_values

# These simpler models are shown beside the chosen one. Each is known by what it ignores.
_SIMPLER_MODELS = {"features alone": "graph", "the graph alone": "features"}
_ROUNDING = 1e-6


class Chosen:
    """The chosen trial's fitted model, validated and calibrated for each kind of evidence.

    Args:
        fitted: the model as it was scored.
        planned: its trial or, for an ensemble, that of any member.
        rivals: other methods that were fitted on the same graph, and that may predict some kinds of evidence.
        trials: all those of the sweep, by key.
        dataset: with the columns of this trial's split.

    Attributes:
        model: the fitted model and its situations, as they are saved.
        logits: the calibrated logits of `model` for the dataset's nodes.
        obstacle: a clause that says why the model cannot score another graph, or None.
    """

    def __init__(
        self,
        name: str,
        fitted: FittedModel,
        planned: PlannedTrial,
        rivals: Sequence[FittedMethod],
        trials: Mapping[str, PlannedTrial],
        dataset: TableDataset,
    ) -> None:
        self.name = name
        self.fitted = fitted
        self.planned = planned
        self.trials = trials
        self.dataset = dataset
        self.split = dataset.splits[planned.trial.repeat.fold]
        self.metric = planned.config.metric
        self.inputs = planned.trial.inputs
        self.whole = hide(dataset, self.inputs)
        self.fitted_on, self.fitted_nodes = graph_to_fit(dataset, self.inputs, self.whole)
        self.evidence = self._as_scored(evidence_of)
        self.obstacle = next(
            filter(None, (self._obstacle(member) for member, _ in self.fitted.weighted_members())), None
        )
        with one_blas_thread():
            self._validate(self._members(rivals))
        self.situations = self._as_scored(partial(situations_of, reads_labels=self.model.reads_labels))
        self.logits = self._own_logits()
        self.logits_as_new = self.logits  # of the test nodes, with the validation labels known
        if len(self.split.test):
            with one_blas_thread():
                self._find_expected_scores()

    def _as_scored(self, describe: Callable[[RawGraph], np.ndarray]) -> np.ndarray:
        """Describes each node as it is in the graph that it was scored on, which may be another for the test nodes."""
        texts = describe(self.whole)
        is_no_test_node = ~np.isin(self.fitted_nodes, self.split.test)
        texts[self.fitted_nodes.numpy()[is_no_test_node]] = describe(self.fitted_on)[is_no_test_node]
        return texts

    def _obstacle(self, member: FittedMethod) -> str | None:
        obstacle = obstacle_to_saving(member, self.dataset)
        return f"{self.trials[member.trial.key].name} {obstacle}" if obstacle else None

    def _members(self, rivals: Sequence[FittedMethod]) -> dict[str, FittedMethod]:
        """Returns, by key, the chosen model's members and those of their rivals that could be saved with them."""
        members = {member.trial.key: member for member, _ in self.fitted.weighted_members()}
        if self.obstacle:
            return members
        for rival in rivals:
            if rival.trial.key not in members and self._obstacle(rival) is None:
                members[rival.trial.key] = rival
        return {key: with_norm_statistics(member, self.fitted_on) for key, member in members.items()}

    def _validate(self, members: dict[str, FittedMethod]) -> None:
        """Sets `validated`, `failures` and `model`, from the validation nodes."""
        val = self.split.val
        logits = self.fitted.predict()[val]
        labels = self.dataset.y[val]
        calibrator = calibrator_for(self.dataset.target, self.metric)
        calibration = calibrator.fit(logits, labels)
        chosen = self.fitted.with_members(lambda member: members[member.trial.key])
        candidates = list(members.values())
        own_logits = {key: member.predict()[val] for key, member in members.items()}
        sampler = Sampler(self.fitted_on, candidates, own_logits, may_hide=self.obstacle is None)
        self.validated = SituationFitter(chosen, calibration, candidates, self.metric, calibrator).fit_all(sampler)
        self.failures = sampler.failures

        model = to_save(self.name, chosen, calibration, self.dataset, self.split)
        self.model = replace(
            model,
            interval=calibrator.interval(logits, labels, has_features(self.evidence)[val]),
            situations={kind: validated.situation for kind, validated in self.validated.items()},
            reads_labels=sampler.reads_labels,
            typical=typical_values(self.fitted_on, self.dataset.layout),
        )

    def _own_logits(self) -> Tensor:
        """Returns the calibrated logits, from those that the members gave when they were fitted."""
        graph = self.whole.graph
        logits = calibrated_logits(self.model, self.situations, FittedMethod.predict, is_asked=graph.is_asked)
        # In these two cases, fitting scored the lone nodes with other statistics than the saved model keeps.
        had_other_statistics = graph.has_times or self.fitted_on is not self.whole
        if had_other_statistics and any(member.norm_statistics for member in self.model.members):
            lone = uses_kept_statistics(graph)
            logits[lone] = logits_on(self.model, self.whole.asking_for(lone))[lone]
        return logits

    def _find_expected_scores(self) -> None:
        """Sets `logits_as_new`, and gives `model` the scores to expect. Nothing that it predicts depends on those."""
        test, y, metric = self.split.test, self.dataset.y, headline(self.metric)
        raw = with_test_nodes_as_new(self.whole, test)
        if not self.obstacle:
            self.logits_as_new = logits_on(self.model, raw)
        self.model = replace(
            self.model,
            expected=overall_expectation(metric, self.logits_as_new[test], y[test]),
            expectations=expectations_by_evidence(self.model, raw, self.logits_as_new, y, self.validated, metric),
        )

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
            bounds=bounds_for(self.model, self.situations, self.logits),
        )
        reads_no_edges = all("graph" in member.trial.method.model.ignores for member in self.model.members)
        if reads_no_edges and not with_features.all():
            assessment.cautions.append("This model reads no edges, so it says the same of all nodes without features.")
        assessment.cautions.extend([*self.failures, *cautions_on_moving_labels(self.dataset)])
        if explain and self.obstacle:
            assessment.cautions.append(f"explain=true gives no reasons: {self.obstacle}.")

        row_names = {key: label(cell.fixed, results) for cell in results.cells for key in cell.chosen.key}
        return replace(
            assessment,
            beside=self._simpler_scores(results.cells, records, f"test_{metric.name}"),
            weights=_weights(self.fitted, row_names),
            score_in_table=score_on_test_nodes(metric, self.fitted.predict(), self.dataset, self.split),
            expected=self.model.expected,
            expectations=self._expectations(row_names),
            periods=periods_of(self.dataset, self.split.test, self.logits_as_new, metric, assessment.positive),
            importance=importance(self.model, self.fitted_on, metric) if explain and not self.obstacle else [],
        )

    def _expectations(self, row_names: Mapping[str, str]) -> list[Expectation]:
        """Returns the model's, each with the weights of any mixture that its kind of evidence has for itself."""
        expectations = []
        for expectation in self.model.expectations:
            situation, _, has_own_mixture = self.validated[expectation.evidence]
            shows_weights = has_own_mixture and expectation.evidence in EVIDENCE
            expectations.append(
                replace(expectation, weights=_weights(situation.fitted, row_names) if shows_weights else {})
            )
        return expectations

    def _title(self, cells: Sequence[Cell]) -> str:
        title = self.name
        if isinstance(self.fitted, FittedMethod):
            title += f" at depth {self.fitted.trial.method.depth}"
        if any(len(cell.chosen) > 1 for cell in cells):
            title += f", seed {self.planned.trial.repeat.seed}"
        if any(len(cell.splits) > 1 for cell in cells):
            title += " on the first split"
        return title

    def _simpler_scores(
        self, cells: Sequence[Cell], records: Mapping[str, Record], column: str
    ) -> dict[str, float | None]:
        """Returns the score of guessing, and that of the best model of each simpler kind that the sweep has."""
        guess = self.planned.data.guess[self.planned.trial.repeat.fold]
        scores = {f"guessing {self.dataset.target.kind.guess}": guess.get(column)}
        for kind, ignored in _SIMPLER_MODELS.items():
            key = best_trial([cell for cell in cells if self._ignores(cell, ignored)])
            result = records[key].result if key else None
            if key and result:
                scores[f"{kind} ({self.trials[key].name})"] = result.scores[column]
        return scores

    def _ignores(self, cell: Cell, setting: str) -> bool:
        """Says whether the model that was chosen in this cell ignores the graph, or the features."""
        if cell.chosen.empty:
            return False
        planned = self.trials.get(cell.chosen.key.iloc[0])  # an ensemble is not among them
        return planned is not None and setting in planned.trial.method.model.ignores

    def warn_unless_as_recorded(self, record: Record, warn: Callable[[PairNormWarning], None]) -> None:
        """Warns if the fitted model is not the one that the trial's record was scored on."""
        metric = self.dataset.target.kind.main
        score = score_on_test_nodes(metric, self.fitted.predict(), self.dataset, self.split)
        stored_score = record.result.scores[f"test_{metric.name}"] if record.result else None
        if score is not None and stored_score is not None and abs(score - stored_score) > _ROUNDING:
            warn(
                PairNormWarning(
                    f"these predictions have test {metric.title} {score:.4f}, not the stored trial's "
                    f"{stored_score:.4f}, which came from {record.environment}. store=null makes them agree."
                )
            )

    def delivery(self) -> Delivery:
        """Returns the model with its predictions. An inductive model makes all on the whole graph, as it will later."""
        scored = Scored(self.whole, self.logits, self.evidence, self.situations)
        if self.dataset.inductive and not self.obstacle:
            scored = Scored.by(self.model, self.whole)
        return Delivery(self.model, self.dataset, self.split, scored, scores_other_graphs=not self.obstacle)


def _weights(fitted: FittedModel | None, row_names: Mapping[str, str]) -> dict[str, float]:
    """Returns the weights of an ensemble's members, by the names of their rows. Any other model has none."""
    if not isinstance(fitted, FittedEnsemble):
        return {}
    return {row_names[member.trial.key]: weight for member, weight in fitted.weighted_members()}
