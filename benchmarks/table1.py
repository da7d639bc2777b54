"""Times the whole command for a seed of Table 1, beside the tuned and the plain script on the same threads."""

from argparse import Namespace

import pandas as pd

from pairnorm_exp.train.machine import torch_threads

from .isolation import run_isolated, run_quietly
from .speed import SGC_RATE, problem_of, sgc_script_seconds, timed


def _script_seconds(overrides: list[str], heads: int, seed: int, threads: int) -> tuple[float, float]:
    """Returns the seconds that the tuned and the plain script need for one missing rate."""
    with torch_threads(threads):
        return sgc_script_seconds(problem_of([*overrides, f"missing_rate={SGC_RATE}"]), heads, seed)


def main(args: Namespace) -> None:
    """Prints a row for each dataset and seed, and writes the trials to `--out`."""
    if args.out and args.out.exists():
        raise SystemExit(f"{args.out} exists, and its trials would be lost. Choose another --out.")
    print(
        "Our time is that of the whole run, with its reading and its report. The scripts' times are scaled from a\n"
        "sample of the epochs at one missing rate, and leave out reading and propagation.\n\n"
        "| work | ours, min | tuned, min | plain, min | over tuned | over plain |\n|---|--:|--:|--:|--:|--:|",
        flush=True,
    )
    all_trials = []
    for dataset in args.datasets or ["coauthor_cs"]:
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            overrides = [f"dataset={dataset}", f"seed={seed}", f"device={args.device}", *args.data]
            command = ["experiment=table1", *overrides, f"threads={args.threads}"]
            (ours, trials), _ = run_isolated(timed, run_quietly, command)
            all_trials.append(trials)
            if args.out:
                pd.concat(all_trials).to_csv(args.out, index=False)

            rates = trials.missing_rate.nunique()
            seconds_per_rate, _ = run_isolated(_script_seconds, overrides, len(trials) // rates, seed, args.threads)
            tuned, plain = (seconds * rates for seconds in seconds_per_rate)
            row = f"| {dataset}, seed {seed}, {len(trials)} trials "
            row += f"| {ours / 60:.1f} | {tuned / 60:.1f} | {plain / 60:.1f} "
            print(row + f"| {tuned / ours:.1f}× | {plain / ours:.1f}× |", flush=True)
