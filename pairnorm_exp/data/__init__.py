"""Loads datasets, splits them, hides and fills their features, and builds the graph that a model sees."""

from .graph import Graph

__all__ = ["Graph"]
