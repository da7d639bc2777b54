"""The `pairnorm` command."""

import sys
from typing import NoReturn

from .process import INTERRUPTED, exit_with


def main() -> NoReturn:
    exit_with(_command)


def _command() -> int:
    from .main import execute

    outcome = execute(sys.argv[1:])
    if outcome is None:
        return 0
    if outcome.report is not None:
        print(f"\n{outcome.report.text}\n", flush=True)
        print(f"Results and report.html are in {outcome.report.folder}", file=sys.stderr)
    for problem in dict.fromkeys(outcome.problems):
        print(problem, file=sys.stderr)
    return INTERRUPTED if outcome.interrupted else 1 if outcome.problems else 0
