"""Errors that a user can mend. The commands print them without a traceback."""


class PairNormError(Exception):
    """Says what was given, what is allowed and what to do."""


class ConfigError(PairNormError, ValueError):
    """A key or value that is not allowed."""


class TooLarge(ConfigError):
    """A job that would not fit `memory_gb`."""


class DataError(PairNormError, ValueError):
    """A dataset or run folder that is absent, damaged or ambiguous."""


class StorageError(PairNormError):
    """A folder that cannot be written."""


class Overflow(ArithmeticError):
    """Fails a trial whose values are too large for float32.

    A square that overflows gives no NaN. It silently switches a norm or Adam off, and the model then guesses.
    """

    def __init__(self) -> None:
        super().__init__(
            "values overflow float32; use dataset.feature_norm=standardize or a lower norm.scale, "
            "and in a deep model a norm or less dropout"
        )
