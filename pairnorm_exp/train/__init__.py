"""Fits methods. `group.py` is the way in, `loop.py` trains a network, and `fast/` has the fast paths."""
