"""Calibrates a model's predictions, assesses them, and finds their reasons."""
