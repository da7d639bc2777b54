import pandas as pd

from pairnorm_exp.select.cells import select


def chosen(rows, select_by="val_acc"):
    trials = pd.DataFrame(rows, columns=["depth", "scale", "seed", select_by, "status"]).assign(
        fold=0, select_by=select_by, **{"dataset.split_seed": 0}
    )
    [cell] = select(trials, ["depth", "scale"], ["depth", "scale"])
    return cell.chosen[["depth", "scale"]].drop_duplicates().to_numpy().tolist()


def test_ties_go_to_the_shallower_then_the_smaller_whatever_the_rounding():
    scores = {(4, 1): (0.1, 0.2), (2, 10): (0.3, 0.0), (2, 5): (0.15, 0.15)}
    assert chosen([(*key, seed, v, "ok") for key, pair in scores.items() for seed, v in enumerate(pair)]) == [[2, 5]]


def test_only_candidates_with_every_seed_compete():
    rows = [
        (1, 1, 0, 0.9, "ok"),
        (1, 1, 1, None, "failed"),
        (2, 1, 0, 0.5, "ok"),
        (2, 1, 1, 0.5, "ok"),
        (3, 1, 0, 1, "ok"),
    ]
    assert chosen(rows) == [[2, 1]] and chosen(rows[:2]) == []


def test_a_loss_is_minimized():
    assert chosen([(1, 1, 0, 0.9, "ok"), (2, 1, 0, 0.5, "ok")], "val_loss") == [[2, 1]]
