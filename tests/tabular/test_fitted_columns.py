"""Checks that whatever is fitted to the columns sees only the rows that training may see."""

import numpy as np
import pandas as pd
import pytest
from payments import FILES, KEYS, TEXT, TIME, payments, save, transfers

from pairnorm_exp import load_run
from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.study.datasets import Datasets

INDUCTIVE = "dataset.inductive=true"
EDGES = ["dataset.edges=edges.csv", "dataset.type_column=type"]


def table_with_split():
    """Returns payments whose last 60 rows are test rows, and the 60 before them validation rows."""
    parts = np.repeat(["train", "val", "test"], [180, 60, 60])
    return payments(classes=True).assign(split=parts, colour=np.resize(["red", "blue"], 300))


def with_news_in_test_rows(table):
    is_test = table.split == "test"
    return table.assign(
        colour=table.colour.mask(is_test, "amber"),
        note=table.note.mask(is_test, "tomorrow"),
        late=pd.Series("word", table.index).where(is_test),
    )


def dataset_of(*overrides):
    return Datasets().get(compose_jobs([*FILES, KEYS, TEXT, *overrides])[0].config)


def categories_of(layout):
    return {feature.name: feature.categories for feature in layout.features if feature.categories}


@pytest.mark.parametrize("setting", [INDUCTIVE, TIME, f"{TIME} dataset.split=time dataset.fractions=[0.3,0.5]"])
def test_categories_words_and_types_of_edge_come_from_the_rows_that_training_sees(setting):
    table = save(with_news_in_test_rows(table_with_split()))
    edges = transfers(table)
    edges.assign(type=edges.type.mask(edges.source >= "p0240", "new")).to_csv("edges.csv", index=False)
    dataset = dataset_of(*EDGES, *setting.split())
    assert categories_of(dataset.layout) == {"colour": ["blue", "red"]}
    assert "tomorrow" not in dataset.vocabularies[0].words
    assert {kind.value for kind in dataset.layout.edge_kinds} == {"refund", "copy"}


def test_a_transductive_run_learns_its_columns_from_all_rows():
    save(with_news_in_test_rows(table_with_split()))
    dataset = dataset_of()
    assert categories_of(dataset.layout) == {"colour": ["amber", "blue", "red"], "late": ["word"]}
    assert "tomorrow" in dataset.vocabularies[0].words


def test_the_columns_follow_the_fractions_of_a_split_by_time():
    table = payments(classes=True)
    save(table.assign(era=np.select([table.day < 40, table.day < 70], ["old", "middle"], "new")))
    for fractions, eras in (("[0.3,0.2]", ["old"]), ("[0.6,0.2]", ["middle", "old"])):
        assert categories_of(dataset_of(TIME, f"dataset.fractions={fractions}").layout) == {"era": eras}


def test_the_largest_component_keeps_its_own_rows_when_the_columns_are_fitted():
    table = with_news_in_test_rows(table_with_split())
    table.loc[:1, ["card", "shop"]] = None
    save(table)
    dataset = dataset_of(INDUCTIVE, "dataset.largest_component=true")
    assert dataset.ids == table.id[2:].tolist()
    assert np.allclose(dataset.x[:, 1], table["size"][2:], equal_nan=True)
    assert categories_of(dataset.layout) == {"colour": ["blue", "red"]}
    assert sum("largest component" in str(note) for note in dataset.notes) == 1


@pytest.mark.slow
@pytest.mark.parametrize("setting", [INDUCTIVE, TIME])
@pytest.mark.parametrize("method", ["method=relation_trees", "model=gcn depth=2"])
def test_the_test_rows_cells_change_nothing_that_is_learned(run, setting, method):
    table = table_with_split()
    found = []
    for rows in (table, with_news_in_test_rows(table)):
        save(rows)
        run(*FILES, KEYS, TEXT, setting, *method.split(), "save=true", "hydra.run.dir=run")
        found.append(load_run("run").predict(table[:240], alone=True, quiet=True).p_high)
    assert np.allclose(*found, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["method=relation_trees", "model=gcn depth=3", "model=sgc depth=2 refit=true"])
def test_an_inductive_runs_predictions_are_those_of_its_saved_model(run, method):
    table = save(with_news_in_test_rows(table_with_split()))
    run(*FILES, KEYS, TEXT, INDUCTIVE, *method.split(), "predict=true", "hydra.run.dir=run")
    written, scored = pd.read_csv("run/predictions.csv"), load_run("run").predict(table, quiet=True)
    assert np.allclose(written.p_high, scored.p_high, atol=1e-5)
    assert written.evidence.tolist() == scored.evidence.tolist()


@pytest.mark.slow
def test_refitting_learns_the_categories_of_all_labelled_rows(run):
    save(with_news_in_test_rows(table_with_split()))
    run(*FILES, KEYS, TIME, "model=gcn", "depth=2", "refit=true", "explain=true", "hydra.run.dir=run")
    assert '"amber"' in (load_run("run").folder / "model/model.json").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sgc", "gcn"])
def test_each_of_several_splits_has_columns_of_its_own(run, model):
    table = payments(classes=True)
    third = np.arange(300) % 3
    table["third"] = np.where(third == 0, np.resize(["a", "aa"], 300), np.where(third == 1, "b", "c"))
    for fold in range(2):
        table[f"train_mask_{fold}"], table[f"test_mask_{fold}"] = third != fold, third == fold
    save(table)
    dataset = dataset_of(INDUCTIVE)
    assert [categories_of(dataset.of_fold(fold).layout)["third"] for fold in range(2)] == [["b", "c"], ["a", "aa", "c"]]
    common = [*FILES, KEYS, INDUCTIVE, f"model={model}", "depth=2"]
    assert run(*common).status.tolist() == ["ok", "ok"]
    run(*common, "dataset.folds=[1]", "predict=true", "hydra.run.dir=run")
    scored = load_run("run").predict(table, quiet=True)
    assert np.allclose(pd.read_csv("run/predictions.csv").p_high, scored.p_high, atol=1e-5)


def test_a_class_that_only_test_rows_have_is_never_predicted(run):
    table = table_with_split()
    save(table.assign(label=table.label.astype(str).mask(table.split == "test", "novel")))
    trials = run(*FILES, KEYS, "dataset.ignore=[note]", INDUCTIVE, "model=gcn", "depth=2", "train.lr=0.1")
    assert trials.val_acc.item() > 0.4 and trials.test_acc.item() == 0
