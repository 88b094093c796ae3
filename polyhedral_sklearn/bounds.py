"""Bounds on the error of a model on new rows.

Each bound holds with probability at least ``1 - delta`` over the draw of the rows,
which must be independent and come from the distribution that the model will meet. No
function can confirm that. A bound whose conditions are seen to fail raises a ValueError
with the reason, as for a fit that had groups or found dependent rows. A result of 1 is
true, and says nothing.

To report the best of n bounds, or of n models, give each ``delta / n``.
"""

from bisect import bisect_left
from collections.abc import Callable
from math import comb, e, log, log2

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import betainccinv
from sklearn.base import ClassifierMixin
from sklearn.metrics import zero_one_loss
from sklearn.utils.validation import check_is_fitted

from ._core.arrays import Matrix
from ._fit.estimator import PolyhedralClassifier
from ._validation.parameters import check_integer, check_shares

__all__ = [
    "compression_bound",
    "finite_class_bound",
    "held_out_bound",
    "sample_size",
    "vc_bound",
]

_MOST_ROWS = 2**62  # `bisect` needs a range whose length is a machine integer
_VISITS = 26  # over γ², the most steps of the discretised LP; docs/paper.md derives it


def sample_size(
    epsilon: float, delta: float = 0.05, *, n_features: int, t: int, degree: int = 1
) -> int:
    """Return how many rows make a consistent polyhedron err by at most `epsilon`.

    This is the least number at which `vc_bound` is at most `epsilon`, for two classes,
    either of them inside, and at most `t` faces. It holds whatever the distribution, so
    far fewer rows usually do.

    Parameters
    ----------
    epsilon : float
        The error rate, between 0 and 1.
    delta : float, default=0.05
        The probability that the bound fails, between 0 and 1.
    n_features : int
        The number of columns.
    t : int
        The most faces.
    degree : int, default=1
        The degree of the polynomial kernel; 1 for the linear kernel.

    Returns
    -------
    n_samples : int
        The number of training rows.

    Examples
    --------
    >>> from polyhedral_sklearn.bounds import sample_size
    >>> sample_size(0.1, n_features=5, t=3)
    4518
    """
    check_shares(epsilon=epsilon, delta=delta)
    for name, count in {"n_features": n_features, "t": t, "degree": degree}.items():
        check_integer(name, count, 1)
    dimension = comb(n_features + degree, degree)

    def enough(n_rows: int) -> bool:
        return _vc_error(n_rows, dimension, int(t), log(delta) - log(2)) <= epsilon

    if t > _MOST_ROWS or not enough(_MOST_ROWS):
        raise ValueError(f"The sample size is beyond {_MOST_ROWS:.1e} rows.")
    return bisect_left(range(_MOST_ROWS), True, key=enough)


def vc_bound(model: PolyhedralClassifier, delta: float = 0.05) -> float:
    """Bound the error of a consistent model by the dimension of its feature space.

    It holds for every solver, with the linear or a polynomial kernel. `t`, `gamma`,
    `kernel_gamma` and an affine scaling of the columns may be chosen on the training
    rows. The degree, the columns and any other preprocessing may not, which this
    function cannot see.

    Parameters
    ----------
    model : ProperPolyhedralClassifier or ImproperPolyhedralClassifier
        Fitted without weights, and without a training error.
    delta : float, default=0.05
        The probability that the bound fails, between 0 and 1.

    Returns
    -------
    epsilon : float
        The bound on the error rate, at most 1.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.bounds import vc_bound
    >>> from polyhedral_sklearn.datasets import make_polyhedron
    >>> X, y = make_polyhedron(5000, 5, n_faces=1, random_state=0)
    >>> round(vc_bound(ProperPolyhedralClassifier(t=1, gamma=0.05).fit(X, y)), 3)
    0.032
    """
    _require_consistent(model, delta)
    if model._kernel["name"] not in ("linear", "poly"):
        raise ValueError(
            "The VC bound needs a feature space of known, finite dimension: the linear "
            "or the polynomial kernel. Use compression_bound or held_out_bound."
        )
    degree, n_rows = model._kernel["params"].get("degree", 1), model._training["n_rows"]
    dimension = comb(model.n_features_in_ + degree, degree)
    return _summed(
        model,
        delta,
        lambda faces, _, log_delta: _vc_error(n_rows, dimension, faces, log_delta),
    )


