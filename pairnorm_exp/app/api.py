"""The Python entry points."""

import io
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any

from ..errors import ConfigError, PairNormError
from ..runner.messages import Messages
from ..runner.outcome import Outcome
from .arguments import from_mapping, parse_command
from .composition import Composer
from .isolation import own_hydra
from .main import execute

if TYPE_CHECKING:
    import pandas as pd

    from ..plan.job import Job


def run(overrides: Sequence[str] | Mapping[str, Any] = (), *, data: Any = None, quiet: bool = False) -> "pd.DataFrame":
    """Does what the `pairnorm` command does, and returns the rows of results.csv.

    Args:
        overrides: the command's arguments, such as `["dataset=cora", "missing_rate=0,1"]`, or the same as a dict,
            `{"dataset": "cora", "missing_rate": [0, 1]}`.
        data: a torch_geometric `Data` or a networkx graph to use as the dataset.
        quiet: print nothing. What would have been printed is in `attrs["log"]` of the result.

    A failed trial is a row with `status == "failed"`. Bad input, or a sweep that could not finish, raises
    `PairNormError`. `attrs["folder"]` of the result is the run folder.
    """
    if isinstance(overrides, str):
        raise ConfigError(f"run() takes a list of overrides, such as run({overrides.split()}).")
    arguments = list(from_mapping(overrides) if isinstance(overrides, Mapping) else map(str, overrides))
    log = io.StringIO()
    with ExitStack() as stack:
        if quiet:
            stack.enter_context(redirect_stdout(log))
            stack.enter_context(redirect_stderr(log))
        messages = Messages(sys.stdout, sys.stderr)
        outcome = execute(arguments, messages, data) or Outcome()
        for warning in outcome.report.warnings if outcome.report else []:
            messages.warn(warning)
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
    with own_hydra(command, Messages(sys.stdout, sys.stderr)) as loader:
        composer = Composer(loader, command, "pyg" if data_given else None)
        return [composer.job(lines) for lines in composer.space.grid()]
