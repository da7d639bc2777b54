"""Scores and measures of smoothness, as functions of tensors."""
