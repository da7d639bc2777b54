"""The commands and the Python entry points. Only this folder knows Hydra."""
