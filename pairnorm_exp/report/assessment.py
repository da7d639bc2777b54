"""Describes the chosen model in a few plain lines."""

from ..plan.metrics import built_in_metrics
from ..plan.records import Assessment

_LEAST_SHOWN_WEIGHT = 0.005  # a smaller one would be printed as 0%


def assessment_lines(assessment: Assessment) -> list[str]:
    """Returns lines that name the chosen model, give its test score beside simpler ones, and warn where needed."""
    choice = f"Validation chose: {assessment.name}"
    members = _members_text(assessment.weights)
    if members:
        choice += f" ({members})"

    metrics = built_in_metrics(is_regression=not assessment.classes)
    title = metrics[assessment.metric].title if assessment.metric in metrics else assessment.metric
    score = f"Test {title}: {_score_text(assessment.score)}"
    if assessment.interval:
        low, high = assessment.interval
        score += f" (95 % interval {low:.3f} to {high:.3f})"

    other_scores = dict(assessment.beside)
    for title, (count, part_score) in assessment.by_features.items():
        if count:
            other_scores[f"its {count:,} test nodes {title}"] = part_score

    lines = [f"{choice}.", f"{score}, on {assessment.nodes:,} nodes."]
    lines += [f"  {_score_text(other)}  {title}" for title, other in other_scores.items()]
    if assessment.coverage is not None:
        lines.append(f"The 90 % interval of the predictions holds {assessment.coverage:.1%} of the test labels.")
    lines += [f"Warning: {caution}" for caution in assessment.cautions]
    return lines


def _members_text(weights: dict[str, float]) -> str:
    """Returns an ensemble's members with their shares, the largest first."""
    shown = [name for name, weight in weights.items() if weight >= _LEAST_SHOWN_WEIGHT]
    shown.sort(key=lambda name: -weights[name])
    return ", ".join(f"{name} {weights[name]:.0%}" for name in shown)


def _score_text(score: float | None) -> str:
    return "undefined" if score is None else f"{score:z.3f}"
