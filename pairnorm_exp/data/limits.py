"""These limits refuse an input that is too large, before it fills the memory."""

from ..errors import DataError

MEBIBYTE = 2**20

MAX_CELLS = 100_000_000
MAX_CHARACTERS = 2**30  # after decompression
MAX_FEATURE_CELLS = 500_000_000  # of a dense matrix, at four bytes each
MAX_SPARSE_SIDE = 20_000_000


def check_table_size(file: str, cells: int, characters: int = 0) -> None:
    """Refuses a table with too many cells or too much text."""
    if cells > MAX_CELLS or characters > MAX_CHARACTERS:
        raise DataError(
            f"{file} is over the limit of {MAX_CELLS:,} cells or {MAX_CHARACTERS // MEBIBYTE:,} MiB of text. "
            "Use dataset=npz, or pass a Data object to run()."
        )


def check_matrix_size(nodes: int, features: int, source: str, sparse: bool = False) -> None:
    """Refuses a feature matrix that is too large, in the form in which it would be held."""
    if sparse and max(nodes, features) > MAX_SPARSE_SIDE:
        limit = f"{MAX_SPARSE_SIDE:,} of each"
    elif not sparse and nodes * features > MAX_FEATURE_CELLS:
        limit = f"{MAX_FEATURE_CELLS:,} cells"
    else:
        return
    raise DataError(
        f"{source} has {nodes:,} nodes × {features:,} features; the limit is {limit}. Use fewer features or a subgraph."
    )
