"""The loss of a polyhedron, and its minimum for a given choice of terms.

With scores s_f = w_f · z + b_f, a row's depth is -T log Σ_f exp(-s_f / T), a smooth
minimum at temperature T. The depth is the log-odds of being inside, except that a share
`stray` of the labels is taken to ignore the columns, which bounds what one row can
cost, and that a share `flips` may be the wrong way round. The loss is

    -Σ_i weight_i · log P(label_i | depth_i) + ridge · TAIL / 2 · Σ log(1 + w² / TAIL),

subject to the signs that monotonic constraints give to the entries of w, and with the
entries that the user includes not zero.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dposv

from .._core.arrays import EPS, Floats, Indices, Mask
from ._catalogue import Catalogue, Included

INTERCEPT = -1  # in place of the number of a term
# The penalty is a ridge for squared coefficients well under this, and grows slowly
# beyond, so that clean data can have steep faces: it is a Student prior.
TAIL = 9.0
# Keeps the Hessian definite when a face decides no row.
DAMPING = 1e-3
# A gain in log-likelihood that decides nothing, since a term costs about 1 or more.
TOLERANCE = 0.02
# Newton's method needs about five steps; only separable rows use all of these.
MAX_STEPS = 30
STEP_LENGTHS = 0.4 ** np.arange(8)  # tried in turn, until one lowers the loss
# Beyond these log-odds a probability is 0 or 1 in double precision.
CERTAIN = 50.0
# The coefficient of an included term that earns nothing. It shows, and changes little.
TOKEN = 1e-3


class Faces(NamedTuple):
    """Coefficients as a list. Each face has one whose `term` is INTERCEPT."""

    face: Indices
    term: Indices
    value: Floats

    @property
    def is_term(self) -> Mask:
        return self.term != INTERCEPT

    @property
    def n_faces(self) -> int:
        return int(self.face.max()) + 1

    @property
    def n_terms(self) -> int:
        return len(self.face) - self.n_faces

    @property
    def key(self) -> frozenset[frozenset[int]]:
        """Which terms share a face, whatever their values and order."""
        own = (self.term[self.face == face] for face in range(self.n_faces))
        return frozenset(frozenset(terms.tolist()) for terms in own)

    def plus(self, face: ArrayLike, term: ArrayLike, value: ArrayLike) -> "Faces":
        """Return these faces with more coefficients."""
        return Faces(*map(np.append, self, (face, term, value)))

    def pruned(self) -> "Faces":
        """Drop the terms that are zero, and the faces that have no other."""
        live = self.is_term & (self.value != 0)
        kept = np.unique(self.face[live]) if live.any() else np.zeros(1, np.intp)
        keep = live | (~self.is_term & np.isin(self.face, kept))
        face = np.searchsorted(kept, self.face[keep])
        return Faces(face, self.term[keep], self.value[keep])


@dataclass(frozen=True)
class CardProblem:
    """Terms on some rows, and what is asked of the polyhedron.

    `offset` is added to each row's depth, when other classes' depths are given.
    """

    catalogue: Catalogue
    positive: Mask
    holds_positive: bool
    weight: Floats
    temperature: float
    stray: float
    ridge: float
    n_columns: int  # that the terms are chosen from
    flips: float = 0.0
    offset: Floats | float = 0.0
    included: tuple[Included, ...] = ()

    @cached_property
    def inside(self) -> Mask:
        return self.positive == self.holds_positive

    @property
    def direction(self) -> int:
        """The sign of the depth, as log-odds of the positive rows."""
        return 1 if self.holds_positive else -1

    @cached_property
    def odds(self) -> float:
        """The log-odds of being inside, whatever the columns."""
        outside, inside = np.bincount(self.inside, self.weight, 2)
        return float(np.log(inside) - np.log(outside))

    @cached_property
    def null_loss(self) -> float:
        """The loss without terms."""
        totals = np.bincount(self.inside, self.weight, 2)
        return float(totals @ np.log(totals.sum() / totals))

    @cached_property
    def wrong_way(self) -> Floats:
        """The direction in which each row's depth speaks against its label."""
        return np.where(self.inside, -1.0, 1.0)

    @cached_property
    def floor(self) -> Floats:
        """The chance that each row has its label whatever its depth."""
        share = np.average(self.inside, weights=self.weight)
        return self.flips + self.stray * np.where(self.inside, share, 1 - share)

    def design(self, faces: Faces) -> Floats:
        """Return what each coefficient multiplies, in each row."""
        design = np.empty((len(faces.term), len(self.weight)))
        for row, term in zip(design, faces.term.tolist(), strict=True):
            row[:] = 1 if term == INTERCEPT else self.catalogue.values(term)
        return design

    def signs_of(self, faces: Faces) -> Floats:
        """Return the sign that each coefficient must have, or 0 if it is free."""
        return self.direction * self.field("sign", faces)

    def matches(self, faces: Faces) -> Mask:
        """Return, for each included term or column, the coefficients that are it."""
        matches = np.array([self._fulfilled(k) for k in faces.term.tolist()], bool).T
        for row, each in zip(matches, self.included, strict=True):
            if each.face is not None:
                row &= faces.face == each.face
        return matches

    @cached_property
    def _fulfilled(self) -> Callable[[int], list[bool]]:
        catalogue, included = self.catalogue, self.included
        return cache(lambda k: [k >= 0 and catalogue.fulfils(k, x) for x in included])

    def needed(self, faces: Faces, for_columns: bool = True) -> Mask:
        """Return the coefficients that an included term, or column, depends on."""
        matches = self.matches(faces)
        counted = np.array([for_columns or bool(x.term) for x in self.included], bool)
        return matches[counted & (matches.sum(axis=1) == 1)].any(axis=0)

    def allowed(self, faces: Faces) -> Faces:
        """Set wrong signs to zero, and give the included terms at least a token."""
        signs = self.signs_of(faces)
        value = np.where(faces.value * signs < 0, 0.0, faces.value)
        if self.included:
            matches = self.matches(faces)
            lost = matches[matches @ abs(value) < TOKEN].argmax(axis=1)
            value[lost] = np.where(signs[lost] < 0, -TOKEN, TOKEN)
        return faces._replace(value=value)

    def columns_of(self, faces: Faces) -> Indices:
        """Return each coefficient's raw column, or INTERCEPT."""
        candidates = self.catalogue.candidates
        terms = faces.term.tolist()
        return np.array(
            [k if k == INTERCEPT else candidates[k].term.column for k in terms]
        )

    def field(self, name: str, faces: Faces) -> Floats:
        """Return a numeric field of each coefficient's candidate, or 0 for none."""
        candidates = self.catalogue.candidates
        terms = faces.term.tolist()
        return np.array(
            [0.0 if k == INTERCEPT else getattr(candidates[k], name) for k in terms]
        )


