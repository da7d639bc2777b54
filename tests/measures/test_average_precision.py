"""Checks the metric `ap` and the shortlists, from the command to the report."""

import json
from pathlib import Path

import pandas as pd
import pytest
from customers import customers, referrals, write_tables
from sklearn.metrics import average_precision_score
from support import SMALL, entries

from pairnorm_exp import PairNormError
from pairnorm_exp.plan.metrics import METRICS
from pairnorm_exp.report import write_report
from pairnorm_exp.study.store.encoding import with_checksum


@pytest.mark.slow
def test_selecting_by_it_scores_the_rarer_class_and_the_report_has_the_shortlists(run):
    rows, labels = customers(1000, classes=2)
    labels = labels.map({"basic": "ok", "family": "fraud"})  # the rarer class comes first
    overrides = [*write_tables(rows, labels, referrals(labels)), "depth=[0,1]", "select_by=val_ap", "predict=true"]
    trials = run(*overrides, "train.epochs=100")
    test = pd.read_csv("run/predictions.csv", index_col="id").query("split == 'test'")
    is_fraud = labels[test.index] == "fraud"
    assert trials.test_ap[trials.val_ap.idxmax()] == pytest.approx(average_precision_score(is_fraud, test.p_fraud))
    hits = is_fraud[test.p_fraud.nlargest(20).index].sum()
    line = f"precision {hits / 20:.3f}, recall {hits / is_fraud.sum():.3f} in the top 10 % (20 nodes)"
    assert line in Path("run/report.html").read_text()


@pytest.mark.slow
def test_a_trial_that_was_stored_without_it_is_trained_again_only_if_it_is_asked_for(run):
    run(*SMALL, "depth=1")
    [entry] = entries()
    fields = json.loads(entry.read_text())
    del fields["checksum"]
    fields["result"] = {name: value for name, value in fields["result"].items() if not name.endswith("_ap")}
    entry.write_text(json.dumps(with_checksum(fields)))
    assert "0 to compute" in run(*SMALL, "depth=1", quiet=True).attrs["log"]
    assert run(*SMALL, "depth=1", "dataset.metrics=[acc,ap]").test_ap.notna().all()


def test_a_users_own_metric_may_not_be_called_ap_but_a_run_that_had_one_still_opens(run, monkeypatch):
    Path("my_precision.py").write_text("def ap(logits, labels):\n    return 70.0\n")
    overrides = [*SMALL, "depth=1", "dataset.metrics=[acc,my_precision.ap]", "select_by=val_ap", "hydra.run.dir=run"]
    with pytest.raises(PairNormError, match="a column test_ap exists"):
        run(*overrides)
    with monkeypatch.context() as as_in_earlier_releases:
        as_in_earlier_releases.delitem(METRICS, "ap")
        run(*overrides)
    assert write_report([Path("run")], Path("out")).trials.test_ap.item() == 70
