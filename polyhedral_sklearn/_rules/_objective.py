"""The loss of a polyhedron, and its minimum for a given choice of terms.

With scores s_f = w_f · z + b_f, a row's depth is -T log Σ_f exp(-s_f / T), a smooth
minimum at temperature T. The depth is the log-odds of being inside, and the loss is

    Σ_i weight_i · logistic loss(depth_i) + RIDGE / 2 · Σ_f |w_f|²,

subject to the signs that monotonic constraints give to the entries of w.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from .._core.arrays import Floats, Indices, Mask, Matrix, dense

INTERCEPT = -1
RIDGE = 0.3
TEMPERATURE = 0.5
# Keeps the Hessian definite when a face decides no row.
DAMPING = 1e-3
# Gains in log-likelihood below this decide nothing: a term costs over 1.
TOLERANCE = 0.02
MAX_STEPS = 30
STEP_LENGTHS = 0.4 ** np.arange(8)


class Faces(NamedTuple):
    """Coefficients as a list. Each face has one whose `column` is INTERCEPT."""

    face: Indices
    column: Indices
    value: Floats

    @property
    def is_term(self) -> Mask:
        return self.column != INTERCEPT

    @property
    def n_faces(self) -> int:
        return int(self.face.max()) + 1

    @property
    def n_terms(self) -> int:
        return len(self.face) - self.n_faces

    def plus(self, face: int, column: int, value: float) -> "Faces":
        """Return these faces with one more coefficient."""
        return Faces(*map(np.append, self, (face, column, value)))

    def pruned(self) -> "Faces":
        """Drop the terms that are zero, and the faces that have no other."""
        live = self.is_term & (self.value != 0)
        kept = np.unique(self.face[live]) if live.any() else np.zeros(1, np.intp)
        keep = live | (~self.is_term & np.isin(self.face, kept))
        face = np.searchsorted(kept, self.face[keep])
        return Faces(face, self.column[keep], self.value[keep])


class Problem(NamedTuple):
    """Standard columns (the rows of `table`), and what is asked of the polyhedron."""

    table: Matrix
    inside: Mask
    weight: Floats
    signs: Floats
    temperature: float = TEMPERATURE

    def design(self, faces: Faces) -> Floats:
        """Return what each coefficient multiplies, in each row."""
        design = np.ones((len(faces.column), len(self.weight)))
        design[faces.is_term] = dense(self.table[faces.column[faces.is_term]])
        return design


class Fit:
    """Faces, with their loss and what its derivatives are made of."""

    def __init__(
        self, problem: Problem, faces: Faces, design: Floats | None = None
    ) -> None:
        self.problem, self.faces = problem, faces
        self.design = problem.design(faces) if design is None else design
        self.ridge = RIDGE * faces.is_term
        coef = (faces.face == np.arange(faces.n_faces)[:, None]) * faces.value
        self.depth, self.shares = _soft_minimum(coef @ self.design, problem.temperature)
        self._odds = np.exp(-np.abs(self.depth))
        losses = np.log1p(self._odds) + np.maximum(self.depth, 0)
        losses -= problem.inside * self.depth
        self.loss = float(problem.weight @ losses + self.ridge @ faces.value**2 / 2)

    def moved(self, value: Floats) -> "Fit":
        """Return the fit of the same terms with other values."""
        return Fit(self.problem, self.faces._replace(value=value), self.design)

    def differentiate(self) -> None:
        """Find the gradient, and the Hessian of Gauss and Newton."""
        larger = 1 / (1 + self._odds)
        chance = 0.5 + np.copysign(larger - 0.5, self.depth)
        self.residual = self.problem.weight * (chance - self.problem.inside)
        self.curvature = self.problem.weight * self._odds * larger**2
        self.jacobian = self.shares[self.faces.face]
        self.jacobian *= self.design
        self.gradient = self.jacobian @ self.residual + self.ridge * self.faces.value
        self.hessian = (self.jacobian * self.curvature) @ self.jacobian.T
        self.hessian += np.diag(self.ridge + DAMPING)


def constant(problem: Problem) -> Fit:
    """Return the best polyhedron with no terms."""
    outside, inside = np.bincount(problem.inside, problem.weight, 2)
    odds = np.log(inside) - np.log(outside)
    faces = Faces(np.array([0]), np.array([INTERCEPT]), np.array([odds]))
    return minimize(problem, faces)


def minimize(problem: Problem, faces: Faces, max_steps: int = MAX_STEPS) -> Fit:
    """Refit the faces. A term that its constraint holds at zero is dropped."""
    fit = Fit(problem, faces)
    fit.differentiate()
    for _ in range(max_steps):
        better = _step(fit)
        if better is None:
            break
        gain, fit = fit.loss - better.loss, better
        if not fit.faces.value[fit.faces.is_term].all():
            fit = Fit(problem, fit.faces.pruned())
        fit.differentiate()
        if gain < TOLERANCE:
            break
    return fit


def _step(fit: Fit) -> Fit | None:
    """Take a projected Newton step, unless there is nothing to gain."""
    faces = fit.faces
    direction = -dposv(fit.hessian, fit.gradient)[1]
    if -fit.gradient @ direction < TOLERANCE:
        return None
    signs = np.append(fit.problem.signs, 0)[faces.column]
    for length in STEP_LENGTHS:
        value = faces.value + length * direction
        trial = fit.moved(np.where(value * signs < 0, 0.0, value))
        if trial.loss < fit.loss:
            return trial
    return None


def _soft_minimum(scores: Floats, temperature: float) -> tuple[Floats, Floats]:
    """Return each row's depth, and each face's share in it."""
    if len(scores) == 1:
        return scores[0], np.ones_like(scores)
    least = scores.min(axis=0)
    scores -= least
    scores *= -1 / temperature
    shares = np.exp(scores, out=scores)
    total = shares.sum(axis=0)
    shares /= total
    return least - temperature * np.log(total), shares
