"""Says which release is installed."""

from importlib.metadata import version


def release() -> str:
    """Returns what --version prints."""
    return f"pairnorm-exp {version('pairnorm-exp')}"
