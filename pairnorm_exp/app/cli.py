"""The `pairnorm` command."""

import os
import signal
import sys
from typing import Any, NoReturn

from ..errors import PairNormError


def main() -> NoReturn:
    received = [signal.SIGINT]

    def interrupt(number: Any, _: Any) -> None:
        received[0] = number
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        sys.exit(_show(_dispatch(sys.argv[1:])))
    except KeyboardInterrupt as stop:
        if not _show(getattr(stop, "outcome", None)):
            print("Interrupted. To resume, run the same command.", file=sys.stderr)
        sys.exit(128 + received[0])
    except PairNormError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:  # the reader left, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _dispatch(arguments: list[str]) -> Any:
    from . import driver as app
    from .composition import CONF, Composer

    args = app.parse_arguments(arguments)
    if args.help:
        print(Composer(args.config_dir).help())
        return None
    if not (args.hydra_help or args.cfg or args.info or args.shell_completion):
        return app.execute(arguments)

    import hydra
    from hydra._internal.utils import _run_hydra, get_args_parser

    hydra.version.setbase("1.3")
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors are raised, and explained here
    args.multirun = False
    with Composer().explaining():
        _run_hydra(args, get_args_parser(), _dispatch, str(CONF), "config")
    return None


def _show(outcome: Any) -> int:
    if outcome is None:
        return 0
    if outcome.report is not None:
        print(f"\n{outcome.report.text}\n", flush=True)
        print(f"Results and report.html are in {outcome.report.folder}", file=sys.stderr)
    for problem in dict.fromkeys(outcome.problems):
        print(problem, file=sys.stderr)
    return 1 if outcome.problems else 0
