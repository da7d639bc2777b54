"""Checks which trials the store answers for, and that the stores and run folders of earlier formats still open."""

import importlib
import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, SMALL, entries, planned, small_data

from pairnorm_exp import PairNormError
from pairnorm_exp.plan import numerics, sources
from pairnorm_exp.plan.component import Component
from pairnorm_exp.report import write_report
from pairnorm_exp.study.store.trials import FolderStore


@pytest.fixture
def computed(run, capsys):
    """Returns a function that runs a sweep, and returns how many of its trials had to be trained."""

    def count(*overrides, **options):
        capsys.readouterr()
        run(*overrides, **options)
        return int(re.search(r"(\d+) to compute", capsys.readouterr().out)[1])

    return count


def test_only_what_is_missing_is_computed(computed):
    base = [*SMALL, "depth=[1,2]"]
    assert computed(*base) == 2
    written = {path: path.stat().st_mtime_ns for path in entries()}
    assert computed(*base, "threads=2", "memory_gb=3", "norm.scale=1", "missing_rate=0", "report.title=x") == 0
    assert [computed(*base, more) for more in ("depth=[1,2,3]", "seed=[0,1]", "missing_rate=0,1")] == [1, 2, 2]
    assert all(path.stat().st_mtime_ns == moment for path, moment in written.items())
    assert json.loads(entries()[0].read_text())["environment"].keys() >= {"device", "threads", "torch"}


def test_every_setting_that_decides_a_result_changes_the_key():
    changes = """seed=1 depth=3 norm.scale=2 norm=pairnorm_si missing_rate=0.1 adjacency=sym select_by=val_loss
        train.lr=0.1 train.epochs=9 train.patience=5 train.weight_decay=0 model.dropout=0.5 model=gcn impute=mean
        missing_pattern=anywhere dataset.split=public dataset.feature_norm=none dataset.seed=1 store=null"""
    keys = set()
    for change in changes.split():
        _, trials = planned("depth=2", change)
        keys.add(trials[0].key)
    assert len(keys) == len(changes.split())


@pytest.mark.slow
def test_changed_data_misses(computed):
    data = small_data()
    assert [computed("depth=1", data=data), computed("depth=1", data=data)] == [1, 0]
    data.x[5, 5] += 1
    assert computed("depth=1", data=data) == 1


@pytest.mark.slow
def test_a_changed_plug_in_or_a_file_it_imports_misses(computed, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("own_norm.py").write_text(
        "import torch\nfrom own_eps import EPS\ndef make(width): return torch.nn.LayerNorm(width, EPS)\n"
    )
    counts = []
    for eps in (1, 1, 2):
        Path("own_eps.py").write_text(f"EPS = {eps}\n")
        counts.append(computed(*SMALL, "depth=1", "norm._target_=own_norm.make"))
        del sys.modules["own_norm"], sys.modules["own_eps"]
    assert counts == [1, 0, 1]


@pytest.mark.slow
def test_measures_stay_out_of_the_key_but_are_retrained_for(computed):
    counts = [computed(*SMALL, "depth=1", f"measure={measure}") for measure in ("false", "true", "true", "false")]
    assert counts == [1, 1, 0, 0]
    assert len(entries()) == 1


@pytest.mark.slow
def test_the_store_can_be_moved_or_turned_off(run):
    run(*SMALL, "depth=1", "store=null")
    run(*SMALL, "depth=1", "store=elsewhere")
    assert not entries()
    assert len(entries("elsewhere")) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage", [lambda text: text[:50], lambda text: "[]", lambda text: text.replace('"test_acc": 0.', '"test_acc": 1.')]
)
def test_a_damaged_entry_is_recomputed_with_a_warning(run, capsys, damage):
    first = run(*SMALL, "depth=[1,2]")
    entries()[0].write_text(damage(entries()[0].read_text()))
    assert run(*SMALL, "depth=[1,2]").equals(first)
    assert capsys.readouterr().err.count("is damaged") == 1
    assert all(FolderStore(Path("outputs/store")).get(path.stem) for path in entries())


@pytest.mark.parametrize("key", ["store", "hydra.run.dir"])
def test_an_unwritable_folder_is_a_clear_error(run, key):
    Path("file").touch()
    with pytest.raises(PairNormError, match=r"Cannot write .*file/below"):
        run(*SMALL, f"{key}=file/below")
    assert not entries()


# tests/fixtures/v1 was written by the first release. Never regenerate it: a new format gets a folder of its own.
V1 = ROOT / "tests" / "fixtures" / "v1"


def test_a_store_of_format_1_opens_whole():
    paths = entries(V1 / "store")
    assert len(paths) == 8
    for path in paths:
        columns = FolderStore(V1 / "store").get(path.stem).result.columns()
        assert json.loads(json.dumps(columns)) == json.loads(path.read_text())["result"]


def test_a_store_of_format_1_still_answers_its_command(computed):
    shutil.copytree(V1, ".", dirs_exist_ok=True)
    command = json.loads(Path("run/run.json").read_text())["command"]
    _, *arguments = shlex.split(command)
    assert computed(*arguments) == 0


