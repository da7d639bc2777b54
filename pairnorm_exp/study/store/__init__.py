"""Trials and run folders on disk."""
