"""Where a run sends what it has to say."""

from dataclasses import dataclass
from typing import TextIO

from tqdm import tqdm

from ..errors import Note, as_line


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

    def tell(self, note: Note) -> None:
        """Tells a note or a warning that the runner has given."""
        self.warn(as_line(note))
