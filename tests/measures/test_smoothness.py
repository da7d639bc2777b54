"""Compares the measures of smoothness with their definitions."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL, planned

from pairnorm_exp import col_diff, dirichlet_energy, mean_average_distance, row_diff, tpsd
from pairnorm_exp.measures import smoothness


def distances(h):
    """Returns the distance between each two rows: (rows, rows)."""
    return (h[:, None] - h).norm(dim=2)


@given(st.integers(3, 60), st.integers(2, 30), st.sampled_from([0, 1000]))
def test_measures_equal_brute_force_with_zero_rows_and_columns(monkeypatch, n, width, offset):
    monkeypatch.setattr(smoothness, "BLOCK_CELLS", 200)
    monkeypatch.setattr(smoothness, "_DISTANCE_BLOCK_CELLS", 200)
    h = torch.randn(n, width).double() + offset
    h[0], h[:, 0] = 0, 0
    assert row_diff(h) == pytest.approx(float(distances(h).mean()))
    assert row_diff(h).standard_error == 0
    assert col_diff(h) == pytest.approx(float(distances(F.normalize(h, p=1, dim=0).T).mean()))
    assert tpsd(h) == pytest.approx(float(distances(h).square().sum()))
    cosines = F.normalize(h[1:]) @ F.normalize(h[1:]).T
    assert mean_average_distance(h) == pytest.approx(float((1 - cosines).sum()) / ((n - 1) * (n - 2)), abs=1e-9)


def test_a_zero_matrix_measures_zero():
    h = torch.zeros(4, 3)
    for measure in (row_diff, col_diff, tpsd, mean_average_distance):
        assert measure(h) == 0
    assert dirichlet_energy(h, torch.tensor([[0, 1], [1, 0]])) == 0


@pytest.mark.parametrize("kind", ["row", "sym"])
def test_dirichlet_energy_equals_its_dense_form_and_propagation_drains_it(kind):
    problem, _ = planned(f"adjacency={kind}")
    graph = problem.graph
    h = torch.randn(250, 4)
    adjacency = graph.propagate(torch.eye(250))
    energy = (h * (h - adjacency @ h)).sum() if kind == "sym" else (adjacency * distances(h).square()).sum() / 2
    assert dirichlet_energy(h, graph.edge_index, kind) == pytest.approx(float(energy / h.square().sum()), rel=1e-4)
    assert dirichlet_energy(adjacency.matrix_power(500) @ h, graph.edge_index, kind) < 1e-6


def test_above_the_limit_pairs_are_sampled_with_an_honest_error(monkeypatch):
    h = torch.randn(400, 5)
    exact = row_diff(h)
    monkeypatch.setattr(smoothness, "EXACT_LIMIT", 10)
    estimates = [row_diff(h, seed=seed) for seed in range(20)]
    assert estimates[0] == row_diff(h)
    z_scores = torch.tensor([(estimate - exact) / estimate.standard_error for estimate in estimates])
    assert 0.6 < z_scores.square().mean().sqrt() < 1.5


@pytest.mark.slow
def test_a_run_measures_the_input_of_the_output_layer(run):
    trials = run(*SMALL, "measure=true", "norm=none,pairnorm", "norm.scale=10", "depth=[1,20]")
    pairnorm_tpsd = 2 * 250**2 * 10**2  # 2 n² s², at any depth
    assert trials.tpsd[2:].tolist() == pytest.approx([pairnorm_tpsd, pairnorm_tpsd], rel=1e-4)
    assert trials.row_diff[1] < trials.row_diff[0] / 10
    assert trials[["train_loss", "val_loss", "test_loss"]].gt(0).all(axis=None)
