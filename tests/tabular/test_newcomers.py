"""Checks the predictions for nodes that lack edges, features or both."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from customers import CLASSES, customers, referrals, write_tables
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from support import ROOT, fitted_on, planned

import pairnorm_exp
from pairnorm_exp import load_run
from pairnorm_exp.data.prepare import RawGraph
from pairnorm_exp.tabular.scorer import graph_to_score
from pairnorm_exp.tabular.trust.evidence import evidence_of, situations_of
from pairnorm_exp.tabular.trust.hiding import without_features_of, without_links_of

PROBABILITIES = [f"p_{name}" for name in CLASSES]
NO_EDGES = pd.DataFrame(columns=["source", "target"])
KINDS = ("both", "features", "neighbours", "none")


def newcomers(old_labels, count=1200):
    """Returns `count` new rows for each kind of evidence, in the order of `KINDS`, with their labels and edges."""
    rows, labels = customers(4 * count, seed=1, first_id=10_000)
    kinds = np.repeat(KINDS, count)
    rows[np.isin(kinds, ("neighbours", "none"))] = np.nan
    return rows, labels, referrals(labels[np.isin(kinds, ("both", "neighbours"))], old_labels, per_row=6, seed=1)


@pytest.fixture(scope="module", params=["quick", pytest.param("whole", marks=pytest.mark.slow)])
def scored(request, tmp_path_factory):
    """Trains on a graph in which every node has features and edges, and scores newcomers of every kind."""
    rows, labels = customers(4000)
    edges = referrals(labels)
    new_rows, new_labels, new_edges = newcomers(labels)
    members = ["method=trees,trees_no_graph,sgc_pairnorm", "depth=6", "train.epochs=100"]
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("newcomers")
        patch.chdir(folder)
        overrides = [*write_tables(rows, labels, edges), "experiment=auto", "predict=true", "report.figures=false"]
        pairnorm_exp.run([*overrides, "threads=1", *(members if request.param == "quick" else [])], quiet=True)
        table = load_run("run").predict(pd.concat([rows, new_rows]), pd.concat([edges, new_edges]))
    new = table.set_index("id").loc[new_rows.index]
    return folder / "run", new.assign(is_right=new.predicted == new_labels)


def test_each_newcomer_is_told_its_evidence(scored):
    _, new = scored
    assert new.evidence.tolist() == np.repeat(KINDS, 1200).tolist()


def test_a_newcomer_without_edges_scores_as_features_alone_do(scored):
    _, new = scored
    rows, labels = customers(4000)
    new_rows, new_labels, _ = newcomers(labels)
    alone = new.evidence == "features"
    trees = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(rows[:2400], labels[:2400])
    assert new.is_right[alone].mean() > trees.score(new_rows[alone], new_labels[alone]) - 0.02
    assert new.is_right[new.evidence == "both"].mean() > new.is_right[alone].mean() + 0.15


def test_a_node_without_evidence_gets_the_base_rates(scored):
    _, new = scored
    _, labels = customers(4000)
    base_rates = labels.value_counts(normalize=True)[CLASSES].to_numpy()
    assert np.allclose(new[PROBABILITIES][new.evidence == "none"], base_rates, atol=0.005)


def test_in_each_group_the_confidence_and_the_announced_score_are_near_the_accuracy(scored):
    folder, new = scored
    means = new.groupby("evidence")[["confidence", "is_right"]].mean()
    assert (means.confidence - means.is_right).abs().max() < 0.05
    expectations = json.loads((folder / "assessment.json").read_text())["expectations"]
    announced = {entry["evidence"]: entry["score"] for entry in expectations if entry["evidence"] in KINDS}
    assert announced == pytest.approx(dict(means.is_right), abs=0.05)
    descriptions = {
        "both": "features and neighbours (",
        "features": "only features (",
        "neighbours": "only neighbours (",
        "both, with no label in reach": "features and neighbours, but no path",
        "neighbours, with no label in reach": "only neighbours, and no path",
        "neighbours, with no label in reach and no features": "only neighbours that lack features too",
        "none": "no features and no neighbours",
    }
    for name in ("table.md", "report.html"):
        text = (folder / name).read_text()
        assert all(f"{entry['score']:.3f}  {descriptions[entry['evidence']]}" in text for entry in expectations)
    assert "\n\nTo simulate a node" in (folder / "table.md").read_text(), "it would join the list above it"


@pytest.mark.parametrize("targets", ["each other", "unknown ids"])
def test_newcomers_whose_edges_lead_to_no_label_do_as_well_as_without_them(scored, targets):
    folder, _ = scored
    rows, labels = customers(4000)
    new_rows, new_labels = customers(1500, seed=2, first_id=20_000)
    new_edges = referrals(new_labels)
    if targets == "unknown ids":
        new_edges["target"] = [f"x{number}" for number in range(len(new_edges))]

    def accuracy_and_confidence(*more_edges):
        all_edges = pd.concat([referrals(labels), *more_edges])
        new = load_run(folder).predict(pd.concat([rows, new_rows]), all_edges)[4000:5500]
        return (new.predicted == new_labels.to_numpy()).mean(), new.confidence.mean()

    accuracy, confidence = accuracy_and_confidence(new_edges)
    assert accuracy > accuracy_and_confidence()[0] - 0.02
    assert abs(confidence - accuracy) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [
        "method=sgc_pairnorm depth=16",
        "method=gcn_pairnorm_si depth=3",
        pytest.param("method=gcn_pairnorm_scs depth=3", marks=pytest.mark.slow),
        pytest.param("method=gat_pairnorm_si depth=3", marks=pytest.mark.slow),
        pytest.param("model=sgc model.norm_on=logits depth=3", marks=pytest.mark.slow),
    ],
)
def test_with_pairnorm_a_lone_row_is_scored_alike_in_any_company_and_changes_no_other(run, method):
    rows, labels = customers(500)
    edges = referrals(labels[5:])  # the first five have no edge
    run(*write_tables(rows, labels, edges), *method.split(), "train.epochs=100", "predict=true")
    trained = pd.read_csv("run/predictions.csv")
    model = load_run("run")
    new_rows, _ = customers(100, seed=1, first_id=1000)
    together = model.predict(pd.concat([rows, new_rows]), edges)
    assert np.allclose(together[PROBABILITIES][:500], trained[PROBABILITIES], atol=1e-3)
    assert together[PROBABILITIES][500:].std().max() > 0.05
    for place in (0, 500, 501):
        alone = model.predict(pd.concat([rows, new_rows]).iloc[[place]], NO_EDGES, alone=True)
        assert np.allclose(alone[PROBABILITIES], together[PROBABILITIES].iloc[[place]], atol=1e-4)


@pytest.mark.slow
def test_a_plug_in_that_looks_into_its_norm_is_saved_without_kept_statistics(run):
    Path("nosy_model.py").write_text("""import torch
