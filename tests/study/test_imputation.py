"""Checks the protocol of papers on imputation: its split, grids of a filling's options, and portfolios."""

from pathlib import Path

import pandas as pd
import pytest
from support import SMALL, planned

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.cli.api import compose_jobs

FILLED = [*SMALL, "impute=pcfi", "missing_rate=0.8", "depth=1"]


def test_the_development_split_has_twenty_train_nodes_a_class_among_1500():
    development = ["dataset.num_nodes=1800", "dataset.split=development"]
    one, _ = planned(*development, "dataset.split_seed=0")
    other, _ = planned(*development, "dataset.split_seed=1")
    train, val, test = one.split
    assert one.labels[train].bincount().tolist() == [20] * 5
    assert (len(val), len(test)) == (1400, 300)
    assert not train.equal(other.split.train)
    with pytest.raises(PairNormError, match="draws 1500 of its 250"):
        planned("dataset.split=development")


@pytest.mark.slow
def test_validation_chooses_from_a_list_of_a_fillings_values_as_from_a_sweep(run):
    listed = run(*FILLED, "impute.alpha=[0.2,0.9]", "seed=[0,1]", quiet=True)
    swept = run(*FILLED, "impute.alpha=0.2,0.9", "seed=[0,1]", "select_over=[impute.alpha]", quiet=True)
    assert listed.equals(swept)
    assert "4 reused" in swept.attrs["log"]
    [row] = load_run(listed.attrs["folder"]).summary.to_dict("records")
    means = listed.groupby("impute.alpha").val_acc.mean()
    assert means.nunique() == 2
    assert row["impute.alpha"] == means.idxmax()
    assert f"impute.alpha={means.idxmax()}" in Path(listed.attrs["folder"], "table.md").read_text()


@pytest.mark.parametrize(("values", "message"), [("[0.5,2]", "impute.alpha=2 is not"), ("[]", "impute.alpha")])
def test_a_bad_value_in_such_a_list_is_refused(run, values, message):
    with pytest.raises(PairNormError, match=message):
        run(*FILLED, f"impute.alpha={values}")


@pytest.mark.slow
def test_a_portfolio_is_the_ensemble_of_its_methods_alone(run):
    common = [*SMALL, "ensemble=true", "depth=2", "missing_rate=0.5"]
    own = "+portfolios={two:[sgc,label_propagation],absent:[sgc,mlp]}"
    wide = run(*common, "method=sgc,label_propagation,sgc_fp", own).set_index("method")
    narrow = run(*common, "method=sgc,label_propagation").set_index("method")
    assert list(wide.index[3:]) == ["ensemble", "two"]
    scores = ["train_acc", "val_acc", "test_acc"]
    assert list(wide.loc["two", scores]) == list(narrow.loc["ensemble", scores])
    assert list(narrow.loc["ensemble", scores]) != list(wide.loc["ensemble", scores])


def test_no_model_is_saved_that_reads_planted_values(run):
    trials = run(*FILLED, "impute=fisf", "predict=true", quiet=True)
    folder = Path(trials.attrs["folder"])
    assert "impute=fisf planted" in trials.attrs["log"]
    assert (folder / "predictions.csv").exists()
    assert not (folder / "model").exists()


@pytest.mark.slow
def test_the_preset_pairs_seeds_with_splits_and_holds_autos_methods():
    jobs = compose_jobs(["experiment=imputation", "dataset=photo", "seed=7"])
    assert {(job.config.dataset.split, job.config.dataset.split_seed) for job in jobs} == {("development", (7,))}
    auto = {job.names["method"] for job in compose_jobs(["experiment=auto"])}
    assert set(jobs[0].config.portfolios["auto"]) == auto
    assert auto < {job.names["method"] for job in jobs}


def test_the_preset_stands_beside_the_published_figures(run, real_data):
    narrow = ["dataset=cora", "seed=0", "method=gcn3_fp", "impute.steps=2", f"data_root={real_data}"]
    trials = run("experiment=imputation", *narrow, "train.epochs=10000")
    assert "| GCN | 99.5 % | 0.727 (3) |" in Path(trials.attrs["folder"], "table.md").read_text()
    source = real_data.parent / "paper" / "imputation.csv"
    if source.exists():
        ours = pd.read_csv(Path(__file__).parents[2] / "pairnorm_exp/report/published/imputation.csv", comment="#")
        assert list(ours.test_acc) == list(pd.read_csv(source).iloc[:4, 1:5].to_numpy().T.flat)
