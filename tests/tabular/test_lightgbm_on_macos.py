"""What LightGBM needs on macOS, simulated."""

import sys
from pathlib import Path

import lightgbm
import pytest
from support import SMALL, planned

from pairnorm_exp import PairNormError
from pairnorm_exp.kernels.allowance import allowing
from pairnorm_exp.tabular import methods
from pairnorm_exp.tabular.methods import boosting, trees


@pytest.mark.parametrize(("platform", "fix"), [("darwin", "brew install libomp"), ("linux", "install libgomp1")])
def test_an_absent_openmp_is_named_with_the_way_to_install_it(run, monkeypatch, platform, fix):
    run(*SMALL, "dry_run=true")  # all else is imported while the platform is the real one
    Path("lightgbm.py").write_text("raise OSError('Library not loaded: @rpath/libomp.dylib')")
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "lightgbm")
    for module in (boosting, trees):
        monkeypatch.delitem(sys.modules, module.__name__)
        monkeypatch.delattr(methods, module.__name__.rpartition(".")[2])
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(PairNormError, match=fix) as refusal:
        run(*SMALL, "method=trees")
    assert "module.Class" not in str(refusal.value)


@pytest.mark.parametrize(("platform", "threads"), [("darwin", 1), ("linux", 2)])
def test_lightgbm_gets_one_thread_on_macos(monkeypatch, platform, threads):
    problem, [trial] = planned("method=trees", "depth=2", "train.epochs=2")
    seen = []
    train = lightgbm.train
    predict = lightgbm.Booster.predict

    def noting_train(options, *args, **kwargs):
        seen.append(options["num_threads"])
        return train(options, *args, **kwargs)

    def noting_predict(*args, **kwargs):
        seen.append(kwargs["num_threads"])
        return predict(*args, **kwargs)

    monkeypatch.setattr(lightgbm, "train", noting_train)
    monkeypatch.setattr(lightgbm.Booster, "predict", noting_predict)
    monkeypatch.setattr(sys, "platform", platform)
    with allowing(cores=2):
        trees.Trees(130, 5, 2).fit(problem.graph, trial.method.train, "val_acc")
    assert seen == [threads, threads]
