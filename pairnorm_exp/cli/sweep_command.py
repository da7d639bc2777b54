"""The `pairnorm` command."""

import sys
from typing import NoReturn

from .process import INTERRUPTED, exit_with


def main() -> NoReturn:
    exit_with(_command)


def _command() -> int:
    from .main import execute
    from .messages import Messages

    messages = Messages(sys.stdout, sys.stderr)
    outcome = execute(sys.argv[1:], messages)
    if outcome is None:
        return 0
    if outcome.report is not None:
        messages.say(f"\n{outcome.report.text}\n")
        messages.warn(outcome.report.whereabouts)
    for line in outcome.closing_lines:
        messages.warn(line)
    for problem in dict.fromkeys(outcome.problems):
        messages.warn(problem)
    if outcome.interrupted:
        return INTERRUPTED
    return 1 if outcome.problems else 0
