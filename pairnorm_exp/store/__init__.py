"""Trials, run folders and saved models on disk."""
