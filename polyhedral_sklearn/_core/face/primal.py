"""Newton's method on explicit coordinates, for more rows than columns."""

import numpy as np
from scipy import sparse

from .. import linalg
from ..arrays import Floats, Indices, Mask, Matrix, chunks, dense, squared_norms, take
from ..problem import Face
from .newton import Point, minimise
from .objective import FaceProblem, Solution


def solve_primal(rows: FaceProblem, slack: Floats) -> Solution:
    """Return the best face, starting from the rows that `slack` says are active."""
    regression = PrimalRegression(rows.gram.coordinates(rows.ids), rows.sign, rows.cost)
    point, gap = minimise(regression, slack > 0, rows.goal)
    expansion = rows.gram.expand(point.normal)
    if expansion is None:
        used, coef = regression.expand(point)
        expansion = rows.ids[used], coef
    face = Face(*expansion, float(point.intercept))
    return Solution(face, point.slack, point.objective(rows.cost), gap)


class PrimalRegression:
    """Solve (I + Zᵀ C Z) w = Zᵀ C sign, with Z centred on the active rows."""

    free_steps = 1  # here a line search costs little beside a new scatter

    def __init__(self, features: Matrix, sign: Floats, cost: Floats) -> None:
        self.features, self.sign, self.cost = features, sign, cost
        self._moments = Moments(features, cost)

    def solve(self, active: Mask, accuracy: float) -> tuple[Point, Floats, float]:
        cost, dtype = self.cost * active, self.features.dtype
        width = self.features.shape[1]
        if np.count_nonzero(active) <= (width + 1 if cost.max() > 1e6 else width / 2):
            return self._solve_few(np.flatnonzero(active))
        mean, scatter = self._moments.of(active)
        balance = cost @ self.sign / cost.sum()
        right = (cost * (self.sign - balance)).astype(dtype) @ self.features
        normal = linalg.solve(regularised(scatter), right)
        point = self._point(normal, balance - mean @ normal)
        return point, cost * point.slack, 0.0

    def _solve_few(self, rows: Indices) -> tuple[Point, Floats, float]:
        # With fewer rows than columns the dual is smaller. Under a high cost it is also
        # far better conditioned, as the scatter is singular.
        part, mass = take(self.features, rows).astype(float), np.zeros(len(self.sign))
        sign, cost = self.sign[rows], self.cost[rows]
        coef, intercept = solve_bordered(dense(part @ part.T), sign, cost)
        point = self._point(coef @ part, intercept)
        mass[rows] = sign * coef
        point.slack[rows] = mass[rows] / cost
        return point, mass, 0.0

    def _point(self, normal: Floats, intercept: float) -> Point:
        scores = self.features @ normal.astype(self.features.dtype) + intercept
        return Point(normal, normal, intercept, 1 - self.sign * scores)

    def expand(self, point: Point) -> tuple[Indices, Floats]:
        """Return rows, and coefficients that sum to zero, which rebuild the normal.

        These are the dual weights, unless a very high cost makes those cancel beyond
        float64. Then they are the shortest coefficients on the same rows.
        """
        coef = self.sign * self.cost * np.maximum(point.slack, 0)
        rows = np.flatnonzero(coef)
        defect = np.append(coef @ self.features - point.normal, coef.sum())
        if np.abs(defect).max() <= 1e-10 * np.abs(point.normal).max(initial=1e-3):
            return rows, coef[rows]
        if len(rows) <= len(point.normal):
            rows = np.arange(len(coef))
        return rows, _shortest_expansion(take(self.features, rows), point.normal)


class Moments:
    """The weighted mean and scatter of a changing subset of rows.

    When few rows enter or leave, only those are visited.
    """

    def __init__(self, features: Matrix, cost: Floats) -> None:
        self._features, self._cost = features, cost
        self._active = np.zeros(len(cost), dtype=bool)
        self._second = np.zeros((features.shape[1],) * 2)
        self._peak = 0.0

    def of(self, active: Mask) -> tuple[Floats, Floats]:
        """Return μ and Σ cost · (z − μ)(z − μ)ᵀ over the `active` rows."""
        cost = self._cost * active
        mass = cost.sum()
        changed = active != self._active
        # Subtracting most of a sum would leave mainly its rounding error.
        if 2 * changed.sum() > active.sum() or mass < self._peak / 16:
            self._second, self._peak = self._outer(active), 0.0
        else:
            self._second += self._outer(changed & active)
            self._second -= self._outer(changed & ~active)
        self._active, self._peak = active, max(mass, self._peak)
        share = (cost / mass).astype(self._features.dtype)
        mean = (share @ self._features).astype(float)
        return mean, self._second - mass * np.outer(mean, mean)

    def _outer(self, mask: Mask) -> Floats:
        rows = np.flatnonzero(mask)
        total = np.zeros_like(self._second)
        # In pieces, so that the active rows are never copied whole.
        for span in chunks(len(rows), 4096):
            part = take(self._features, rows[span])
            root = np.sqrt(self._cost[rows[span]]).astype(part.dtype)
            if sparse.issparse(part):
                part.data *= np.repeat(root, np.diff(part.indptr))
            else:
                part *= root[:, None]
            total += dense(part.T @ part)
        return total


def regularised(scatter: Floats) -> Floats:
    """Return the Cholesky factor of I + scatter."""
    # Beside a huge scatter the 1 is lost, so its rounding is added too.
    return linalg.cholesky(scatter, 1 + 1e-14 * np.abs(scatter.diagonal()))


def _shortest_expansion(features: Matrix, normal: Floats) -> Floats:
    # Large rows count for less, or a wild one would drown the rest.
    share = 1 / np.maximum(squared_norms(features), 1)
    mean, scatter = Moments(features, share).of(share > 0)
    lower = linalg.cholesky(scatter, 1e-14 * scatter.diagonal().max(initial=0) + 1e-100)
    coef = np.zeros_like(share)
    for _ in range(3):  # refinement repairs the squared condition number
        direction = linalg.solve(lower, normal - coef @ features)
        coef += share * (features @ direction - mean @ direction)
        coef -= share * (coef.sum() / share.sum())
    return coef


def solve_bordered(block: Floats, sign: Floats, cost: Floats) -> tuple[Floats, float]:
    """Solve (block + diag(1 / cost)) coef + intercept = sign, with Σ coef = 0.

    `block` is overwritten.
    """
    if not len(sign):
        return np.zeros(0), 0.0
    # A constant added to the block changes nothing where Σ coef = 0. It keeps the
    # matrix regular when there is one row more than there are dimensions.
    block += block.diagonal().min() + 1e-3
    lower = linalg.cholesky(block, 1 / cost)
    along, across = linalg.solve(lower, sign), linalg.solve(lower, np.ones(len(sign)))
    along, across = along.astype(float), across.astype(float)
    intercept = float(along.sum() / across.sum())
    return along - intercept * across, intercept
