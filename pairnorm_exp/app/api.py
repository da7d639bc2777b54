"""The Python entry points."""

import io
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, Any

from ..errors import ConfigError, PairNormError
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

    A failed trial is a row with `status == "failed"`. Bad input, or a sweep that could not finish,
    raises `PairNormError`. `attrs["folder"]` of the result is the run folder.
    """
    import pandas as pd

    if isinstance(overrides, str):
        raise ConfigError(f"run() takes a list of overrides, such as run({overrides.split()}).")
    log = io.StringIO()
    with ExitStack() as stack:
        for redirect in (redirect_stdout, redirect_stderr) if quiet else ():
            stack.enter_context(redirect(log))
        outcome = execute(
            list(from_mapping(overrides) if isinstance(overrides, Mapping) else map(str, overrides)), data
        )
        for warning in outcome.report.warnings if outcome and outcome.report else ():
            print(warning, file=sys.stderr)
    if outcome and outcome.interrupted:
        raise KeyboardInterrupt(*outcome.problems)
    if outcome and outcome.incomplete:
        raise PairNormError("\n".join(dict.fromkeys(outcome.problems)))
    trials = outcome.report.trials if outcome and outcome.report else pd.DataFrame()
    trials.attrs |= {"folder": str(outcome.report.folder)} if outcome and outcome.report else {}
    trials.attrs |= {"log": log.getvalue()} if quiet else {}
    return trials


def compose_jobs(overrides: Sequence[str], data_given: bool = False) -> list["Job"]:
    """The jobs of a command, for the tests and benchmarks."""
    command = parse_command(overrides)
    with own_hydra(command) as loader:
        composer = Composer(loader, command, "pyg" if data_given else None)
        return [composer.job(lines) for lines in composer.space.grid()]
