"""Where a run sends what it has to say."""

from dataclasses import dataclass
from typing import TextIO

from tqdm import tqdm


@dataclass(frozen=True)
class Messages:
    """Two streams. For a command, they are the standard output and the standard error."""

    out: TextIO
    err: TextIO

    def say(self, text: str) -> None:
        """Tells what the run is about to do."""
        print(text, file=self.out, flush=True)

    def warn(self, text: str) -> None:
        """Tells a warning or the progress, above the progress bar if there is one."""
        tqdm.write(text, file=self.err)
