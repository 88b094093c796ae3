"""The default solver: choose a model on held-out rows, and then certify it."""

from .loop import solve

__all__ = ["solve"]