class Fit:
    """Faces with their loss, and its derivatives once they are asked for."""

    def __init__(
        self, problem: CardProblem, faces: Faces, design: Floats | None = None
    ) -> None:
        self.problem, self.faces = problem, faces
        self.design = problem.design(faces) if design is None else design
        squares = faces.value**2 * faces.is_term
        self._ridge = problem.ridge * faces.is_term / (1 + squares / TAIL)
        depth, self.shares = _soft_minimum(self.scores(), problem.temperature)
        self.depth = depth + problem.offset
        self._against = np.exp(np.minimum(self.depth * problem.wrong_way, CERTAIN))
        self._chance = (1 - problem.stray - 2 * problem.flips) / (1 + self._against)
        self.likelihood = self._chance + problem.floor
        penalty = problem.ridge * TAIL / 2 * np.log1p(squares / TAIL).sum()
        self.loss = float(penalty - problem.weight @ np.log(self.likelihood))

    def scores(self) -> Floats:
        """Return each face's score of each row."""
        faces = self.faces
        coef = (faces.face == np.arange(faces.n_faces)[:, None]) * faces.value
        return coef @ self.design

    @cached_property
    def ceilings(self) -> Indices:
        """The faces that only bound the probability that the others give.

        No row meets such a face, or none fails it. One that none fails may still rank a
        rare class, if it has a measurement and goes below the base rate. A face that
        holds something included is not counted, since it has to stay.
        """
        if len(self.shares) == 1:
            return np.zeros(0, np.intp)
        scores = self.scores()
        low = scores.min(axis=1)
        idle = (scores.max(axis=1) <= 0) | (low >= max(self.problem.odds, 0))
        for face in np.flatnonzero(~idle & (low >= 0)):
            terms = self.design[self.faces.face == face].T
            idle[face] = ((terms == terms.min(0)) | (terms == terms.max(0))).all()
        for row in self.problem.matches(self.faces):
            idle[self.faces.face[row.argmax()]] = False
        return np.flatnonzero(idle)

    def moved(self, value: Floats) -> "Fit":
        """Return the fit of the same terms with other values."""
        return Fit(self.problem, self.faces._replace(value=value), self.design)

    @cached_property
    def _slope(self) -> Floats:
        return self._chance * self._against / (1 + self._against)

    @cached_property
    def residual(self) -> Floats:
        """The loss's derivative by each row's depth."""
        problem = self.problem
        return problem.weight * problem.wrong_way * self._slope / self.likelihood

    @cached_property
    def curvature(self) -> Floats:
        """The expected second derivative by each row's depth."""
        return abs(self.residual) * self._slope / (1 + 4 * EPS - self.likelihood)

    @cached_property
    def jacobian(self) -> Floats:
        """The derivative of each row's depth by each coefficient."""
        if len(self.shares) == 1:
            return self.design
        jacobian = self.shares[self.faces.face]
        jacobian *= self.design
        return jacobian

    @cached_property
    def gradient(self) -> Floats:
        return self.jacobian @ self.residual + self._ridge * self.faces.value

    @cached_property
    def hessian(self) -> Floats:
        """The Hessian of Gauss and Newton, which is positive definite."""
        hessian = (self.jacobian * self.curvature) @ self.jacobian.T
        return hessian + np.diag(self._ridge + DAMPING)

    @cached_property
    def inverse(self) -> Floats:
        return np.linalg.inv(self.hessian)


