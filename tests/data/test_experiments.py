"""Checks users' splits, few labels, inductive tests, holes that are not random, and the synthetic homophily."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import own_training
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL, planned, small_data
from torch.testing import assert_close

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.data import Graph, missing
from pairnorm_exp.data.synthetic import citation_graph

OF_VALIDATION = ["best_epoch", "train_acc", "val_acc", "val_loss"]


def split_of(*overrides):
    return planned(*overrides)[0].split


def as_lists(split):
    return [nodes.tolist() for nodes in split]


def test_a_users_split_may_come_in_any_form_and_draw_from_the_split_seed():
    thirds = as_lists(torch.arange(250).tensor_split(3))
    assert as_lists(split_of("dataset.split=own_training.thirds")) == thirds
    assert as_lists(split_of("dataset.split=own_training.thirds_in_other_forms")) == thirds
    assert as_lists(split_of("dataset.split=own_training.thirds_as_zeros_and_ones")) == thirds
    drawn = [split_of("dataset.split=own_training.shuffled_thirds", f"dataset.split_seed={seed}") for seed in (0, 0, 1)]
    assert as_lists(drawn[0]) == as_lists(drawn[1]) != as_lists(drawn[2])


def test_a_users_split_leaves_out_unlabelled_nodes_and_is_kept_for_a_rerun(run, capsys):
    data = small_data()
    data.y[240:] = -1
    data.test_mask[240:] = False
    trials = run("dataset.split=own_training.thirds", "depth=1", "hydra.run.dir=run", data=data)
    assert trials.split.item() == "own_training.thirds"
    assert "84 train, 83 val, 73 test" in capsys.readouterr().out
    assert "def thirds" in Path("run/rerun/python/own_training.py").read_text()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("dataset.split=degree", "dataset.split=degree is not one of paper, .*module.name"),
        ("dataset.split=own_training.hits", "own_training.hits cannot be called"),
        ("dataset.split=own_training.halves", "own_training.halves returned 2 items. It has to return three"),
        ("dataset.split=own_training.overlapping", "two of train, val and test of the own_training.overlapping split"),
        ("dataset.split=own_training.beyond_the_graph", "beyond_the_graph, for test, .* from 0 to 249"),
        ("dataset.split=planetoid", "planetoid needs 20 labelled nodes of each class, and 1500 more"),
        ("dataset.split=tuned", "dataset=synthetic has no tuned split"),
        ("dataset.split=public dataset.labels_per_class=25", "class '0' has only 21 labelled nodes that may train"),
        ("missing_pattern=own_training.probabilities", "missing_pattern=probabilities returned a Tensor"),
        ("missing_rate=1 impute=own_training.first_columns", r"first_columns returned a Tensor of the shape \(250, 5"),
        ("missing_rate=1 missing_pattern=test_only impute=own_training.with_degree", "with_degree adds columns"),
        ("missing_rate=1 impute=own_training.first_rows", r"impute=first_rows returned a Tensor of the shape \(5, 130"),
    ],
)
def test_a_wrong_split_pattern_or_filling_is_refused_by_name(overrides, message):
    with pytest.raises(PairNormError, match=message):
        planned(*overrides.split())


def test_fewer_labels_are_a_subset_and_leave_validation_and_test_as_they_were():
    whole = split_of()
    labels = planned()[0].labels
    smaller = set()
    for count in (1, 5, 20):
        split = split_of(f"dataset.labels_per_class={count}")
        assert labels[split.train].bincount().tolist() == [count] * 5
        assert smaller < set(split.train.tolist()) <= set(whole.train.tolist())
        assert as_lists(split)[1:] == as_lists(whole)[1:]
        smaller = set(split.train.tolist())
    more = split_of("dataset.labels_per_class=25")
    assert smaller < set(more.train.tolist()) and sorted(torch.cat(more).tolist()) == list(range(250))


def test_the_planetoid_split_has_its_sizes():
    problem, _ = planned("dataset.split=planetoid", "dataset.num_nodes=2000")
    assert problem.labels[problem.split.train].bincount().tolist() == [20] * 5
    assert [len(nodes) for nodes in problem.split] == [100, 500, 1000]


def with_other_test_features(data):
    other = data.clone()
    other.x[data.test_mask] = 5 * torch.rand(int(data.test_mask.sum()), 130)
    return other


@pytest.mark.slow
@pytest.mark.parametrize("method", ["model=sgc", "model=gcn impute=mean", "method=label_gnn"])
def test_inductive_training_knows_nothing_of_the_test_nodes(run, method):
    data = small_data()
    other = with_other_test_features(data)
    other.edge_index = data.edge_index[:, ~data.test_mask[data.edge_index].any(0)]
    sweep = [*method.split(), "depth=2", "dataset.split=public", "dataset.feature_norm=standardize", "measure=true"]
    sweep += ["dataset.inductive=true", "missing_rate=0.3"]
    first, second = [run(*sweep, data=graph) for graph in (data, other)]
    pd.testing.assert_frame_equal(first[[*OF_VALIDATION, "row_diff"]], second[[*OF_VALIDATION, "row_diff"]])
    assert first.test_loss.item() != second.test_loss.item()


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["dataset.inductive=true", "missing_pattern=test_only missing_rate=1"])
@pytest.mark.parametrize("method", ["model=sgc", "model=gcn impute=zero_and_mask"])
def test_the_test_nodes_are_scored_as_the_saved_model_scores_the_whole_graph(run, setting, method):
    data = small_data()
    options = [*setting.split(), *method.split(), "depth=2", "dataset.split=public", "measure=true", "predict=true"]
    trials = run(*options, "hydra.run.dir=run", data=data)
    if "test_only" in setting:
        data.x[data.test_mask] = torch.nan
    logits = load_run("run").model(data.x, data.edge_index).detach()
    loss = torch.nn.functional.cross_entropy(logits[data.test_mask], data.y[data.test_mask])
    assert trials.test_loss.item() == pytest.approx(float(loss), rel=1e-4)
    assert len(pd.read_csv("run/predictions.csv")) == 250


@pytest.mark.slow
def test_test_only_changes_the_test_score_alone(run):
    trials = run(*SMALL, "model=gcn", "depth=2", "missing_pattern=test_only", "missing_rate=0,1", "measure=true")
    assert len(trials[OF_VALIDATION].drop_duplicates()) == 1
    assert trials.test_loss.nunique() == 2
    assert "the rate is of the test nodes" in Path(trials.attrs["folder"], "table.md").read_text()


@pytest.mark.slow
def test_inductive_has_keys_of_its_own_and_serves_an_ensemble(run):
    trials = run(*SMALL, "model=sgc,label_propagation", "depth=2", "dataset.inductive=false,true", "ensemble=true")
    assert list(trials["dataset.inductive"]).count(True) == 3 and set(trials.status) == {"ok"}
    assert planned("dataset.inductive=true")[1][0].key != planned()[1][0].key


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=deepwalk dataset.inductive=true", "dataset.inductive=true scores .* model=deepwalk cannot"),
        ("impute=fisf missing_pattern=test_only missing_rate=1", "test_only scores .* impute=fisf cannot"),
        ("missing_pattern=own_training.peeking", "missing a required argument: 'labels'"),
    ],
)
def test_what_cannot_be_done_fairly_is_refused(run, overrides, message):
    with pytest.raises(PairNormError, match=message):
        run(*SMALL, "depth=2", *overrides.split())


def test_a_users_pattern_sees_no_test_label_and_a_random_filling_repeats():
    overrides = ["missing_pattern=own_training.even_nodes", "impute=own_training.noise"]
    problem, _ = planned(*overrides)
    assert (own_training.SEEN[-1][problem.split.test] == -1).all()
    assert problem.graph.observed.all(1).tolist() == [False, True] * 125
    assert torch.equal(problem.graph.x, planned(*overrides)[0].graph.x)


def dense_graph(nodes):
    no_nodes = torch.empty(0, dtype=torch.long)
    x = torch.randn(nodes, 3, generator=torch.Generator().manual_seed(0))
    return Graph(x, no_nodes.view(2, 0), torch.empty(0), y=no_nodes, train=no_nodes, val=no_nodes, num_classes=3)


@given(st.integers(0, 99), st.integers(0, 100), st.integers(0, 100))
def test_the_new_patterns_hide_an_exact_share_and_more_at_a_higher_rate(seed, first, second):
    graph = dense_graph(100)
    low, high = sorted([first, second])
    secrets = {"by_class": {"labels": torch.arange(100) % 3}, "by_value": {}, "test_only": {"test": torch.arange(100)}}
    for name, secret in secrets.items():
        pattern = getattr(missing, name)
        fewer, more = [pattern(graph, rate / 100, np.random.default_rng(seed), **secret) for rate in (low, high)]
        assert set(fewer.sum(0).tolist()) == {low} and set(more.sum(0).tolist()) == {high}
        assert more[fewer].all()


def test_holes_follow_the_class_or_the_value_by_the_stated_ratio():
    graph = dense_graph(60_000)
    labels = torch.arange(60_000) % 3
    hidden = missing.by_class(graph, 0.02, np.random.default_rng(0), labels, ratio=4)[:, 0]
    counts = labels[hidden].bincount()
    assert (counts / counts[0]).tolist() == pytest.approx([1, 2, 4], rel=0.2)

    hidden = missing.by_value(graph, 0.02, np.random.default_rng(0), ratio=4)
    assert float(hidden[graph.x > 0].sum() / hidden[graph.x < 0].sum()) == pytest.approx(2, rel=0.1)
    in_other_units = replace(graph, features=graph.x * 1024)
    assert torch.equal(hidden, missing.by_value(in_other_units, 0.02, np.random.default_rng(0), ratio=4))


def test_by_class_gives_no_method_a_test_label():
    problem, _ = planned("missing_pattern=by_class", "missing_rate=0.5")
    assert (problem.graph.y[problem.split.test] == -1).all()
    has_features = problem.graph.observed[problem.split.test].all(1)
    test_labels = problem.labels[problem.split.test].float()
    assert test_labels[has_features].mean() < test_labels[~has_features].mean()


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0, 0.5])
def test_zero_and_mask_puts_the_mask_beside_the_zeros_even_if_nothing_is_missing(rate):
    plain = planned("missing_pattern=entries", f"missing_rate={rate}")[0].graph
    graph = planned("missing_pattern=entries", f"missing_rate={rate}", "impute=zero_and_mask")[0].graph
    assert_close(graph.x, torch.cat([plain.x, plain.with_gaps().isnan().float()], 1))


@pytest.mark.parametrize(("homophily", "share"), [(None, 0.72), (0, 0), (0.1, 0.1), (0.5, 0.5), (1, 1)])
def test_homophily_is_the_share_of_edges_within_a_class(homophily, share):
    dataset = citation_graph(num_nodes=5000, homophily=homophily)
    source, target = dataset.y[dataset.edge_index]
    assert float((source == target).float().mean()) == pytest.approx(share, abs=0.015)


@pytest.mark.slow
def test_a_few_shot_curve_over_split_seeds_is_not_taken_for_an_unfair_join(run, capsys):
    trials = run(*SMALL, "depth=2", "dataset.labels_per_class=5,20", "dataset.split_seed=[0,1]")
    assert len(trials) == 3  # 20 takes all the train nodes, whatever the seed
    assert "different splits" not in "".join(capsys.readouterr())
