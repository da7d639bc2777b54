"""The chosen model, in a few plain lines."""

from ..plan.metrics import METRICS
from ..plan.records import Assessment


def _number(score: float | None) -> str:
    return "undefined" if score is None else f"{score:.3f}"


def assessment_lines(one: Assessment) -> list[str]:
    weights = ", ".join(
        f"{name} {weight:.0%}" for name, weight in sorted(one.weights.items(), key=lambda w: -w[1]) if weight >= 0.005
    )
    interval = f" (95 % interval {one.interval[0]:.3f} to {one.interval[1]:.3f})" if one.interval else ""
    rows = dict(one.beside)
    rows |= {f"its {count:,} test nodes {title}": score for title, (count, score) in one.by_features.items() if count}
    return [
        f"Validation chose: {one.name}" + (f" ({weights})." if weights else "."),
        f"Test {METRICS[one.metric].title}: {_number(one.score)}{interval}, on {one.nodes:,} nodes.",
        *(f"  {_number(score)}  {title}" for title, score in rows.items()),
        *(f"Warning: {caution}" for caution in one.cautions),
    ]
