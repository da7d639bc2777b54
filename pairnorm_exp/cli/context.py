"""Tells the search-path plug-in under hydra_plugins/ the running command's --config-dir.

Hydra makes that plug-in itself, with no arguments, so there is no other way to reach it. Every Hydra app on the machine
imports this file, so it imports nothing heavy.
"""

from contextvars import ContextVar

CONFIG_DIR: ContextVar[str | None] = ContextVar("CONFIG_DIR", default=None)
