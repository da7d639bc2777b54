"""Reads a user's tables, picks a model for them, and keeps it for new rows. The runner knows nothing of it."""
