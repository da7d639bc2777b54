"""Tests which features each pattern hides, and what each kind of imputation fills in."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from support import SMALL, planned
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.transforms import FeaturePropagation

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data import diffusion, impute, missing
from pairnorm_exp.data.dataset import hops_from
from pairnorm_exp.data.prepare import prepare
from pairnorm_exp.study.datasets import Datasets

# These are the sizes of the graph that SMALL asks for. Its train nodes come first.
NODES = 250
FEATURES = 130
TRAIN_NODES = 100
DIFFUSION_STEPS = 30


def hidden_nodes(*overrides):
    """Returns which nodes have their features hidden, and the graph."""
    problem, _ = planned(*overrides)
    return problem.hops != 0, problem.graph


@pytest.mark.parametrize(("rate", "count"), [(0, 0), (0.58, 87), (0.999, 149), (1, 150)])
def test_the_floor_of_the_rate_is_hidden_outside_the_train_set(rate, count):
    mask, graph = hidden_nodes(f"missing_rate={rate}")
    assert mask.sum() == count
    assert not mask[graph.train].any()
    assert torch.equal((graph.x == 0).all(1), mask)


def test_the_mask_depends_on_the_seed_alone():
    mask, _ = hidden_nodes("missing_rate=0.5")
    with_other_method, _ = hidden_nodes("missing_rate=0.5", "model=gat", "norm=none", "impute=mean")
    with_other_seed, _ = hidden_nodes("missing_rate=0.5", "seed=1")
    with_higher_rate, _ = hidden_nodes("missing_rate=0.8")
    assert torch.equal(mask, with_other_method)
    assert not torch.equal(mask, with_other_seed)
    assert (with_higher_rate >= mask).all()


def test_other_patterns_hide_what_they_say():
    mask, graph = hidden_nodes("missing_rate=0.5", "missing_pattern=anywhere")
    assert mask.sum() == 125
    assert mask[graph.train].any()
    mask, graph = hidden_nodes("missing_rate=0.5", "missing_pattern=low_degree")
    spared_degrees = graph.degree[TRAIN_NODES:][~mask[TRAIN_NODES:]]
    assert graph.degree[mask].max() <= spared_degrees.min()
    assert mask[TRAIN_NODES:].sum() == 75

    cells = missing.entries(graph, 0.3, np.random.default_rng(0))
    assert not cells[:TRAIN_NODES].any()
    assert cells[TRAIN_NODES:].float().mean() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("filling", ["zero", "mean", "neighbor_mean", "feature_propagation", "pcfi", "fisf"])
@pytest.mark.parametrize(("pattern", "norm"), [("outside_train", "standardize"), ("entries", "row_sum")])
def test_hidden_values_change_nothing(filling, pattern, norm):
    overrides = [
        *SMALL,
        "missing_rate=0.5",
        f"impute={filling}",
        f"missing_pattern={pattern}",
        f"dataset.feature_norm={norm}",
    ]
    [job] = compose_jobs(overrides)
    dataset = Datasets().get(job.config)
    inputs = job.trials(dataset.fingerprint, folds=1)[0].inputs
    dataset = replace(dataset, features=dataset.x * 2)
    graph = prepare(dataset, inputs).graph
    mask = getattr(missing, pattern)(graph, 0.5, np.random.default_rng(0))

    with_other_hidden_values = replace(dataset, features=dataset.x + 7 * mask)
    assert torch.equal(prepare(with_other_hidden_values, inputs).graph.x, graph.x)
    with_other_visible_values = replace(dataset, features=dataset.x + torch.rand(NODES, FEATURES) * ~mask)
    assert not torch.equal(prepare(with_other_visible_values, inputs).graph.x, graph.x)


@pytest.fixture
def gapped():
    """Returns a graph whose random features are 0 where they are not observed, and where they are observed."""
    graph = planned()[0].graph
    observed = torch.rand(NODES, FEATURES) < 0.3
    return replace(graph, features=torch.rand(NODES, FEATURES) * observed), observed


def test_means_fill_only_the_gaps(gapped):
    graph, observed = gapped
    x = graph.x.where(observed, torch.nan)
    links = graph.links.multiply(torch.eye(NODES))
    assert_close(impute.mean(graph, observed), x.where(observed, x.nanmean(0)))
    neighbour_means = torch.stack([x[row > 0].nanmean(0) for row in links]).nan_to_num()
    assert_close(impute.neighbor_mean(graph, observed), x.where(observed, neighbour_means))


@pytest.mark.filterwarnings("ignore")
def test_feature_propagation_equals_torch_geometrics(gapped):
    graph, observed = gapped
    expected = FeaturePropagation(~observed)(Data(graph.x, graph.edge_index)).x
    assert_close(diffusion.feature_propagation(graph, observed), expected)


def diffused(graph, x, known, confidence):
    """Returns one column after its known values have spread, with more weight on the more confident neighbours."""
    links = graph.links.multiply(torch.eye(NODES))
    weights = torch.nn.functional.normalize(links * confidence / confidence[:, None], p=1)
    h = x
    for _ in range(DIFFUSION_STEPS):
        h = x.where(known, weights @ h)
    return h


def test_pcfi_equals_the_papers_formulas_channel_by_channel(gapped):
    graph, observed = gapped
    graph = replace(graph, features=graph.x[:, :6])
    observed = observed[:, :6]
    alpha = 0.8
    beta = 0.5

    columns = []
    confidences = []
    for x, known in zip(graph.x.T, observed.T, strict=True):
        hops = hops_from(known, graph.edge_index)
        columns.append(diffused(graph, x, known=known, confidence=alpha**hops))
        confidences.append(torch.where(hops < 0, 1, alpha**hops))
    x = torch.stack(columns, 1)
    confidence = torch.stack(confidences, 1)
    correlation = torch.corrcoef(x.T).fill_diagonal_(0)
    from_other_channels = (confidence * (x - x.mean(0))) @ correlation
    expected = x + beta * (1 - confidence) * from_other_channels
    filled = diffusion.pcfi(graph, observed, alpha=alpha, beta=beta, steps=DIFFUSION_STEPS)
    assert_close(filled, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("used_columns", [0, 1, FEATURES])
@pytest.mark.parametrize("fill", [diffusion.feature_propagation, diffusion.pcfi, diffusion.fisf])
def test_no_filling_allocates_nodes_by_nodes(gapped, fill, used_columns):
    nodes = 1500
    x = torch.ones(nodes, FEATURES) * (torch.arange(FEATURES) < used_columns)
    graph, _ = gapped
    graph = replace(graph, features=x)
    observed = torch.ones(x.shape, dtype=torch.bool)
    with torch.profiler.profile(profile_memory=True) as profile:
        fill(graph, observed, steps=1)
    largest_allocation = max(event.self_cpu_memory_usage for event in profile.events())
    assert x.nbytes <= largest_allocation <= 2 * x.nbytes


def test_fisf_plants_one_value_in_each_flat_column_and_equals_the_papers_formulas(gapped):
    flat = torch.tensor([0, 1, 0, 1, 1, 0]).bool()
    graph, observed = gapped
    graph = replace(graph, features=graph.x[:, :6] * ~flat)
    observed = observed[:, :6].clone()
    observed[:, 4] = False
    alpha = 0.8
    beta = 0.6
    gamma = 0.5

    # Without edges nothing spreads, which shows what is planted.
    without_edges = replace(graph, edge_index=graph.edge_index[:, :0], edge_weight=graph.edge_weight[:0])
    with_planted = diffusion.fisf(without_edges, observed, gamma=gamma)
    planted = with_planted != graph.x
    assert planted.sum(0).tolist() == flat.tolist()
    assert not (planted & observed).any()

    columns = []
    for x, is_observed, is_planted in zip(with_planted.T, observed.T, planted.T, strict=True):
        confidence = alpha ** hops_from(is_observed, graph.edge_index) * beta ** hops_from(is_planted, graph.edge_index)
        columns.append(diffused(graph, x, known=is_observed | is_planted, confidence=confidence))
    filled = diffusion.fisf(graph, observed, alpha=alpha, beta=beta, gamma=gamma, steps=DIFFUSION_STEPS)
    assert_close(filled, torch.stack(columns, 1), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("filling", [diffusion.feature_propagation, diffusion.pcfi])
def test_columns_of_zeros_stay_so_and_change_no_other(gapped, filling):
    graph, observed = gapped
    used = torch.arange(FEATURES) % 3 == 0
    filled = filling(replace(graph, features=graph.x * used), observed)
    filled_alone = filling(replace(graph, features=graph.x[:, used]), observed[:, used])
    assert_close(filled[:, used], filled_alone)
    assert not filled[:, ~used].any()
    assert not filling(replace(graph, features=0 * graph.x), observed).any()


@pytest.mark.parametrize("split", ["random", "development", "planetoid"])
@pytest.mark.parametrize("pattern", ["outside_train", "anywhere"])
def test_a_mask_does_not_follow_the_split_that_the_same_seed_drew(run, split, pattern):
    graph = ["dataset.num_nodes=2000", "dataset.num_features=10", "depth=1", "train.epochs=1"]
    hiding = [f"dataset.split={split}", "dataset.fractions=[0.2,0.4]", f"missing_pattern={pattern}", "missing_rate=0.5"]
    run(*graph, *hiding, "predict=true", "hydra.run.dir=run")
    shares = pd.read_csv("run/predictions.csv").groupby("split").features_missing.mean()
    assert shares[["val", "test"]].between(0.43, 0.57).all()
