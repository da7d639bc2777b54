"""Turns a fitted model into calibrated predictions, and assesses them."""
