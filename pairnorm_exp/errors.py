"""Errors that a user can mend, which the commands print without a traceback, and warnings."""


class PairNormError(Exception):
    """Is raised for bad input, or for a sweep that could not finish. Its message names the cause and the fix."""


class ConfigError(PairNormError, ValueError):
    """A key or value that is not allowed."""


class UnknownKey(ConfigError):
    """A key that the config does not have."""

    def __init__(self, key: str, advice: str = "pairnorm --help lists the common ones, and --cfg job all.") -> None:
        super().__init__(f"{key} is not a key. {advice}")
        self.key = key


class TooLarge(ConfigError):
    """A job that would not fit `memory_gb`."""


class Unsuited(ConfigError):
    """A method that cannot do the task, such as a regression."""

    def __init__(self, cause: str, fix: str = "Choose another.") -> None:
        super().__init__(f"{cause}. {fix}")
        self.cause = cause


class UntrustedCode(PairNormError):
    """A saved model or a run folder that would run code which the user has not said they trust."""


class DataError(PairNormError, ValueError):
    """A dataset or run folder that is absent, damaged or ambiguous."""


class BusyGPU(PairNormError):
    """A GPU that has no room for a trial now. It ends the job, since a result must not depend on others' work."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"The GPU is busy or full: {cause}. Run the same command later, or add device=cpu.")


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


class PairNormWarning(UserWarning):
    """Tells of something that may make a result wrong or weaker. The estimators give it as a Python warning."""


class DataWarning(PairNormWarning):
    """Tables or a graph that may not have been read, or split, as they were meant."""


class RowsReplaced(DataWarning):
    """Rows that have the ids of remembered rows, and other values."""


class MemberLeftOut(PairNormWarning):
    """A member that an ensemble has to do without, for lack of memory."""


class MemberFailed(PairNormWarning):
    """A member of an estimator of which a trial has failed."""


Note = str | PairNormWarning  # something to tell the user. Plain text only informs


def as_line(note: Note) -> str:
    """Returns a note as a command prints it."""
    return note if isinstance(note, str) else f"Warning: {note}"


def one_line(error: BaseException) -> str:
    """Returns an exception's type and the first line of its text."""
    return f"{type(error).__name__}: {error}".splitlines()[0]


def described(value: object) -> str:
    """Says in a few words what a plug-in has returned, such as "a Tensor of the shape (3, 2)"."""
    if value is None:
        return "None"
    name = type(value).__name__
    article = "an" if name[0] in "AEIOUaeiou" else "a"
    shape = getattr(value, "shape", None)
    return f"{article} {name} of the shape {tuple(shape)}" if shape else f"{article} {name}"
