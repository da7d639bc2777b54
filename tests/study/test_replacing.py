"""Training into a folder that has been used never loses the earlier model."""

import os
import shutil
from pathlib import Path

import pytest
from support import small_data

from pairnorm_exp import PairNormError, load_run
from pairnorm_exp.study.store import replacing

FIRST = ["model=gcn", "depth=2", "predict=true", "hydra.run.dir=run"]
SECOND = [*FIRST, "seed=1"]


@pytest.fixture
def data():
    return small_data()


@pytest.fixture
def earlier(run, data):
    """Trains a first model, and returns what it predicts."""
    run(*FIRST, data=data)
    return load_run("run").predict(data=data)


def hidden_files():
    return [path.name for path in Path("run").rglob(".*") if path.name != ".hydra"]


@pytest.mark.parametrize("trouble", ["raise", "signal_becomes_error"])
def test_a_retraining_that_fails_or_is_interrupted_leaves_the_earlier_model_and_says_so(
    run, data, earlier, trouble, capsys
):
    predictions = Path("run/predictions.csv").read_bytes()
    troubled = ["model=troubled.Model", f"+model.trouble={trouble}", "depth=3", *FIRST[2:]]
    with pytest.raises((PairNormError, KeyboardInterrupt)):
        run(*troubled, data=data)
    assert "still those of an earlier run: model, predictions.csv, predictions.parquet" in capsys.readouterr().err
    assert load_run("run").predict(data=data).equals(earlier)
    assert Path("run/predictions.csv").read_bytes() == predictions and not hidden_files()


@pytest.mark.slow
@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("failing_name", ["0.safetensors", "model.json", "nodes.json", "model"])
def test_a_failure_at_any_step_of_saving_leaves_the_earlier_model(run, data, earlier, monkeypatch, failing_name, error):
    def failing_once(operation):
        def move(path, target):
            if ".incoming" in str(path) and Path(target).name == failing_name:
                raise error
            return operation(path, target)

        return move

    monkeypatch.setattr(Path, "replace", failing_once(Path.replace))
    monkeypatch.setattr(Path, "rename", failing_once(Path.rename))
    with pytest.raises((PairNormError, KeyboardInterrupt)):
        run(*SECOND, data=data)
    assert load_run("run").predict(data=data).equals(earlier) and not hidden_files()


@pytest.mark.slow
def test_after_kill_9_between_the_renames_the_earlier_model_is_found_and_the_next_run_tidies_up(run, data, earlier):
    shutil.copytree("run/model", "run/.model.incoming")
    Path("run/model").rename(replacing.outgoing(Path("run/model")))
    Path(f"run/.{'0' * 32}.tmp").touch()
    assert load_run("run").predict(data=data).equals(earlier)
    run("depth=1", "hydra.run.dir=run", data=data)
    assert Path("run/model/model.json").exists() and not hidden_files()


@pytest.mark.slow
def test_after_kill_9_between_the_model_and_its_rows_the_new_model_has_the_new_rows(run, data, earlier):
    shutil.copytree("run/remembered", "first rows")
    run(*FIRST, "dataset.split=random", data=data)
    later = load_run("run").predict(data=data)
    Path("run/remembered").rename("run/.remembered.incoming")
    shutil.copytree("first rows", "run/remembered")
    del data.y  # so that the labels come from the rows
    for _ in range(2):
        assert load_run("run").predict(data=data).equals(later)
        replacing.recover(Path("run"))
    assert Path("run/remembered/nodes.json").read_bytes() != Path("first rows/nodes.json").read_bytes()
    assert not hidden_files()


@pytest.mark.slow
def test_a_complete_successor_replaces_the_model_and_keeps_the_users_own_files(run, data):
    run("model=gcn", "norm=plug_ins.ByDegree", *FIRST[1:], data=data)
    assert Path("run/model/python/plug_ins.py").exists()
    Path("run/model/notes.txt").write_text("mine")
    Path("run/model/shortcut").symlink_to(Path.cwd())
    log = run(*SECOND, "predict=false", "save=true", data=data, quiet=True).attrs["log"]
    ours = {"0.safetensors", "model.json", "typical.safetensors"}
    assert set(os.listdir("run/model")) == ours | {"notes.txt", "shortcut"}
    assert Path("run/model/shortcut").readlink() == Path.cwd()
    assert not Path("run/predictions.csv").exists()  # they were the earlier model's
    assert "earlier run" not in log and not hidden_files()


@pytest.mark.slow
def test_a_model_folder_that_is_a_link_stays_one(run, data, earlier):
    shutil.move("run/model", "deployed")
    Path("run/model").symlink_to(Path("deployed").absolute())
    run(*SECOND, data=data)
    assert Path("run/model").is_symlink() and not load_run("deployed").predict(data=data).equals(earlier)