def finite_class_bound(
    model: PolyhedralClassifier, delta: float = 0.05, *, domain: tuple[float, float]
) -> float:
    """Bound the error of a discretised model by the number of models like it.

    The lattice must not depend on the rows. That leaves the RBF and Laplacian kernels,
    whose radius is always 1. `gamma`, `kernel_gamma`, `domain` and all preprocessing
    must be fixed before the rows are seen, which this function cannot see.

    Parameters
    ----------
    model : ProperPolyhedralClassifier or ImproperPolyhedralClassifier
        Fitted with ``solver="discretized"``, without weights, and without a training
        error.
    delta : float, default=0.05
        The probability that the bound fails, between 0 and 1.
    domain : (float, float)
        The least and the greatest value that any feature can take.

    Returns
    -------
    epsilon : float
        The bound on the error rate, at most 1.

    Examples
    --------
    >>> import numpy as np
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.bounds import finite_class_bound
    >>> rng = np.random.RandomState(0)
    >>> y = rng.randint(2, size=5000)
    >>> X = 0.9 * y[:, None] + rng.uniform(0, 0.1, size=(5000, 1))
    >>> model = ProperPolyhedralClassifier(
    ...     t=1, gamma=0.5, kernel="rbf", kernel_gamma=2.0, solver="discretized"
    ... ).fit(X, y)
    >>> round(finite_class_bound(model, domain=(0, 1)), 3)
    0.062
    """
    _require_consistent(model, delta)
    if model._training["solver"] != "discretized":
        raise ValueError("The finite-class bound needs solver='discretized'.")
    if model._kernel["name"] not in ("rbf", "laplacian"):
        raise ValueError(
            "The finite-class bound needs a lattice that is fixed in advance, but this "
            "kernel's is scaled by the longest training row. Use kernel='rbf' or "
            "'laplacian', or compression_bound."
        )
    _require_faces_from_visits(model)
    # A face is a sequence of at most 26/γ² lattice points, each with one of two labels.
    per_visit = log(2) + _log_lattice_points(model, domain)
    per_face = (_VISITS / model._training["gamma"] ** 2 + 1) * per_visit

    def error(faces: int, run: dict[str, float], log_delta: float) -> float:
        return (
            float(faces * per_face - _log_share(log_delta, faces))
            / model._training["n_rows"]
        )

    return _summed(model, delta, error)


def compression_bound(model: PolyhedralClassifier, delta: float = 0.05) -> float:
    """Bound the error of a model by the number of steps that built its faces.

    It holds for the paper's solvers, in any dimension. `t` and `max_nodes` may be
    chosen on the training rows. `gamma`, the kernel (a callable's or a precomputed
    one's parameters too) and all preprocessing, even scaling, may not, which this
    function cannot see.

    Parameters
    ----------
    model : ProperPolyhedralClassifier or ImproperPolyhedralClassifier
        Fitted with one of the paper's solvers, without weights, and without a training
        error.
    delta : float, default=0.05
        The probability that the bound fails, between 0 and 1.

    Returns
    -------
    epsilon : float
        The bound on the error rate, at most 1.

    Examples
    --------
    >>> from polyhedral_sklearn import ImproperPolyhedralClassifier
    >>> from polyhedral_sklearn.bounds import compression_bound
    >>> from polyhedral_sklearn.datasets import make_polyhedron
    >>> X, y = make_polyhedron(5000, 20, n_faces=1, margin=0.1, random_state=0)
    >>> model = ImproperPolyhedralClassifier(solver="von_neumann").fit(X, y)
    >>> compression_bound(model) < 0.2
    True
    """
    _require_consistent(model, delta)
    if model._training["solver"] == "auto":
        raise ValueError(
            "The compression bound needs one of the paper's solvers, such as "
            "solver='von_neumann': the default solver's faces depend on every row."
        )
    _require_faces_from_visits(model)
    n_rows = model._training["n_rows"]

    def error(faces: int, run: dict[str, float], log_delta: float) -> float:
        size = run["visits"] + 1  # the longest row sets the radius
        if size >= n_rows:
            return 1.0
        return float(
            (size * log(2 * n_rows) - _log_share(log_delta, size)) / (n_rows - size)
        )

    return _summed(model, delta, error)


