"""One face, to a duality gap.

    minimise  π = |w|² + Σ cost · max(0, slack)²,    slack = 1 − sign · (⟨w, φ(x)⟩ + b)

with cost = 2 · weight / γ² and a free intercept b. If the rows are γ-separable then
π ≤ 1/γ², whereas one error of weight 1 costs 2/γ², so the optimum makes no error.

`working_set` has the loop that finds the rows that matter, from a `start` and by the
rules of `selection`, which also picks the cheapest way to solve for those rows.
"""

from .working_set import best_face, single_face

__all__ = ["best_face", "single_face"]
