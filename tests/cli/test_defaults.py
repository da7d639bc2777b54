"""Checks the norm and the scaling of features that a job gets if the command names none."""

from pathlib import Path

import pytest
from support import ROOT, SMALL

from pairnorm_exp.cli.api import compose_jobs

GIN = "torch_geometric.nn.models.GIN"
CONV = "model.conv._target_=torch_geometric.nn.SAGEConv"


def norms(overrides):
    return [job.names["norm"] for job in compose_jobs(overrides.split())]


def test_only_the_papers_three_models_get_pairnorm_by_default():
    jobs = compose_jobs(["model=glob(*)"])
    assert {job.names["model"] for job in jobs if job.names["norm"] != "none"} == {"sgc", "gcn", "gat"}
    assert {job.names["norm"] for job in jobs} == {"none", "pairnorm"}
    assert len(jobs) == len(list((ROOT / "conf/model").iterdir())) - 2  # but for `custom` and `recipe`


@pytest.mark.parametrize(
    "overrides", [f"model={GIN}", f"model._target_={GIN}", f"model=gcn model._target_={GIN}", CONV, f"model=gat {CONV}"]
)
def test_a_plug_in_model_gets_no_norm_unless_one_is_named(overrides):
    assert norms(overrides) == ["none"]
    assert norms(f"{overrides} norm=pairnorm_si") == ["pairnorm_si"]


def test_a_model_from_the_users_yaml_gets_no_norm():
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text(f"_target_: {GIN}\nhidden_channels: 8\n")
    assert norms("--config-dir conf model=gcn,mine") == ["pairnorm", "none"]


@pytest.mark.parametrize(("defaults", "norm"), [("", "none"), (", override /norm: pairnorm", "pairnorm")])
def test_a_plug_in_in_a_users_preset_gets_only_the_norm_that_the_preset_names(defaults, norm):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text(f"# @package _global_\ndefaults: [override /model: gcn{defaults}]\n")
    assert norms(f"--config-dir conf experiment=mine {CONV}") == [norm]


def test_a_method_keeps_its_own_norm():
    assert norms(f"method=gcn,gcn_pairnorm_si {CONV}") == ["none", "pairnorm_si"]
    assert norms("method=sgc_pairnorm model=appnp") == ["pairnorm"]


def test_a_scale_without_a_norm_gets_a_warning(run):
    command = [*SMALL, "norm.scale=10", "dry_run=true"]
    assert "norm.scale changes nothing" in run(*command, "model=appnp", quiet=True).attrs["log"]
    assert "Warning" not in run(*command, "model=gcn", quiet=True).attrs["log"]


@pytest.mark.parametrize("dataset", ["photo", "computers"])
def test_amazons_graphs_have_raw_features_unless_a_papers_preset_scales_them(dataset):
    [default] = compose_jobs([f"dataset={dataset}"])
    [tuned] = compose_jobs([f"dataset={dataset}", "experiment=tuned", "method=tuned_gcn"])
    assert (default.config.dataset.feature_norm, tuned.config.dataset.feature_norm) == ("none", "row_sum")