def constant(problem: CardProblem) -> Fit:
    """Return the best polyhedron with no terms."""
    faces = Faces(np.array([0]), np.array([INTERCEPT]), np.array([problem.odds]))
    return Fit(problem, faces)


def minimize(fit: Fit, max_steps: int = MAX_STEPS) -> Fit:
    """Refit the faces. A term that is left at zero is dropped."""
    for _ in range(max_steps):
        before, fit = fit, _step(fit)
        if not fit.faces.value[fit.faces.is_term].all():
            fit = Fit(fit.problem, fit.faces.pruned())
        elif before.loss - fit.loss < TOLERANCE:
            break
    return fit


def settled(problem: CardProblem, faces: Faces) -> Fit:
    """Refit the faces, and drop those that are only ceilings, one at a time."""
    fit = minimize(Fit(problem, faces))
    if not len(fit.ceilings):
        return fit
    least = fit.ceilings[(fit.shares[fit.ceilings] @ problem.weight).argmin()]
    value = np.where(fit.faces.face == least, 0, fit.faces.value)
    return settled(problem, fit.faces._replace(value=value).pruned())


def _step(fit: Fit) -> Fit:
    """Take a projected Newton step, unless there is nothing to gain."""
    problem, faces = fit.problem, fit.faces
    direction = -dposv(fit.hessian, fit.gradient)[1]
    # An included term cannot leave. If it presses on its sign, the others move alone.
    if (tokens := abs(faces.value) == TOKEN).any():
        free = ~tokens | (direction * problem.signs_of(faces) >= 0)
        direction[~free] = 0
        direction[free] = -dposv(fit.hessian[free][:, free], fit.gradient[free])[1]
    if -fit.gradient @ direction < TOLERANCE:
        return fit
    for length in STEP_LENGTHS:
        moved = faces._replace(value=faces.value + length * direction)
        trial = Fit(problem, problem.allowed(moved), fit.design)
        if trial.loss < fit.loss:
            return trial
    return fit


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