def without_later_columns(name):
    """Returns a CSV file of out/ without the columns that the fixtures are too old to have."""
    table = pd.read_csv(Path("out", name), dtype=str, keep_default_na=False)
    assert set(table.pop("effective_rank")) == {""}
    return table.drop(columns="candidates", errors="ignore").to_csv(index=False)


def test_a_run_folder_of_format_1_opens_whole():
    write_report([V1 / "run"], Path("out"))
    for name in ("results.csv", "summary.csv"):
        assert without_later_columns(name) == (V1 / "run" / name).read_text()


def test_a_run_folder_from_the_future_is_refused():
    os.mkdir("run")
    Path("run/run.json").write_text('{"format": 4, "jobs": []}')
    with pytest.raises(PairNormError, match="format 4"):
        write_report([Path("run")], Path("run"))


def test_a_run_folder_of_format_2_opens_whole():
    write_report([V1.with_name("v2") / "run"], Path("out"))
    for name in ("results.csv", "summary.csv"):
        assert without_later_columns(name) == (V1.with_name("v2") / "run" / name).read_text()


def test_a_run_folder_of_format_3_opens_whole():
    run = V1.with_name("v3") / "run"
    write_report([run], Path("out"))
    for name in ("results.csv", "summary.csv", "choices.csv"):
        then = pd.read_csv(run / name)
        pd.testing.assert_frame_equal(pd.read_csv(Path("out", name))[list(then)], then)


def test_the_recorded_code_is_this_code():
    """After an edit to numeric code, run scripts/record-numerics."""
    assert numerics.edited_files() == []


def pretend_edited(monkeypatch, file, digest="edited"):
    """Makes a file of the numeric code look as if it had been edited since it was recorded."""
    monkeypatch.setitem(numerics.digests(), file, digest)
    edited = numerics.edited_files.__wrapped__()
    monkeypatch.setattr(numerics, "edited_files", lambda: edited)


@pytest.mark.slow
@pytest.mark.parametrize("file", ["nn/norms.py", "kernels/sparse.py", "nn/a_new_file.py"])
def test_an_edit_to_any_numeric_file_gives_the_trials_new_keys(computed, monkeypatch, file):
    sweep = [*SMALL, "depth=1", "norm=none,pairnorm"]
    assert computed(*sweep) == 2
    for digest in ("first edit", "second edit"):
        with monkeypatch.context() as patch:
            pretend_edited(patch, file, digest)
            assert [computed(*sweep), computed(*sweep)] == [2, 0]
    assert computed(*sweep) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "file", "name"),
    [
        ("sgc", "norms", "PairNorm"),
        ("gcn", "norms", "PairNorm"),
        ("gcnii", "norms", "PairNorm"),
        ("gcn", "layers", "GraphConv"),
        ("sgc", "sgc", "SGC"),
    ],
)
def test_no_fast_path_stands_in_for_edited_code(run, monkeypatch, model, file, name):
    edited = getattr(importlib.import_module(f"pairnorm_exp.nn.{file}"), name)
    command = [*SMALL, f"model={model}", "norm=pairnorm", "depth=2", "store=null", "select_by=val_loss"]
    before = run(*command).val_loss[0]
    forward = edited.forward
    monkeypatch.setattr(edited, "forward", lambda *arguments: 50 * forward(*arguments))
    pretend_edited(monkeypatch, f"nn/{file}.py", digest=name)
    assert run(*command).val_loss[0] != pytest.approx(before, rel=1e-2)


def test_comments_docstrings_and_layout_are_no_edit_and_all_else_is():
    source = b"def f(x, e=1e-6):\n  return g(x, 'row', 0) + e"
    reworded = b'def f(x, e=0.000001):\n  "Doc."\n  return (g(x, "row", 0) + e)  # why'
    assert numerics.digest(reworded) == numerics.digest(source)
    edits = [(b"1e-6", b"1e-5"), (b"+", b"-"), (b"row", b"sym"), (b"0)", b"None)"), (b"0) + e", b"0 + e)")]
    for old, new in edits:
        assert numerics.digest(source.replace(old, new)) != numerics.digest(source)


@pytest.mark.slow
def test_a_raised_version_retires_that_method_alone(computed, monkeypatch):
    sweep = [*SMALL, "depth=1", "model=sgc,label_propagation"]
    computed(*sweep)
    monkeypatch.setitem(numerics.VERSIONS, "pairnorm_exp.nn.SGC", 2)
    assert computed(*sweep) == 1


def test_a_plug_ins_key_does_not_depend_on_what_has_been_imported(monkeypatch):
    monkeypatch.syspath_prepend(".")
    Path("renamed.py").write_text("from torch.nn import LayerNorm\ndef later(): import torch.utils.collect_env\n")
    hashes = set()
    for _ in range(2):
        sources._files.cache_clear()
        sources._hash_of.cache_clear()
        hashes.add(sources.source_hash(Component("renamed.LayerNorm")))
        importlib.import_module("torch.utils.collect_env")
    assert len(hashes) == 1
