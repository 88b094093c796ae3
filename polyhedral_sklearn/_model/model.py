"""The fitted model: faces over some features, and how their scores give a class."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax

from .._core.arrays import Floats, Indices, Label, Labels, Mask, take
from .._table import TableLike

if TYPE_CHECKING:
    from typing_extensions import Self

# The score of a class that had no weight in the fit: below any other's.
NEVER = -1e30

Prepared: TypeAlias = Any  # checked rows: a `Table` for terms, and else a `Matrix`
# Some rows, their scores of shape (n_faces, n_rows), and a bound on the scores' error.
Chunk = tuple[slice, Floats, float]


class Link(NamedTuple):
    """How the `decision` of the unmoved model turns into probabilities.

    "softmax" has `sharpness` and `flat`, and "temperature" has `beta`. "sigmoid" and
    "isotonic" have `curves`: for each class, or with two for the second, the (a, b) of
    ``1 / (1 + exp(a * decision + b))`` or the (x, y) of a polyline.
    """

    method: Literal["softmax", "temperature", "sigmoid", "isotonic"]
    params: Mapping[str, Any]

    def as_softmax(self, binary: bool) -> Mapping[str, float] | None:
        """Return `sharpness` and `flat`, unless the link is made of curves."""
        if self.method == "temperature":  # with two classes the logits are -d and d
            sharpness = self.params["beta"] * (2 if binary else 1)
            return {"sharpness": sharpness, "flat": 0.0}
        return self.params if self.method == "softmax" else None

    def probabilities(self, decision: Floats) -> Floats:
        """Return each class's probability, of shape (n_rows, n_classes)."""
        binary = decision.ndim == 1
        if numbers := self.as_softmax(binary):
            return _softened(decision, **numbers)
        pairs = zip(np.atleast_2d(decision.T), self.params["curves"], strict=True)
        if self.method == "sigmoid":
            each = np.column_stack([expit(-(a * d + b)) for d, (a, b) in pairs])
        else:
            each = np.column_stack([np.interp(d, x, y) for d, (x, y) in pairs])
        if binary:
            return np.hstack([1 - each, each])
        total = each.sum(axis=1, keepdims=True)
        uniform = np.full_like(each, 1 / each.shape[1])
        return np.divide(each, total, out=uniform, where=total > 0)


