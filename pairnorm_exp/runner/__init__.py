"""Runs jobs and sweeps. It knows nothing of Hydra."""
