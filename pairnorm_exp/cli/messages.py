"""Where a run sends what it has to say."""

from dataclasses import dataclass, field
from typing import TextIO

from tqdm import tqdm

from ..errors import Note, as_line


@dataclass(frozen=True)
class Messages:
    """Two streams. For a command, they are the standard output and the standard error."""

    out: TextIO
    err: TextIO
    told: set[str] = field(default_factory=set)  # the lines of `say` and `tell` so far

    def say(self, text: str) -> None:
        """Tells what the run is about to do."""
        self.told.update(map(str.strip, text.splitlines()))
        print(text, file=self.out, flush=True)

    def warn(self, text: str) -> None:
        """Tells a warning or the progress, above the progress bar if there is one."""
        tqdm.write(text, file=self.err)

    def tell(self, note: Note) -> None:
        """Tells a note or a warning that the runner has given, unless it has been told before."""
        line = as_line(note)
        if line not in self.told:
            self.told.add(line)
            self.warn(line)
