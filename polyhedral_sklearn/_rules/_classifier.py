"""The estimator. Stored models name this module."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from .._base import FaceClassifier, without_fit
from .._core.arrays import Floats, Indices, Matrix
from .._validation import (
    check_parameters,
    check_width,
    is_integer,
    take_inside,
    take_weights,
    take_X,
    take_y,
)
from ._polyhedron import Limits, Polyhedron, fit_polyhedron
from ._probability import NEVER, calibrate, probabilities
from ._rounding import DOUBLE_DIGITS

if TYPE_CHECKING:
    from typing_extensions import Self

_COUNT = (lambda value: is_integer(value, 1), "an integer >= 1")


class PolyhedralRuleClassifier(FaceClassifier):
    """A few short inequalities, in the units of X, that a person can read.

    One class is predicted where all of the inequalities hold, and the other where any
    fails. The slack of the tightest one is close to the log-odds. Columns need no
    scaling. Time and memory grow at most in proportion to the rows.

    Parameters
    ----------
    max_terms : int, default=12
        The most non-zero coefficients, in all faces together. With three or more
        classes each class has its own polyhedron, and this is the limit for each.
        Fewer are used when more do not help.
    t : int, default=4
        The most faces of a polyhedron.
    monotonic_cst : array-like of shape (n_features,) or dict, default=None
        For each column, 1 if `decision_function` may only rise with it, -1 if it may
        only fall, and 0 for no constraint. A dict maps column names to these values.
        Two classes only.
    digits : int, default=2
        The most significant digits of a coefficient. An intercept has as many, or more
        if its face would be misplaced without them, as in ``year > 2015``.
    inside : {"auto", "positive", "negative"}, default="auto"
        The class inside the polyhedron: ``"positive"`` is ``classes_[1]`` and
        ``"negative"`` is ``classes_[0]``. ``"auto"`` tries both. Ignored with three or
        more classes.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows.
    random_state : int, RandomState or None, default=0
        Draws the rows that the terms are chosen on, when a class has over 10,000. It
        has no effect on smaller tables.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    inside_class_ : label
        The label inside. Two classes only.
    n_faces_ : int or ndarray of shape (n_classes,)
        The number of faces. If no column helps, there is one, with no terms.
    coef_ : ndarray of shape (n_faces, n_features)
        Each face's inward normal, in the units of X.
    intercept_ : ndarray of shape (n_faces,)
        Each face's constant term.
    face_class_ : ndarray of shape (n_faces,)
        The class inside the polyhedron that each face belongs to.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names seen in `fit`, if they are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from polyhedral_sklearn import PolyhedralRuleClassifier
    >>> X = np.random.default_rng(0).uniform(0, 100, size=(1000, 10))
    >>> y = (X[:, 0] > 30) & (X[:, 1] + X[:, 2] < 120)
    >>> model = PolyhedralRuleClassifier(max_terms=3).fit(X, y)
    >>> sorted(np.flatnonzero(face).tolist() for face in model.coef_)
    [[0], [1, 2]]
    >>> model.score(X, y) > 0.98
    True
    """

    _calibration: dict[str, float]

    def __init__(
        self,
        max_terms: int = 12,
        t: int = 4,
        *,
        monotonic_cst: Any = None,
        digits: int = 2,
        inside: str = "auto",
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.max_terms = max_terms
        self.t = t
        self.monotonic_cst = monotonic_cst
        self.digits = digits
        self.inside = inside
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "Self":
        """Learn the rules. A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A weight of 2 is the same as repeating the row, so
            large weights count as more evidence and admit more terms. Weights that
            average less than 1 are scaled up to that.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        rules = {"max_terms": _COUNT, "digits": _COUNT}
        check_parameters(self.get_params(deep=False), True, rules)
        draft = copy(self)
        draft.__dict__ = without_fit(vars(self))
        X = take_X(draft, X, objects=False, reset=True)
        classes, labels = take_y(y, X.shape[0])
        check_width(X.shape[1], len(classes), "linear")
        weight = take_weights(sample_weight, self.class_weight, classes, labels)
        polyhedra = draft._fit_polyhedra(X, labels, weight, classes)
        draft.__dict__.update(_attributes(classes, polyhedra))
        rows = weight > 0
        decision = replace(draft._model(), prepare=lambda rows: rows).decision(X)[rows]
        draft._calibration = calibrate(decision, labels[rows], weight[rows])
        self.__dict__ = draft.__dict__
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class.

        This is the logistic function of `decision_function`, or with three or more
        classes its softmax, softened as far as the training labels ask.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        return probabilities(self.decision_function(X), **self._calibration)

    def _fit_polyhedra(
        self, X: Matrix, labels: Indices, weight: Floats, classes: NDArray[Any]
    ) -> list[Polyhedron]:
        n_classes, inside = len(classes), take_inside(self.inside, classes)
        signs = _take_signs(self, n_classes)
        digits = min(int(self.digits), DOUBLE_DIGITS)
        limits = Limits(int(self.max_terms), int(self.t), digits, signs)
        random = check_random_state(self.random_state)
        if n_classes == 2:
            sides = (True, False) if inside is None else (bool(inside),)
            return [fit_polyhedron(X, labels == 1, weight, sides, limits, random)]
        empty = Polyhedron(np.zeros((1, X.shape[1])), np.array([NEVER]), True)
        return [
            fit_polyhedron(X, labels == label, weight, (True,), limits, random)
            if total
            else empty
            for label, total in enumerate(np.bincount(labels, weight))
        ]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _take_signs(estimator: PolyhedralRuleClassifier, n_classes: int) -> Floats:
    """Return `monotonic_cst` as one sign for each column."""
    given, size = estimator.monotonic_cst, estimator.n_features_in_
    if given is None:
        return np.zeros(size)
    if isinstance(given, Mapping):
        if not hasattr(estimator, "feature_names_in_"):
            raise ValueError(
                "monotonic_cst is a dict, but X has no column names. Pass a data "
                "frame, or give one value for each column."
            )
        names = estimator.feature_names_in_.tolist()
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"monotonic_cst names {unknown}, which are not in X.")
        given = [given.get(name, 0) for name in names]
    signs = np.asarray(given, dtype=object)
    if signs.shape != (size,) or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            "The 'monotonic_cst' parameter must give -1, 0 or 1 for each of the "
            f"{size} columns of X. Got {estimator.monotonic_cst!r}."
        )
    if n_classes > 2 and signs.any():
        raise ValueError(f"monotonic_cst needs two classes, but y has {n_classes}.")
    return signs.astype(np.float64)


def _attributes(classes: NDArray[Any], polyhedra: list[Polyhedron]) -> dict[str, Any]:
    n_faces = np.array([len(polyhedron.coef) for polyhedron in polyhedra])
    state = {
        "classes_": classes,
        "coef_": np.vstack([polyhedron.coef for polyhedron in polyhedra]),
        "intercept_": np.hstack([polyhedron.intercept for polyhedron in polyhedra]),
        "_kernel": {"name": "linear", "params": {}},
    }
    if len(classes) > 2:
        return state | {"n_faces_": n_faces, "face_class_": classes.repeat(n_faces)}
    inside = int(polyhedra[0].holds_positive)
    return state | {
        "n_faces_": int(n_faces[0]),
        "face_class_": classes[[inside]].repeat(n_faces),
        "inside_class_": classes[inside],
    }
