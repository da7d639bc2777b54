"""The typed config, jobs and trials, and what a `_target_` names. Nothing here imports torch."""

GROUPS = ("dataset", "model", "norm", "impute", "missing_pattern")
MAX_JOBS, MAX_TRIALS = 5_000, 1_000_000
