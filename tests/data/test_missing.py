from dataclasses import replace

import numpy as np
import pytest
import torch
from support import SMALL, planned
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.transforms import FeaturePropagation

from pairnorm_exp.app.api import compose_jobs
from pairnorm_exp.data import impute, missing
from pairnorm_exp.data.dataset import hops_from
from pairnorm_exp.data.prepare import prepare
from pairnorm_exp.plan.trial import plan
from pairnorm_exp.runner.datasets import Datasets


def hidden(*overrides):
    problem, _ = planned(*overrides)
    return problem.hops != 0, problem.graph


@pytest.mark.parametrize(("rate", "count"), [(0, 0), (0.58, 87), (0.999, 149), (1, 150)])
def test_the_floor_of_the_rate_is_hidden_outside_the_train_set(rate, count):
    mask, graph = hidden(f"missing_rate={rate}")
    assert mask.sum() == count and not mask[graph.train].any()
    assert torch.equal((graph.x == 0).all(1), mask)


def test_the_mask_depends_on_the_seed_alone():
    mask, _ = hidden("missing_rate=0.5")
    assert torch.equal(mask, hidden("missing_rate=0.5", "model=gat", "norm=none", "impute=mean")[0])
    assert not torch.equal(mask, hidden("missing_rate=0.5", "seed=1")[0])
    assert (hidden("missing_rate=0.8")[0] >= mask).all()


def test_other_patterns_hide_what_they_say():
    mask, graph = hidden("missing_rate=0.5", "missing_pattern=anywhere")
    assert mask.sum() == 125 and mask[graph.train].any()
    mask, graph = hidden("missing_rate=0.5", "missing_pattern=low_degree")
    assert graph.degree[mask].max() <= graph.degree[100:][~mask[100:]].min() and mask[100:].sum() == 75
    cells = missing.entries(graph, 0.3, np.random.default_rng(0))
    assert not cells[:100].any() and cells[100:].float().mean() == pytest.approx(0.3, abs=0.02)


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
    config = compose_jobs(overrides)[0].config
    dataset, inputs = Datasets().get(config), plan(config, "", 1)[0].inputs
    dataset = replace(dataset, features=dataset.x * 2)
    graph = prepare(dataset, inputs).graph
    mask = getattr(missing, pattern)(graph, 0.5, np.random.default_rng(0))
    assert torch.equal(prepare(replace(dataset, features=dataset.x + 7 * mask), inputs).graph.x, graph.x)
    assert not torch.equal(
        prepare(replace(dataset, features=dataset.x + torch.rand(250, 130) * ~mask), inputs).graph.x, graph.x
    )


@pytest.fixture
def gapped():
    graph, observed = planned()[0].graph, torch.rand(250, 130) < 0.3
    return replace(graph, features=torch.rand(250, 130) * observed), observed


def test_means_fill_only_the_gaps(gapped):
    graph, observed = gapped
    x, links = graph.x.where(observed, torch.nan), graph.links.multiply(torch.eye(250))
    assert_close(impute.mean(*gapped), x.where(observed, x.nanmean(0)))
    around = torch.stack([x[row > 0].nanmean(0) for row in links]).nan_to_num()
    assert_close(impute.neighbor_mean(*gapped), x.where(observed, around))


@pytest.mark.filterwarnings("ignore")
def test_feature_propagation_equals_torch_geometrics(gapped):
    graph, observed = gapped
    assert_close(impute.feature_propagation(*gapped), FeaturePropagation(~observed)(Data(graph.x, graph.edge_index)).x)


def diffused(graph, x, known, confidence):
    links = graph.links.multiply(torch.eye(250))
    weights, h = torch.nn.functional.normalize(links * confidence / confidence[:, None], p=1), x
    for _ in range(30):
        h = x.where(known, weights @ h)
    return h


def test_pcfi_equals_the_papers_formulas_channel_by_channel(gapped):
    graph, observed = replace(gapped[0], features=gapped[0].x[:, :6]), gapped[1][:, :6]
    columns, confidences = [], []
    for x, known in zip(graph.x.T, observed.T, strict=True):
        hops = hops_from(known, graph.edge_index)
        columns.append(diffused(graph, x, known, 0.8**hops))
        confidences.append(torch.where(hops < 0, 1, 0.8**hops))
    x, confidence = torch.stack(columns, 1), torch.stack(confidences, 1)
    expected = x + 0.5 * (1 - confidence) * ((confidence * (x - x.mean(0))) @ torch.corrcoef(x.T).fill_diagonal_(0))
    assert_close(impute.pcfi(graph, observed, 0.8, 0.5, 30), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("used", [0, 1, 130])
@pytest.mark.parametrize("fill", [impute.feature_propagation, impute.pcfi, impute.fisf])
def test_no_filling_allocates_nodes_by_nodes(gapped, fill, used):
    nodes = 1500
    x = torch.ones(nodes, 130) * (torch.arange(130) < used)
    graph, observed = replace(gapped[0], features=x), torch.ones(x.shape, dtype=torch.bool)
    with torch.profiler.profile(profile_memory=True) as profile:
        fill(graph, observed, steps=1)
    assert x.nbytes <= max(event.self_cpu_memory_usage for event in profile.events()) <= 2 * x.nbytes


def test_fisf_plants_one_value_in_each_flat_column_and_equals_the_papers_formulas(gapped):
    flat = torch.tensor([0, 1, 0, 1, 1, 0]).bool()
    graph, observed = replace(gapped[0], features=gapped[0].x[:, :6] * ~flat), gapped[1][:, :6].clone()
    observed[:, 4] = False
    # Without edges nothing spreads, which shows what is planted.
    alone = replace(graph, edge_index=graph.edge_index[:, :0], edge_weight=graph.edge_weight[:0])
    sown = impute.fisf(alone, observed, gamma=0.5)
    planted, columns = sown != graph.x, []
    assert planted.sum(0).tolist() == flat.tolist() and not (planted & observed).any()
    for x, known, own in zip(sown.T, observed.T, planted.T, strict=True):
        confidence = 0.8 ** hops_from(known, graph.edge_index) * 0.6 ** hops_from(own, graph.edge_index)
        columns.append(diffused(graph, x, known | own, confidence))
    assert_close(impute.fisf(graph, observed, 0.8, 0.6, 0.5, 30), torch.stack(columns, 1), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("filling", [impute.feature_propagation, impute.pcfi])
def test_columns_of_zeros_stay_so_and_change_no_other(gapped, filling):
    graph, observed = gapped
    used = torch.arange(130) % 3 == 0
    filled = filling(replace(graph, features=graph.x * used), observed)
    assert_close(filled[:, used], filling(replace(graph, features=graph.x[:, used]), observed[:, used]))
    assert not filled[:, ~used].any() and not filling(replace(graph, features=0 * graph.x), observed).any()
