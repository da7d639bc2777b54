"""Checks that with a time column no row is predicted from a later one, nor from another of its own time."""

import numpy as np
import pandas as pd
import pytest
import torch
from payments import FILES, KEYS, REGRESSION, TEXT, TIME, payments, planned, save, transfers

from pairnorm_exp import PairNorm, PairNormError, load_run
from pairnorm_exp.nn.causal import CausalPairNorm
from pairnorm_exp.tabular.reading.files import read_files

METHODS = [
    "method=relation_trees",
    "method=relation_mlp train.epochs=2",
    "model=sgc depth=3 impute=zero_and_mask",
    "model=gcn depth=3 norm=pairnorm_si adjacency=sym",
    "model=gat depth=3 norm=pairnorm_scs impute=neighbor_mean",
    pytest.param("method=trees_no_graph", marks=pytest.mark.slow),
    pytest.param("model=sage depth=2 norm=layernorm impute=feature_propagation", marks=pytest.mark.slow),
    pytest.param("experiment=auto", marks=pytest.mark.slow),
]


@pytest.mark.parametrize("method", METHODS)
def test_later_rows_change_no_earlier_rows_score(run, method):
    table = save(payments())
    edges = transfers(table)
    edges.to_csv("edges.csv", index=False)
    keys = [*FILES, "dataset.edges=edges.csv", KEYS, TEXT, TIME, REGRESSION]
    run(*keys, *method.split(), "predict=true", "hydra.run.dir=run")
    saved = load_run("run")
    original = saved.predict(table, edges)
    assert np.allclose(original.predicted, pd.read_csv("run/predictions.csv").predicted, rtol=1e-5)

    # The last row of day 50 changes with all later rows, and new ones are added.
    last_kept = 151
    other = payments(rows=400, seed=1)
    future = other[last_kept + 1 :].assign(size=lambda rows: 100 * rows["size"], note=lambda rows: rows.note + " new")
    changed = pd.concat([table[: last_kept + 1], future])
    more_edges = pd.concat([edges, transfers(changed, seed=1).query(f"source > '{table.id[last_kept]}'")])
    rescored = saved.predict(changed, more_edges)
    columns = ["predicted", "low", "high"]
    assert np.allclose(rescored[columns][: last_kept + 1], original[columns][: last_kept + 1], rtol=1e-6)
    assert not np.allclose(rescored.predicted[last_kept + 1 : 300], original.predicted[last_kept + 1 :], rtol=1e-6)


@pytest.mark.parametrize("method", ["method=relation_trees", "model=gcn depth=2"])
def test_the_test_rows_have_no_part_in_training(run, method):
    """Scalers, the vocabulary and PairNorm's statistics would otherwise carry them into the validation score."""
    table = save(payments())
    overrides = [*FILES, KEYS, TEXT, TIME, REGRESSION, *method.split(), "store=null"]
    before = run(*overrides)
    table.loc[270:, ["size", "note", "card"]] = [1000.0, "words never seen before", "c1"]
    save(table)
    after = run(*overrides)
    assert after.val_r2[0] == pytest.approx(before.val_r2[0], abs=1e-5)
    assert after.test_r2[0] != pytest.approx(before.test_r2[0], abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["method=relation_mlp train.epochs=2", "model=sage depth=2 norm=none"])
@pytest.mark.parametrize("earlier", [np.nan, 7.0])
def test_a_column_that_varies_only_after_the_train_rows_changes_nothing(run, method, earlier):
    table = payments()
    scores = []
    for later in (1.0, 50_000.0):
        save(table.assign(late=np.where(table.day < 80, earlier, later + table.day)))
        scores.append(run(*FILES, KEYS, TIME, REGRESSION, *method.split()).test_r2[0])
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


def test_the_vocabulary_has_no_word_of_the_test_rows():
    table = payments(classes=True).assign(day=np.repeat([1, 2, 3], [90, 75, 135]))
    table.loc[table.day == 3, "note"] = "tomorrow"
    save(table)
    [vocabulary] = read_files("payments.csv", link_by=["card"], text=["note"], time_column="day").vocabularies
    assert "urgent" in vocabulary.words and "tomorrow" not in vocabulary.words


def test_a_split_that_trains_on_the_future_gets_a_warning(run):
    save(payments())
    for split, is_warned in (("random", True), ("time", False)):
        log = run(*FILES, KEYS, TIME, REGRESSION, f"dataset.split={split}", "dry_run=true", quiet=True).attrs["log"]
        assert ("later than some of its test rows" in log) == is_warned


def test_the_latest_row_is_centred_as_pairnorm_centres_it():
    save(payments().assign(day=range(300)))
    graph = planned(KEYS, TIME, REGRESSION)[0].graph
    h = 3 + torch.randn(300, 5)
    assert torch.allclose(CausalPairNorm(scale=2)(h, graph)[-1], PairNorm(scale=2)(h)[-1], rtol=0.05)


@pytest.mark.parametrize(
    ("overrides", "culprit"),
    [
        ("method=label_gnn", "model=label_gnn"),
        ("method=trees", "model=trees"),
        ("model=gcn norm=batchnorm", "norm=batchnorm"),
        ("model=gcn norm=batchnorm depth=[1,2]", "norm=batchnorm"),
        ("model=gcn norm=graphnormv2", "norm=graphnormv2"),
        ("model=gcn +norm.track_running_stats=true", "norm=pairnorm"),
        ("model=gcn norm=torch_geometric.nn.PairNorm", "norm=PairNorm"),
        ("model=gcn norm=payments.RunningSum", "norm=RunningSum"),
        ("impute=mean", "impute=mean"),
        ("impute=pcfi", "impute=pcfi"),
    ],
)
def test_a_method_that_would_see_later_rows_is_refused_by_name(run, overrides, culprit):
    save(payments(classes=True))
    with pytest.raises(PairNormError, match=f"{culprit} lets a row see later rows"):
        run(*FILES, KEYS, TIME, "depth=2", *overrides.split())
