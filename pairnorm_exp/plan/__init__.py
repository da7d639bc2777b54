"""The typed config, jobs and trials, and what a `_target_` names. Nothing here imports torch."""

GROUPS = ("dataset", "model", "norm", "impute", "missing_pattern")
# Settings that the first release lacked, each with the value that does what it did. At that value a setting is in no
# trial's key, and a run folder that lacks it has that value.
ADDED = {
    "model.initial_residual": 0.0,
    "model.linear_residual": False,
    "model.input_dropout": None,
    "model.conv._target_": None,
    "model.norm_on": "features",
    "train.label_smoothing": 0.0,
    "dataset.largest_component": False,
}
MAX_JOBS, MAX_TRIALS = 5_000, 1_000_000


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")
