"""Describes the chosen model in a few plain lines."""

from ..errors import Note, PairNormWarning
from ..plan import evidence
from ..plan.metrics import kind_with
from ..study.store.assessment import Assessment, Expectation
from ..wording import printable

_LEAST_SHOWN_WEIGHT = 0.005  # a smaller one would be printed as 0%
_SHOWN_SOURCES = 5
_WHAT_A_NODE_HAS = {
    evidence.BOTH: "features and neighbours",
    evidence.FEATURES: "only features",
    evidence.NEIGHBOURS: "only neighbours",
    evidence.BOTH_WITHOUT_LABELS: "features and neighbours, but no path to a label",
    evidence.NEIGHBOURS_WITHOUT_LABELS: "only neighbours, and no path to a label",
    evidence.LINKS_ALONE: "only neighbours that lack features too, and no path to a label",
}


def assessment_lines(assessment: Assessment) -> list[Note]:
    """Returns lines that name the chosen model, give its scores beside simpler ones, and warn where needed."""
    choice = f"Validation chose: {assessment.name}"
    members = _members_text(assessment.weights)
    if members:
        choice += f" ({members})"

    lines: list[Note] = [f"{choice}."]
    if assessment.nodes:
        lines += _test_lines(assessment)
    lines += _shortlist_lines(assessment)
    lines += _expectation_lines(assessment)
    lines += _period_lines(assessment)
    lines += _importance_lines(assessment)
    if assessment.refit_nodes:
        lines.append(
            "All scores are from before the refit. The saved model and the predictions were then trained on all "
            f"{assessment.refit_nodes:,} labelled nodes, so they have no test score."
        )
    lines += map(PairNormWarning, assessment.cautions)
    return lines


def metric_title(assessment: Assessment) -> str:
    """Returns the name of the assessment's score, as it stands in a sentence."""
    metrics = kind_with(len(assessment.classes)).metrics
    return metrics[assessment.metric].title if assessment.metric in metrics else assessment.metric


def _test_lines(assessment: Assessment) -> list[str]:
    score = f"Test {metric_title(assessment)}: {_score_with_interval(assessment.score, assessment.interval)}"
    other_scores: dict[str, float | None] = {}
    in_table = assessment.score_in_table
    if in_table is not None and _score_text(in_table) != _score_text(assessment.score):
        other_scores["this model, before it was adjusted to what each node has"] = in_table
    other_scores |= assessment.beside
    for title, (count, part_score) in assessment.by_features.items():
        if count:
            other_scores[f"this model, on the {count:,} test nodes {title}"] = part_score

    lines = [f"{score}, on {assessment.nodes:,} nodes."]
    lines += [f"  {_score_text(other)}  {title}" for title, other in other_scores.items()]
    if assessment.coverage is not None:
        lines.append(f"The 90 % interval of the predictions holds {assessment.coverage:.1%} of the test labels.")
    return lines


def _shortlist_lines(assessment: Assessment) -> list[str]:
    if assessment.positive is None or not assessment.shortlists:
        return []
    lines = [f"Among the test nodes that are most probably {printable(assessment.classes[assessment.positive])}:"]
    for top in assessment.shortlists:
        size = f"top {100 * top.share:g} % ({_nodes_text(top.nodes)})"
        lines.append(f"  precision {top.precision:.3f}, recall {top.recall:.3f} in the {size}")
    return lines


def _expectation_lines(assessment: Assessment) -> list[str]:
    title = metric_title(assessment)
    expected = assessment.expected
    if not assessment.nodes:
        return ["There are no test nodes, so no score can be expected. A validation score is too high for that."]
    if expected:
        lines = [
            f"The {title} to expect on new nodes: {_score_with_interval(expected.score, expected.interval)}.",
            "That is the test nodes' score when the validation labels are known. By what a node has, it is:",
        ]
    elif assessment.expectations:
        lines = [f"The validation {title}, by what a node has. Those nodes chose the model, so it may be too high:"]
    else:
        return []
    for expectation in assessment.expectations:
        lines.append(f"  {_score_text(expectation.score)}  {_situation_text(expectation, assessment)}")
    if any(expectation.hidden for expectation in assessment.expectations if expectation.evidence != evidence.NONE):
        lines.append("To simulate a node, we hide a real one's links, features or nearby labels.")
    return lines


def _period_lines(assessment: Assessment) -> list[str]:
    if not assessment.periods:
        return []
    if not assessment.classes:
        claim, outcome = "mean prediction", "mean label"
    elif assessment.positive is None:
        claim, outcome = "confidence", "share right"
    else:
        claim, outcome = f"probability of {printable(assessment.classes[assessment.positive])}", "its share"
    lines = [f"The {metric_title(assessment)} and the calibration period by period, if no further label is added:"]
    digits = ".3f" if assessment.classes else ".6g"
    for period in assessment.periods:
        calibration = f"{claim} {period.predicted:{digits}}, {outcome} {period.observed:{digits}}"
        when = f"{period.start} to {period.end} ({_nodes_text(period.nodes)})"
        lines.append(f"  {_score_text(period.score)}  {when}: {calibration}")
    return lines


def _situation_text(expectation: Expectation, assessment: Assessment) -> str:
    if expectation.evidence == evidence.NONE:
        guess = "the class frequencies" if assessment.classes else "the mean"
        among = "" if expectation.hidden else " of such nodes"
        return f"no features and no neighbours, predicted by {guess}{among}"
    interval = "; {:z.3f} to {:z.3f}".format(*expectation.interval) if expectation.interval else ""
    text = f"{_WHAT_A_NODE_HAS[expectation.evidence]} ({_counts_text(expectation)}{interval})"
    if expectation.weights:
        text += f", predicted by {_members_text(expectation.weights)}"
    return text


def _counts_text(expectation: Expectation) -> str:
    """Says on how many real and simulated nodes a score was measured."""
    if not expectation.hidden:
        return _nodes_text(expectation.nodes)
    if expectation.hidden == expectation.nodes:
        return f"{expectation.hidden:,} simulated nodes"
    return f"{expectation.nodes - expectation.hidden:,} real and {expectation.hidden:,} simulated nodes"


def _importance_lines(assessment: Assessment) -> list[str]:
    if not assessment.importance:
        return []
    lines = [f"The validation {metric_title(assessment)} lost when one input is hidden (see importance.csv):"]
    for name, lost in assessment.importance[:_SHOWN_SOURCES]:
        lines.append(f"  {_score_text(lost)}  {printable(name)}")
    return lines


def _nodes_text(count: int) -> str:
    return "1 node" if count == 1 else f"{count:,} nodes"


def _members_text(weights: dict[str, float]) -> str:
    """Returns an ensemble's members with their shares, the largest first. A single member needs no share."""
    shown = [name for name, weight in weights.items() if weight >= _LEAST_SHOWN_WEIGHT]
    if len(shown) == 1:
        return shown[0]
    shown.sort(key=lambda name: -weights[name])
    return ", ".join(f"{name} {weights[name]:.0%}" for name in shown)


def _score_with_interval(score: float | None, interval: tuple[float, float] | None) -> str:
    text = _score_text(score)
    return text if interval is None else f"{text} (95 % interval {interval[0]:.3f} to {interval[1]:.3f})"


def _score_text(score: float | None) -> str:
    return "undefined" if score is None else f"{score:z.3f}"
