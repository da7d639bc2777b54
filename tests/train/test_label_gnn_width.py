"""Checks that label_gnn has the width that it is given."""

import pytest
from support import fitted_on, planned


@pytest.mark.parametrize(
    ("overrides", "width"),
    [
        ("method=label_gnn model.hidden=8", 8),
        ("method=label_gnn_deep model.hidden=8 dataset.num_classes=10", 8),
        ("method=label_gnn", 32),
        ("method=label_gnn_deep", 16),
        ("method=label_gnn_deep dataset.num_classes=10", 32),
    ],
)
def test_only_the_default_width_grows_with_the_classes(overrides, width):
    problem, trials = planned(*overrides.split(), "dataset.num_nodes=400", "train.epochs=1")
    [fitted] = fitted_on(None, problem.graph, trials, state=True).values()
    assert len(fitted.state["network.embed.weight"]) == width
