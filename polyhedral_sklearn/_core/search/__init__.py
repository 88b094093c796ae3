"""The default solver.

1. Solve one face exactly. If it makes no error, stop (`plane`).
2. Propose polyhedra with more faces, by gradient descent on a sample (`propose`).
3. Select among them, and between the inside classes, on held-out rows (`select`).
4. If the winner has errors, find a consistent model that held-out rows do not speak
   against, or prove that there is none (`certify`).
"""

from .driver import solve

__all__ = ["solve"]
