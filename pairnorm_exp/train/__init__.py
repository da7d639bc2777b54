"""Fits methods. `fitted.py` has the interface, `loop.py` the training of a network, and `fast/` the fast paths."""
