"""Runs every example that `documented.py` finds, with few epochs. A sweep that is still too long is only planned."""

import contextlib
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import stand_ins
from documented import Example, all_examples, examples_in
from sklearn.base import BaseEstimator

import pairnorm_exp
from pairnorm_exp.cli import api, predict_command, report_command, runs_command
from pairnorm_exp.cli.invocation import Invocation
from pairnorm_exp.cli.space import Space
from pairnorm_exp.plan.copies import importing_from

EXAMPLES = all_examples()
del EXAMPLES["docs/contributing.md"]  # its listings edit the package, so test_manual.py runs them on a copy
COMMANDS = {"pairnorm-predict": predict_command, "pairnorm-report": report_command, "pairnorm-runs": runs_command}
MOST_JOBS = 8
MOST_WORK = 1_000_000  # nodes times layers, summed over a sweep's trials
LAYERS_OF_SETTING_UP = 8  # what a trial costs beside its own layers
SET_UP = re.compile(r"^(scripts/|\.ci/|source |pip |git |python |eval ).*", re.MULTILINE)
# The shell does the quoting, the loops and the copying. It prints our commands, which then run in this process.
SHELL = r"""PATH=
cp() { command -p cp "$@"; }
mkdir() { command -p mkdir "$@"; }
show() { printf '%s\0' "$PWD" "$@"; echo; }
pairnorm() { show pairnorm "$@"; }
pairnorm-predict() { show pairnorm-predict "$@"; }
pairnorm-report() { show pairnorm-report "$@"; }
pairnorm-runs() { show pairnorm-runs "$@"; }
"""


class OnlyPlanned(BaseException):
    """Ends a command at the point where a dry run ends."""


@pytest.fixture(scope="module")
def users_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand_ins")
    with contextlib.chdir(folder):
        stand_ins.write_files()
    return folder


@pytest.fixture
def _cut_short(monkeypatch, real_data):
    """Shortens every sweep, also those of `run` and the estimators, and keeps it off the network."""
    execute = api.execute
    announce = Invocation.announce
    grid = Space.grid

    def execute_briefly(arguments, *others):
        command = " ".join(arguments)
        brief = ["train.epochs=3", "threads=1", "report.figures=false", f"data_root={real_data}"]
        if "hydra/sweeper=optuna" in command:
            brief.append("hydra.sweeper.n_trials=2")
        if "slurm" in command:
            brief += ["dry_run=true", "store=null"]
        if "torch_geometric.datasets" in command:  # even a dry run would download it
            brief.append("--cfg=job")
        outcome = execute([*arguments, *brief], *others)
        assert outcome is None or not outcome.problems
        return outcome

    def thinned_grid(space):
        """Hydra takes minutes to compose a large preset. So a job is kept if it differs from the first in one key.

        Every value is still there, and a baseline has rows to be compared with.
        """
        jobs = grid(space)
        if len(jobs) <= MOST_JOBS:
            return jobs
        return [job for job in jobs if len(set(job) - set(jobs[0])) <= 1]

    def stop_if_long(invocation, trials):
        announce(invocation, trials)
        work = sum(one.data.nodes * (one.trial.method.depth + LAYERS_OF_SETTING_UP) for one in trials)
        may_be_read_later = "hydra.run.dir" in invocation.typed and "--config-dir" not in invocation.typed
        if work > MOST_WORK and not may_be_read_later:
            raise OnlyPlanned

    monkeypatch.setattr(api, "execute", execute_briefly)
    monkeypatch.setattr(Space, "grid", thinned_grid)
    monkeypatch.setattr(Invocation, "announce", stop_if_long)
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("An example has tried to use the network."))


def run_in_a_shell(script, monkeypatch):
    shown = subprocess.check_output(["bash", "-e", "-c", SHELL + SET_UP.sub("", script)], text=True)
    for line in shown.splitlines():
        folder, program, *arguments, _ = line.split("\0")
        plug_ins = [path.name for path in Path(folder).glob("*.py")]  # several folders have a mine.py
        with contextlib.chdir(folder), importing_from(Path(folder), plug_ins), contextlib.suppress(OnlyPlanned):
            if program == "pairnorm":
                pairnorm_exp.run(arguments)
            else:
                monkeypatch.setattr(sys, "argv", [program, *arguments])
                assert COMMANDS[program]._command() == 0


def evaluate(expression):
    """Evaluates an expression with fresh variables. An estimator is also fitted, and predicts."""
    names = stand_ins.variables()
    value = eval(expression, names)
    if isinstance(value, BaseEstimator):
        y = names["y"] if isinstance(value, pairnorm_exp.NodeClassifier) else names["X"].pop("spend")
        assert len(value.fit(names["X"], y).predict(names["X_new"])) == 1


@pytest.mark.slow
@pytest.mark.usefixtures("_cut_short")
@pytest.mark.parametrize("file", EXAMPLES)
def test_the_examples_of_a_file_run_in_their_order(file, users_folder, monkeypatch):
    shutil.copytree(users_folder, ".", dirs_exist_ok=True)
    names = stand_ins.variables()
    for kind, code in EXAMPLES[file]:
        print(code)  # so that a failure shows which one it was
        if kind == "sh":
            run_in_a_shell(code, monkeypatch)
        elif kind == "python":
            exec(code, names)
        else:
            evaluate(code)


def test_listings_comments_and_examples_inside_a_sentence_are_found_and_mere_mentions_are_not():
    text = """# pairnorm experiment=demo
Write `pairnorm seed=1`, `["seed=2"]`, `overrides=["seed=3"]` or `load_run(DIR).model`.
pairnorm trains, as `run()`, `run(data=)`, `pairnorm-predict --explain` and `pairnorm --rerun DIR` do.
```python
run(["seed=4"])
```
```text
pairnorm-report DIR --out OUT
```"""
    assert examples_in(text) == [
        Example("sh", "pairnorm experiment=demo"),
        Example("sh", "pairnorm seed=1"),
        Example("expression", 'run(["seed=2"])'),
        Example("expression", 'NodeClassifier(edges, overrides=["seed=3"])'),
        Example("expression", "load_run(DIR).model"),
        Example("python", 'run(["seed=4"])\n'),
    ]


def test_every_kind_of_file_is_searched():
    kinds = ["README.md", "docs/results.md", "conf/dataset/npz.yaml", "pairnorm_exp/cli/help.txt"]
    assert EXAMPLES.keys() >= {*kinds, "pairnorm_exp/cli/api.py"}
