"""The typed config, jobs and trials, and what a `_target_` names. Nothing here imports torch."""
