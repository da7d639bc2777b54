"""Turns trials into results: the store, the running of trials, selection and statistics."""
