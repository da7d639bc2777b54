"""These limits refuse an input that is too large, before it fills the memory."""

from ..errors import DataError

MEBIBYTE = 2**20

MAX_CELLS = 50_000_000
MAX_CHARACTERS = 2**30  # after decompression


def check_table_size(file: str, cells: int, characters: int = 0) -> None:
    """Refuses a table with too many cells or too much text."""
    if cells > MAX_CELLS or characters > MAX_CHARACTERS:
        raise DataError(
            f"{file} is over the limit of {MAX_CELLS:,} cells or {MAX_CHARACTERS // MEBIBYTE:,} MiB of text. "
            "Use dataset=npz, or pass a Data object to run()."
        )
