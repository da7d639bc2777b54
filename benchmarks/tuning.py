"""Times the planning of a large tuned sweep, and the training of a small one beside the tuned script."""

import statistics
from argparse import Namespace

from pairnorm_exp.cli.api import compose_jobs
from pairnorm_exp.data.prepare import prepare
from pairnorm_exp.study.datasets import Datasets
from pairnorm_exp.study.planning import PlannedTrial, plan_trials
from pairnorm_exp.study.running import look_up, run_trials
from pairnorm_exp.study.store.trials import Store
from pairnorm_exp.train.machine import torch_threads

from . import tuned
from .speed import timed

EPOCHS = 100
SPLITS = 3
_CORA = ["dataset=cora", "dataset.split=planetoid"]
_LARGE_SWEEP = ["method=gcn,gcn_pairnorm,gcnii,appnp", "dataset.split_seed=[0,1,2,3,4]", "tune=500"]


def _plan(overrides: list[str], datasets: Datasets) -> list[PlannedTrial]:
    """Does all that comes before the first trial: it composes, draws, checks, hashes, and asks the store."""
    _, missing = look_up(plan_trials(compose_jobs(overrides), datasets), Store())
    return missing


def _train_with_the_script(trials: list[PlannedTrial], datasets: Datasets) -> list[float]:
    """Returns the test accuracies of these candidates of one split."""
    problem = prepare(datasets.get(trials[0].config), trials[0].trial.inputs)
    accuracies = []
    for planned in trials:
        method = planned.trial.method
        options, train = method.model.options, method.train
        settings = tuned.Settings(options["hidden"], options["dropout"], train.lr, train.weight_decay, method.scale)
        accuracies.append(tuned.deep(problem, "gcn", method.depth, train.epochs, planned.trial.repeat.seed, settings))
    return accuracies


def main(args: Namespace) -> None:
    """Prints the time of planning, and then a row for each split."""
    common = [*_CORA, *args.data, f"threads={args.threads}", f"device={args.device}"]
    seconds, trials = timed(_plan, [*common, *_LARGE_SWEEP], Datasets())
    print(f"Planning {len(trials):,} trials took {seconds:.1f} s.\n")

    epochs = args.epochs or EPOCHS
    sweep = [*common, "method=gcn_pairnorm", "tune=20", "train.patience=null"]
    datasets = Datasets()
    print(f"20 candidates of {epochs} epochs each. The accuracies are their means.\n")
    print("| split | ours, s | tuned, s | speed-up | our accuracy | tuned |\n|--:|--:|--:|--:|--:|--:|", flush=True)
    with torch_threads(args.threads):
        warm_up = _plan([*sweep, "train.epochs=2"], datasets)
        run_trials(warm_up, datasets)
        _train_with_the_script(warm_up, datasets)
        for split in range(SPLITS):
            trials = _plan([*sweep, f"train.epochs={epochs}", f"dataset.split_seed={split}"], datasets)
            our_seconds, records = timed(run_trials, trials, datasets)
            their_seconds, theirs = timed(_train_with_the_script, trials, datasets)
            ours = [record.result.scores["test_acc"] for record in records.values()]
            row = f"| {split} | {our_seconds:.1f} | {their_seconds:.1f} | {their_seconds / our_seconds:.1f}× "
            print(f"{row}| {statistics.mean(ours):.3f} | {statistics.mean(theirs):.3f} |", flush=True)
