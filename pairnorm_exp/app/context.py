"""What the plug-ins under hydra_plugins/ need to know of the command that is running.

Every Hydra app on the machine imports this file, so it imports nothing.
"""

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .invocation import Invocation

CONFIG_DIR: ContextVar[str | None] = ContextVar("CONFIG_DIR", default=None)
INVOCATION: ContextVar["Invocation"] = ContextVar("INVOCATION")
