"""The study of further members has to start from the ensemble that experiment=imputation really has."""

from pathlib import Path

from omegaconf import OmegaConf

ROOT = Path(__file__).parents[2]


def methods_of(experiment):
    return {name.strip() for name in experiment.hydra.sweeper.params.method.split(",")}


def test_each_portfolio_is_the_imputation_ensemble_with_what_its_name_says():
    members = methods_of(OmegaConf.load(ROOT / "conf/experiment/imputation.yaml"))
    study = OmegaConf.load(ROOT / "benchmarks/conf/experiment/further_members.yaml")
    assert set(study.portfolios.with_neither) == members
    assert set(study.portfolios.with_tuned) == members | {"tuned_gcn_fisf"}
    assert set(study.portfolios.with_mask) == members | {"gcn3_mask"}
    assert methods_of(study) == members | {"tuned_gcn_fisf", "gcn3_mask"}
