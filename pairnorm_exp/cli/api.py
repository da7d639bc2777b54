"""The Python entry points."""

import io
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from ..errors import ConfigError, PairNormError
from .arguments import from_mapping, parse_command
from .composition import Composer
from .isolation import finding_plug_ins, own_hydra
from .main import execute
from .messages import Messages
from .outcome import Outcome
from .quiet import printing_to
from .turns import ONE_AT_A_TIME

if TYPE_CHECKING:
    import pandas as pd

    from ..plan.job import Job


def run(
    overrides: Sequence[str] | Mapping[str, Any] = (),
    *,
    data: Any = None,
    quiet: bool = False,
    trust_code: bool = False,
) -> "pd.DataFrame":
    """Does what the `pairnorm` command does, and returns the rows of results.csv.

    Args:
        overrides: the command's arguments, such as `["dataset=cora", "missing_rate=0,1"]`, or the same as a dict,
            `{"dataset": "cora", "missing_rate": [0, 1]}`. In a dict, a string is read as on the command line. A list
            makes a sweep, except for the keys that take a list and for those that start with `+`.
        data: a torch_geometric `Data` or a networkx graph to use as the dataset.
        quiet: whether to print nothing. The text, with its warnings, is then in `attrs["log"]` of the result.
        trust_code: whether `--rerun` may run any code that its folder names or holds, as with `--trust-code`.

    The result's `attrs["folder"]` is the run folder. The table's warnings are printed, but the table itself is not.
    After a dry run, the result is empty.

    A failed trial is a row with `status == "failed"`. Bad input, or a sweep that could not finish, raises
    `PairNormError`.

    Several threads may call `run` or a saved model's `predict`. The calls take turns, because Hydra and torch's random
    generator keep their state in the process.
    """
    if isinstance(overrides, str):
        raise ConfigError(f"run() takes a list of overrides, such as run({overrides.split()}).")
    arguments = list(from_mapping(overrides) if isinstance(overrides, Mapping) else map(str, overrides))
    if trust_code:
        arguments.append("--trust-code")
    log = io.StringIO()
    with ONE_AT_A_TIME, printing_to(log) if quiet else nullcontext():
        messages = Messages(log, log) if quiet else Messages(sys.stdout, sys.stderr)
        outcome = execute(arguments, messages, data) or Outcome()
        if outcome.report:
            for warning in outcome.report.warnings:
                messages.warn(warning)
        for line in outcome.closing_lines:
            messages.warn(line)
    trials = _trials_of(outcome)
    if quiet:
        trials.attrs["log"] = log.getvalue()
    return trials


def _trials_of(outcome: Outcome) -> "pd.DataFrame":
    """Returns the rows of results.csv, or raises if the sweep did not get to its end."""
    import pandas as pd

    if outcome.interrupted:
        raise KeyboardInterrupt(*outcome.problems)
    if outcome.incomplete:
        raise PairNormError("\n".join(dict.fromkeys(outcome.problems)))
    if outcome.report is None:
        return pd.DataFrame()
    trials = outcome.report.trials
    trials.attrs["folder"] = str(outcome.report.folder)
    return trials


def compose_jobs(overrides: Sequence[str], data_given: bool = False) -> list["Job"]:
    """Returns the jobs of a command, for the tests and the benchmarks."""
    command = parse_command(overrides)
    with ONE_AT_A_TIME, finding_plug_ins(), own_hydra(command, warnings.warn) as loader:
        composer = Composer(loader, command, "pyg" if data_given else None)
        jobs = [composer.job(lines) for lines in composer.space.grid()]
        return composer.with_candidates(jobs)