def held_out_bound(
    model: ClassifierMixin, X: Matrix, y: ArrayLike, delta: float = 0.05
) -> float:
    """Bound the error of any classifier by its errors on rows that it has not seen.

    This is the one-sided Clopper-Pearson bound. The rows must have had no part in
    fitting or choosing the model, and must be independent: one row of each new patient,
    and not all their visits. This function can see neither.

    Parameters
    ----------
    model : classifier
        Any fitted classifier, or a pipeline that ends in one.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The held-out rows, as `model.predict` takes them.
    y : array-like of shape (n_samples,)
        Their labels.
    delta : float, default=0.05
        The probability that the bound fails, between 0 and 1.

    Returns
    -------
    epsilon : float
        The bound on the error rate, at most 1.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.bounds import held_out_bound
    >>> from polyhedral_sklearn.datasets import make_polyhedron
    >>> X, y = make_polyhedron(1000, n_faces=1, margin=0.2, random_state=0)
    >>> model = ProperPolyhedralClassifier().fit(X[:700], y[:700])
    >>> round(held_out_bound(model, X[700:], y[700:]), 3)
    0.01
    """
    check_shares(delta=delta)
    predicted = model.predict(X)
    errors = round(zero_one_loss(y, predicted, normalize=False))
    if errors == len(predicted):
        return 1.0
    return float(betainccinv(errors + 1, len(predicted) - errors, delta))


def _vc_error(n_rows: int, dimension: int, faces: int, log_delta: float) -> float:
    """Return the ε at which 2·Π(2m)·2^(−εm/2) is this count of faces' share of δ.

    Halfspaces have VC dimension `dimension`, and the growth function Π of an
    intersection is at most the product of its members'.
    """
    if n_rows < dimension:
        return 1.0
    patterns = faces * dimension * log2(2 * e * n_rows / dimension)
    return 2 * (patterns + 1 - _log_share(log_delta, faces) / log(2)) / n_rows


def _log_share(log_delta: float, count: float) -> float:
    """Return the logarithm of the part of δ that falls to an observed `count`.

    The parts 1/(n(n + 1)) sum to 1, so the bound holds for all counts at once.
    """
    return log_delta - log(count * (count + 1))


def _summed(
    model: PolyhedralClassifier,
    delta: float,
    error: Callable[[int, dict[str, float], float], float],
) -> float:
    """Add up ``error(faces, run, log δ')``: a wrong class needs a wrong polyhedron.

    With two classes, half of δ goes to each choice of the one inside.
    """
    log_delta = log(delta) - log(len(model.classes_))
    counts = np.atleast_1d(model.n_faces_).tolist()
    runs = zip(counts, model._training["runs"], strict=True)
    return min(sum(error(faces, run, log_delta) for faces, run in runs), 1.0)


def _log_lattice_points(
    model: PolyhedralClassifier, domain: tuple[float, float]
) -> float:
    """Return the logarithm of the number of points that `domain` snaps to."""
    try:
        low, high = map(float, domain)
    except (TypeError, ValueError):
        low = high = np.nan
    if not 0 <= high - low < np.inf:
        raise ValueError(f"domain must be finite numbers (low, high). Got {domain!r}.")
    beta, points = model._training["runs"][0]["spacing"], model.support_vectors_
    points = sparse.csr_matrix(points)
    first, last = np.round(low / beta), np.round(high / beta)
    if np.round(points.min() / beta) < first or np.round(points.max() / beta) > last:
        raise ValueError(f"Some training rows are outside domain={domain!r}.")
    return model.n_features_in_ * log(last - first + 1)


def _require_consistent(model: object, delta: float) -> None:
    check_shares(delta=delta)
    if not isinstance(model, PolyhedralClassifier):
        raise ValueError(
            "This bound needs a proper or improper polyhedral classifier, whose fit "
            f"says whether it made a training error. Got {type(model).__name__}. "
            "held_out_bound takes any classifier or pipeline."
        )
    check_is_fitted(model)
    if model._training["weighted"]:
        raise ValueError(
            "This bound needs a fit without sample or class weights, as weighted rows "
            "are not a plain draw. Use held_out_bound."
        )
    if (source := model._training["observations"]) != "rows":
        seen = "was given groups" if source == "groups" else "found that they are not"
        raise ValueError(
            f"This bound needs independent rows, but the fit {seen}. Fit to one row of "
            "each observation, in random order, or give held_out_bound such rows."
        )
    if np.any(model.status_ != "consistent"):
        raise ValueError(
            f"This bound needs no training error, but status_ is {model.status_}. Use "
            "held_out_bound."
        )


def _require_faces_from_visits(model: PolyhedralClassifier) -> None:
    """Raise unless the rows that the LP visited are enough to rebuild the faces."""
    runs = model._training["runs"]
    if not model._training["definite"]:
        raise ValueError("This bound needs a positive semi-definite kernel.")
    if any(run["fitted_kernel"] for run in runs):
        raise ValueError(
            "This bound needs a kernel that is fixed in advance, but "
            "kernel_gamma='scale' or 'median' depends on every row. Give it a number."
        )
    if not all("visits" in run for run in runs):
        raise ValueError(
            "This bound needs faces as the search tree left them, but these were "
            "adjusted after it failed. Lower gamma, or raise max_nodes."
        )