class Nosy(torch.nn.Module):
    def __init__(self, features, classes, depth, norm):
        super().__init__()
        self.norm = norm(features)
        self.head = torch.nn.Linear(features, classes)
    def forward(self, x, graph):
        return self.head(self.norm(graph.propagate(x)) / self.norm.scale)
""")
    rows, labels = customers(200)
    edges = referrals(labels)
    run(*write_tables(rows, labels, edges), "model=nosy_model.Nosy", "norm=pairnorm", "depth=1", "predict=true")
    found = load_run("run").predict(rows, edges)
    assert np.allclose(found[PROBABILITIES], pd.read_csv("run/predictions.csv")[PROBABILITIES], atol=1e-4)


@pytest.mark.slow
def test_with_times_a_single_row_is_not_centred_to_zero_and_the_original_table_scores_as_it_did(run):
    payments = pd.read_csv(ROOT / "examples/payments/payments.csv")
    keys = ["dataset.link_by=[card]", "dataset.time_column=day", "dataset.task=regression", "dataset.ignore=[note]"]
    nodes = f"dataset.nodes={ROOT / 'examples/payments/payments.csv'}"
    run("dataset=files", nodes, *keys, "depth=1", "train.epochs=200", "predict=true", "hydra.run.dir=run")
    model = load_run("run")
    assert np.allclose(model.predict(payments).predicted, pd.read_csv("run/predictions.csv").predicted, rtol=1e-3)
    assert len({model.predict(payments.iloc[[row]], alone=True).predicted[0] for row in range(590, 596)}) > 3


@pytest.mark.slow
def test_a_regression_gives_each_kind_of_evidence_an_interval_that_holds(run):
    def amounts(labels, seed):
        means = labels.map({"basic": 10.0, "family": 30.0, "premium": 60.0})
        return means + np.random.default_rng(seed).normal(0, 3, len(labels))

    rows, labels = customers(3000)
    edges = referrals(labels)
    new_rows, new_labels, new_edges = newcomers(labels, count=600)
    overrides = [*write_tables(rows, amounts(labels, 0), edges), "dataset.task=regression", "experiment=auto"]
    run(*overrides, "method=trees,trees_no_graph", "train.epochs=100", "save=true")
    new = load_run("run").predict(pd.concat([rows, new_rows]), pd.concat([edges, new_edges]))[3000:]
    is_covered = pd.Series(amounts(new_labels, 1).to_numpy(), new.index).between(new.low, new.high)
    assert is_covered.groupby(new.evidence).mean().between(0.85, 0.95).all()
    widths = (new.high - new.low).groupby(new.evidence).mean()
    assert widths["both"] < 0.7 * widths["none"]
    assert np.allclose(new.predicted[new.evidence == "none"], amounts(labels, 0).mean(), rtol=0.02)


@pytest.mark.slow
def test_a_real_gap_that_tells_the_class_is_not_drowned_by_made_ones(run):
    rows, labels = customers(2000)
    is_bare = (labels == "premium").to_numpy() & (np.arange(2000) % 3 == 0)
    rows[is_bare] = np.nan
    edges = referrals(labels, homophily=0.1)
    run(*write_tables(rows, labels, edges), "method=trees", "train.epochs=150", "predict=true")
    assert (pd.read_csv("run/predictions.csv").predicted[is_bare] == "premium").mean() > 0.95


@pytest.mark.slow
def test_nodes_without_evidence_get_their_own_base_rates_if_those_clearly_differ(run):
    rows, labels = customers(600)
    is_premium = (labels == "premium").to_numpy()
    rows[is_premium] = np.nan
    others = labels[~is_premium]
    run(*write_tables(rows, labels, referrals(others)), "method=trees", "train.epochs=40", "predict=true")
    table = pd.read_csv("run/predictions.csv")[is_premium]
    assert set(table.evidence) == {"none"}
    assert table.p_premium.min() > 0.95
    assert (
        "1.000  no features and no neighbours, predicted by the class frequencies of such nodes"
        in Path("run/table.md").read_text()
    )


@pytest.mark.slow
def test_small_groups_that_reach_no_label_keep_what_their_links_alone_tell(run):
    _, labels = customers(1200)
    pairs = labels.index[labels == "premium"][:200].to_numpy().reshape(-1, 2)
    others = labels.drop(pairs.flatten())
    edges = pd.concat([referrals(others), pd.DataFrame(pairs, columns=["source", "target"])])
    run(*write_tables(labels.to_frame()[[]], labels, edges), "method=trees", "train.epochs=100", "predict=true")
    table = pd.read_csv("run/predictions.csv", index_col="id")
    is_out_of_reach = (table.split[pairs.flatten()] != "train").to_numpy().reshape(-1, 2).all(1)
    assert is_out_of_reach.sum() > 10
    assert set(table.predicted[pairs[is_out_of_reach].flatten()]) == {"premium"}


def test_no_test_label_reaches_any_situation(run):
    rows, labels = customers(450)
    rows.iloc[::4] = np.nan
    edges = referrals(labels[90:])
    rows["split"] = np.resize(["train", "val", "test"], 450)
    tables = []
    for own_labels in (labels, labels.mask(rows.split == "test", "premium")):
        members = ["experiment=auto", "method=trees_no_graph,label_propagation", "depth=2"]
        run(*write_tables(rows, own_labels, edges), *members, "predict=true")
        tables.append(pd.read_csv("run/predictions.csv"))
    assert set(tables[0].evidence) == set(KINDS)
    assert tables[0].equals(tables[1])


@pytest.mark.slow
def test_an_inductive_run_scores_its_test_nodes_as_its_saved_model_does(run):
    rows, labels = customers(300)
    edges = referrals(labels[40:])
    run(*write_tables(rows, labels, edges), "depth=8", "dataset.inductive=true", "train.epochs=100", "predict=true")
    trained = pd.read_csv("run/predictions.csv").query("split == 'test'")
    assert "features" in set(trained.evidence)
    found = load_run("run").predict(rows, edges).loc[trained.index]
    assert np.allclose(found[PROBABILITIES], trained[PROBABILITIES], atol=1e-4)


def test_hiding_leaves_just_the_evidence_that_it_is_meant_to():
    problem, _ = planned()
    raw = RawGraph(problem.graph, observed=torch.ones(250, 1, dtype=torch.bool))
    nodes = torch.from_numpy(np.flatnonzero(evidence_of(raw) == "both")[:30])
    assert set(evidence_of(without_links_of(raw, nodes))[nodes]) == {"features"}
    assert set(evidence_of(without_features_of(raw, nodes))[nodes]) == {"neighbours"}
    assert set(evidence_of(without_links_of(without_features_of(raw, nodes), nodes))[nodes]) == {"none"}


@given(st.integers(0, 999), st.booleans())
def test_a_labelled_row_has_the_situation_that_it_would_have_without_its_own_label(seed, is_directed):
    torch.manual_seed(seed)
    is_linked = (torch.rand(12, 12) < 0.15).triu(1)
    edge_index = (is_linked if is_directed else is_linked | is_linked.T).nonzero().T
    x = torch.ones(12, 1).masked_fill(torch.rand(12, 1) < 0.5, torch.nan)
    y = torch.where(torch.rand(12) < 0.3, 0, -1)

    def graph_with(labels):
        return graph_to_score(x, edge_index, torch.ones(edge_index.shape[1]), labels, classes=2)

    situations = situations_of(graph_with(y).hiding_own_labels(), reads_labels=True)
    for node in range(12):
        without_own = graph_with(y.index_fill(0, torch.tensor(node), -1))
        assert situations[node] == situations_of(without_own, reads_labels=True)[node]


@pytest.mark.parametrize("method", ["trees", "label_gnn", "relation_trees", "relation_mlp"])
def test_asking_for_some_nodes_gives_them_the_logits_that_they_have_among_all(method):
    problem, [trial] = planned(f"method={method}", "train.epochs=10", "depth=2", "dataset.feature_norm=none")
    fitted = fitted_on(None, problem.graph, [trial], state=True)[trial]
    raw = RawGraph(problem.graph, observed=torch.ones(250, 1, dtype=torch.bool))
    nodes = torch.cat([problem.graph.train[:3], problem.graph.val[:20]])
    assert torch.allclose(fitted.predict(raw.asking_for(nodes))[nodes], fitted.predict()[nodes], atol=1e-5)


def test_a_model_of_format_4_gives_its_recorded_predictions_and_reasons():
    shutil.copytree(ROOT / "tests/fixtures/model4", "fixture")
    expected = pd.read_csv("fixture/predictions.csv").fillna("")
    assert set(expected.evidence) == set(KINDS)
    assert json.loads(Path("fixture/model/model.json").read_text())["format"] == 4
    found = load_run("fixture").predict("fixture/nodes.csv", "fixture/edges.csv", explain=True)
    assert np.allclose(found[PROBABILITIES], expected[PROBABILITIES], atol=2e-4)
    assert found.evidence.tolist() == expected.evidence.tolist()
    sizes = [table.reason_1.str.rpartition(" ")[2] for table in (found, expected)]
    assert (sizes[0] == sizes[1]).mean() > 0.95  # another processor may round a size the other way
