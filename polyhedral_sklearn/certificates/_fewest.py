"""The fewest faces that separate the data, with the proof that one fewer cannot."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import inf
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from .._classes import ImproperPolyhedralClassifier, ProperPolyhedralClassifier
from .._core.complete.hull import Hull
from .._core.problem import Problem
from .._core.proof import Witness
from .._fit.estimator import PolyhedralClassifier
from .._fit.steps import space_of
from .._observations.repeats import distinct_rows
from .._table import TableLike
from .._validation.parameters import check_parameters

_Fit = Callable[[int], PolyhedralClassifier]

# Replaces max_nodes="auto", under which a fit may pass over a consistent model.
_NODES = 1000
_NEARLY = 1 - 1e-6  # of gamma: a margin that falls short by rounding has reached it


@dataclass(frozen=True)
class FewestFaces:
    """The result of :func:`fewest_faces`.

    Attributes
    ----------
    status : {"exact", "bracket", "impossible"}
        ``"bracket"`` if a budget ran out before `lower` met `upper`. ``"impossible"``
        if no number of faces separates the data with the margin.
    n_faces : int or None
        The fewest faces, when `status` is ``"exact"``.
    lower : int or float
        Fewer faces than this cannot separate the data with the margin. Infinite when
        none can.
    upper : int or float
        This many faces make no training error. Infinite when no such fit was found.
    estimator : estimator or None
        The fit with `upper` faces, at the end of a pipeline if one was given. If its
        ``margin_`` is under `gamma`, there was a warning.
    certificate : dict or None
        The proof of `lower`. ``None`` when that is 1, which needs none.
    """

    __module__ = "polyhedral_sklearn.certificates"  # the name that pickles hold

    status: Literal["exact", "bracket", "impossible"]
    n_faces: int | None
    lower: float
    upper: float
    estimator: BaseEstimator | None
    certificate: dict[str, Any] | None


def fewest_faces(estimator: BaseEstimator, X: TableLike, y: ArrayLike) -> FewestFaces:
    """Find a consistent polyhedron, and prove that one face fewer is not enough.

    Parameters
    ----------
    estimator : ProperPolyhedralClassifier, ImproperPolyhedralClassifier or Pipeline
        Supplies the margin, the kernel, the inside class and `max_nodes`, the budget of
        each search, where ``"auto"`` stands for 1,000. Its `t` and `max_faces` are
        ignored, and it is left as it is. With ``inside="auto"`` the result is about the
        class that needed fewer faces. The earlier steps of a pipeline are fitted once,
        and the result is about the rows that they give.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their labels, of two classes.

    Returns
    -------
    result : FewestFaces
        The number of faces, or a bracket on it, with the model and the proof.

    Warns
    -----
    ConvergenceWarning
        If the model has a margin under `gamma`, so that `upper` faces may be too few to
        keep that margin. The warning says whether any number of faces can.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.certificates import fewest_faces, verify
    >>> X, y = [[0], [1], [2]], [0, 1, 0]
    >>> result = fewest_faces(ProperPolyhedralClassifier(), X, y)
    >>> result.status, result.n_faces, result.certificate["t"]
    ('exact', 2, 1)
    >>> verify(result.certificate, X, y)
    True
    """
    result, caveat = _through_steps(estimator, X, y)
    if caveat:
        warnings.warn(caveat, ConvergenceWarning, stacklevel=2)
    return result


def _through_steps(
    estimator: BaseEstimator, X: TableLike, y: ArrayLike
) -> tuple[FewestFaces, str]:
    """Return the result for a classifier or a pipeline, and any warning about it."""
    if not isinstance(estimator, Pipeline):
        result = _search(estimator, X, y)
        return result, _caveat(result.estimator, X, y)
    name, last = estimator.steps[-1]
    pipeline = clone(estimator).set_params(**{name: "passthrough"}).fit(X, y)
    result, caveat = _through_steps(last, pipeline.transform(X), y)
    if result.estimator is None:
        return result, caveat
    pipeline.set_params(**{name: result.estimator})
    return replace(result, estimator=pipeline), caveat


def _caveat(model: PolyhedralClassifier | None, X: TableLike, y: ArrayLike) -> str:
    if model is None or model.margin_ >= model.gamma * _NEARLY:
        return ""
    return (
        f"The model with n_faces_={model.n_faces_} makes no training error, but its "
        f"margin of {model.margin_:.3g} is under gamma={model.gamma}, which the lower "
        f"bound is about. {_reach_of_margin(model, X, y)}"
    )


def _reach_of_margin(model: PolyhedralClassifier, X: TableLike, y: ArrayLike) -> str:
    """Say in a sentence whether some polyhedron keeps the `gamma` of a fitted model.

    One does, unless an outside row is within twice the margin of the inside hull.
    """
    unknown = "Whether any number of faces can reach gamma could not be decided."
    params = model.get_params(deep=False)
    data = clone(model)._take_training_data(X, y, None, None)
    rows = distinct_rows(data.X, data.labels, data.weight, data.form)
    whole = params | {"max_support": None}  # the claim is about the kernel itself
    space = space_of(whole, data, rows, rows.weight, shared=False)
    if not space.definite or space.noisy:
        return unknown
    space.set_radius(model.radius_**2)
    inside = data.classes[rows.labels] == model.inside_class_
    problem = Problem(space.gram, inside.astype(int), rows.weight, params["gamma"])

    hull, left = Hull(problem, problem.inside_rows), problem.outside_rows
    distance = np.abs(model.decision_function(X))[rows.ids]
    left, n_faces = left[np.argsort(distance[left])], 0
    while len(left):
        found = hull.separate(left[:1])
        if isinstance(found, Witness):
            return (
                f"No number of faces can reach gamma: row {rows.ids[left[0]]} is too "
                f"near the hull of class {model.inside_class_}. Lower gamma."
            )
        if found is None or found.margin < problem.gamma * _NEARLY:
            return unknown
        left, n_faces = left[1:], n_faces + 1
        left = left[found.face.scores(problem.gram, left) > -found.margin]
    return f"Some number of faces can reach gamma, and {n_faces} are enough."


def _search(estimator: BaseEstimator, X: TableLike, y: ArrayLike) -> FewestFaces:
    params = _shared_parameters(estimator, y)
    unbounded = ImproperPolyhedralClassifier(max_faces=None, **params)
    best: PolyhedralClassifier = unbounded.fit(X, y)
    if best.status_ == "refuted":
        return FewestFaces("impossible", None, inf, inf, None, best.certificate_)
    if best.status_ == "undecided":
        return FewestFaces("bracket", None, 1, inf, None, None)

    @cache
    def fit(t: int, inside: str, max_nodes: int | None) -> PolyhedralClassifier:
        changed: dict[str, Any] = params | {"inside": inside, "max_nodes": max_nodes}
        return ProperPolyhedralClassifier(t, **changed).fit(X, y)

    if params["inside"] == "auto":
        # Only the side that is kept needs a proof, so only it gets the full budget.
        best = _shrink(best, lambda t: fit(t, "auto", 0))
    inside = "positive" if best.inside_class_ == best.classes_[1] else "negative"
    best = _shrink(best, lambda t: fit(t, inside, params["max_nodes"]))
    upper = best.n_faces_
    if (twin := fit(upper, inside, params["max_nodes"])).status_ == "consistent":
        best = twin if twin.n_faces_ == upper else best

    certificate = _strongest(upper, lambda t: fit(t, inside, params["max_nodes"]))
    lower = 1 if certificate is None else certificate["t"] + 1
    if lower < upper:
        return FewestFaces("bracket", None, lower, upper, best, certificate)
    return FewestFaces("exact", upper, lower, upper, best, certificate)


def _shared_parameters(estimator: BaseEstimator, y: ArrayLike) -> dict[str, Any]:
    if not isinstance(estimator, PolyhedralClassifier):
        raise ValueError(
            "estimator must be the proper or the improper classifier, or a Pipeline "
            f"that ends in one. Got {estimator!r:.40}."
        )
    params: dict[str, Any] = clone(estimator).get_params(deep=False)
    check_parameters(params, isinstance(estimator, ProperPolyhedralClassifier))
    if params["solver"] != "auto":
        raise ValueError(
            "fewest_faces needs solver='auto': only it gives certificates."
        )
    if (count := len(set(np.ravel(y).tolist()))) > 2:
        raise ValueError(
            f"fewest_faces needs two classes, got {count}. Pass y == label."
        )
    if params["max_nodes"] == "auto":
        params["max_nodes"] = _NODES
    return {name: params[name] for name in params.keys() - {"t", "max_faces"}}


def _shrink(best: PolyhedralClassifier, fit: _Fit) -> PolyhedralClassifier:
    """Return the consistent fit with the fewest faces that bisection finds."""
    failed = 0
    while best.n_faces_ - failed > 1:
        t = (failed + best.n_faces_ + 1) // 2
        if (model := fit(t)).status_ == "consistent":
            best = model
            failed = failed if best.n_faces_ > failed else 0
        else:
            failed = t
    return best


def _strongest(upper: int, fit: _Fit) -> dict[str, Any] | None:
    """Return the refutation of the most faces under `upper` that the budget allows."""
    if upper > 1 and fit(upper - 1).status_ == "refuted":
        return dict(fit(upper - 1).certificate_)
    certificate = None
    for t in range(1, upper - 1):
        if fit(t).status_ != "refuted":
            break
        certificate = fit(t).certificate_
    return certificate