def _softened(decision: Floats, sharpness: float, flat: float) -> Floats:
    """Return ``(1 - flat) * softmax(sharpness * scores) + flat * uniform``."""
    scores = decision
    if decision.ndim == 1:
        scores = np.column_stack([np.zeros_like(decision), decision])
    possible = scores != NEVER
    result = (1 - flat) * softmax(sharpness * scores, axis=1)
    result += flat * possible / possible.sum(axis=1, keepdims=True)
    # A lead too small to survive the arithmetic must still show.
    winners = scores.argmax(axis=1)
    rows = np.flatnonzero(result.argmax(axis=1) != winners)
    result[rows, winners[rows]] = np.nextafter(result[rows].max(axis=1), 1)
    return result


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """Faces ``coef @ features(x) + intercept``. A subclass says what the features are.

    Two classes share one polyhedron. With more, each has its own, and the one in which
    a row lies deepest wins, or in a tie the first.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The labels.
    owners : ndarray of shape (n_faces,)
        The position in `classes` of the class inside each face, in rising order.
    coef : ndarray of shape (n_faces, n_model_features)
    intercept : ndarray of shape (n_faces,)
    closed : bool
        Whether a row on a face is inside. Two classes only.
    n_features, names
        The number of columns of X, and their names if `fit` saw any.
    radius, gamma : float or None
        The unit of margin in feature space, and the margin fitted to. Short rules have
        neither.
    lengths : ndarray of shape (n_faces,) or None
        The normals' lengths in feature space, where `coef` does not tell them.
    link : Link or None
        None if the model has no probabilities.
    points_per_logit : float or None
        The scale of a card's scores, if they are whole points.
    score_offset : float or None
        What a card with a `score_scale` adds to an unmoved score to give its total.
    decision_range : (float, float) or None
        The least and the greatest unmoved `decision` of a training row, if `fit` kept
        them. Two classes only.
    typical : ndarray of shape (n_classes, n_model_features) or None
        The features of a typical training row of each class, if `fit` kept them.
    level : float or None
        The depth at which a wrapper decides, which has been taken off the intercepts.
        None if there is no wrapper.
    prepare : callable
        Checks X, and returns it as `chunks` takes it.
    """

    classes: Labels
    owners: Indices
    coef: Floats
    intercept: Floats
    closed: bool = False
    n_features: int = 0
    names: list[Any] | None = None
    radius: float | None = None
    gamma: float | None = None
    lengths: Floats | None = None
    link: Link | None = None
    points_per_logit: float | None = None
    score_offset: float | None = None
    decision_range: tuple[float, float] | None = None
    typical: Floats | None = None
    level: float | None = None
    prepare: Callable[[TableLike], Prepared] = lambda rows: rows

    def chunks(self, rows: Prepared, rough: bool = False) -> Iterator[Chunk]:
        """Score prepared rows piece by piece. Only `rough` scores have an error."""
        raise NotImplementedError

    @property
    def binary(self) -> bool:
        """Whether there are two classes, and so one polyhedron."""
        return len(self.classes) == 2

    @property
    def inside(self) -> int:
        """The position of the class inside. Two classes only."""
        return int(self.owners[0])

    @property
    def has_margin(self) -> bool:
        """Whether the faces were fitted to a margin."""
        return self.radius is not None

    def column_name(self, column: int) -> object:
        """Return what to call a column in a message."""
        return self.names[column] if self.names else column

    def polyhedra(self) -> list[slice]:
        """Return the faces of each polyhedron."""
        if self.binary:
            return [slice(0, len(self.owners))]
        ends = np.cumsum(np.bincount(self.owners)).tolist()
        return [slice(start, end) for start, end in pairwise([0, *ends])]

    def faces_of(self, inside_class: Label) -> Indices:
        """Return the faces around a label; None is the only class inside."""
        if inside_class is None and self.binary:
            return np.arange(len(self.owners))
        choices = self.classes[np.unique(self.owners)].tolist()
        if np.ndim(inside_class) or inside_class not in choices:
            raise ValueError(
                "inside_class must name a class that has a polyhedron, one of "
                f"{choices}. Got {inside_class!r}."
            )
        return np.flatnonzero(self.owners == self.classes.tolist().index(inside_class))

    def face_scores(self, X: TableLike) -> Floats:
        """Return the scores, of shape (n_rows, n_faces)."""
        return self._per_row(self.prepare(X), np.transpose)

    def decision(self, X: TableLike) -> Floats:
        """Return each polyhedron's depth; for two classes, positive for the second."""
        return self._per_row(self.prepare(X), self._decide)

    def assign_faces(self, X: TableLike) -> Indices:
        """Return for each polyhedron the face that rejects a row most, or else -1."""

        def assign(scores: Floats) -> Indices:
            faces = [
                np.where(scores[s].min(0) > 0, -1, s.start + scores[s].argmin(0))
                for s in self.polyhedra()
            ]
            return faces[0] if self.binary else np.column_stack(faces)

        return self._per_row(self.prepare(X), assign)

    def predict(self, X: TableLike) -> Labels:
        """Return the labels. Rough scores decide the rows that are not near a tie."""
        rows = self.prepare(X)
        winners, unsure = np.empty(rows.shape[0], np.intp), []
        for span, scores, error in self.chunks(rows, rough=True):
            decision = self._decide(scores)
            winners[span] = self._winner(decision)
            if error:
                near = ~(_lead(decision) > 2 * error)
                unsure.append(span.start + np.flatnonzero(near))
        if unsure and len(again := np.concatenate(unsure)):
            decision = self._per_row(take(rows, again), self._decide)
            winners[again] = self._winner(decision)
        return self.classes.take(winners)

    def face_lengths(self) -> Floats:
        """Return the length of each face's normal in feature space."""
        return lengths(self.coef) if self.lengths is None else self.lengths

    def margin_scores(self, margin: float) -> Floats:
        """Return each face's score at a distance `margin`, in the units of `gamma`.

        Short rules have no `gamma`, and their margin is a score as it stands.
        """
        if self.radius is None:
            return np.full(len(self.intercept), margin)
        return margin * self.radius * self.face_lengths()

    def moved(
        self, gain: ArrayLike = 1.0, shift: ArrayLike = 0.0, **changes: Any
    ) -> "Self":
        """Return the model whose scores are ``gain * old + shift``, for gains >= 0."""
        gain = np.broadcast_to(gain, self.intercept.shape)
        return replace(
            self,
            coef=gain[:, None] * self.coef,
            intercept=gain * self.intercept + shift,
            lengths=None if self.lengths is None else gain * self.lengths,
            **changes,
        )

    def _per_row(
        self, rows: Prepared, reduce: Callable[[Floats], NDArray[Any]]
    ) -> NDArray[Any]:
        """Apply `reduce` to the scores of each chunk, and join the results."""
        result = None
        for span, scores, _ in self.chunks(rows):
            part = reduce(scores)
            if result is None:
                result = np.empty((rows.shape[0], *part.shape[1:]), part.dtype)
            result[span] = part
        assert result is not None
        return result

    def _decide(self, scores: Floats) -> Floats:
        if not self.binary:
            return np.array([scores[span].min(axis=0) for span in self.polyhedra()]).T
        return scores.min(axis=0) if self.inside else -scores.min(axis=0)

    def _winner(self, decision: Floats) -> Indices | Mask:
        if not self.binary:
            return decision.argmax(axis=1)
        return decision >= 0 if self.closed == bool(self.inside) else decision > 0


def lengths(vectors: Floats) -> Floats:
    """Return Euclidean lengths along the last axis, without squares to overflow."""
    return np.hypot.reduce(np.abs(vectors), axis=-1, initial=0.0)


def _lead(decision: Floats) -> Floats:
    """Return by how much each row's scores would have to move to change its class."""
    if decision.ndim == 1:
        return np.abs(decision)
    return np.diff(np.partition(decision, -2, axis=1)[:, -2:], axis=1)[:, 0]
