"""Problems with a known polyhedron."""

from numbers import Real

import numpy as np
from sklearn.utils import check_random_state

from ._core.arrays import Floats
from ._validation.parameters import check_integer

__all__ = ["make_polyhedron"]

_PILOT_ROWS = 10_000  # they place the faces, and show how much the margin leaves
_LEAST_SHARE = 0.001  # of the ball, for each class; less would take too long to hit
_BATCH = 2048  # fixed, so that fewer samples are the first rows of more


def make_polyhedron(
    n_samples: int = 100,
    n_features: int = 2,
    *,
    n_faces: int = 3,
    margin: float = 0.05,
    flip_y: float = 0.0,
    return_faces: bool = False,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[Floats, ...]:
    """Generate rows in the unit ball, labelled by a random polyhedron.

    The faces have random unit normals and one common offset, which puts half of the
    ball inside. Rows are uniform in the ball, except that none is within `margin` of
    the boundary. Without label noise the data is therefore separable by `n_faces` faces
    for every ``gamma <= margin``.

    Parameters
    ----------
    n_samples : int, default=100
        The number of rows.
    n_features : int, default=2
        The dimension.
    n_faces : int, default=3
        The number of faces. In few dimensions some may be redundant.
    margin : float, default=0.05
        Rows labelled 1 are this far inside every face, and rows labelled 0 are this far
        outside at least one.
    flip_y : float, default=0.0
        The probability with which each label is then changed to the other.
    return_faces : bool, default=False
        Whether to return the true faces too.
    random_state : int, RandomState instance or None, default=None
        Seeds the faces, the rows and the noise.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The rows.
    y : ndarray of shape (n_samples,)
        1 inside the polyhedron and 0 outside.
    coef : ndarray of shape (n_faces, n_features)
        The inward unit normals. Only with `return_faces`.
    intercept : ndarray of shape (n_faces,)
        The inside is where all of ``X @ coef.T + intercept`` are positive. Only with
        `return_faces`.

    Examples
    --------
    >>> from polyhedral_sklearn.datasets import make_polyhedron
    >>> X, y, coef, intercept = make_polyhedron(return_faces=True, random_state=0)
    >>> bool((((X @ coef.T + intercept).min(axis=1) > 0) == y).all())
    True
    """
    sizes = {"n_samples": n_samples, "n_features": n_features, "n_faces": n_faces}
    for name, size in sizes.items():
        check_integer(name, size, 1)
    for name, share in {"margin": margin, "flip_y": flip_y}.items():
        if not (isinstance(share, Real) and 0 <= share <= 1):
            raise ValueError(f"{name} must be a number from 0 to 1. Got {share!r}.")
    rng = check_random_state(random_state)

    coef = _directions(rng, n_faces, n_features)
    heights = (_ball(rng, _PILOT_ROWS, n_features) @ coef.T).min(axis=1)
    offset = -float(np.median(heights))
    kept = [np.mean(heights + offset >= margin), np.mean(heights + offset <= -margin)]
    if min(kept) < _LEAST_SHARE:
        raise ValueError(
            f"margin={margin} leaves almost nothing of one class with {n_faces} faces "
            f"in {n_features} dimensions. Choose a smaller margin."
        )

    X, filled = np.empty((n_samples, n_features)), 0
    while filled < n_samples:
        rows = _ball(rng, _BATCH, n_features)
        rows = rows[np.abs((rows @ coef.T).min(axis=1) + offset) >= margin]
        rows = rows[: n_samples - filled]
        X[filled : filled + len(rows)] = rows
        filled += len(rows)
    inside = (X @ coef.T).min(axis=1) + offset > 0
    y = (inside ^ (rng.uniform(size=n_samples) < flip_y)).astype(int)
    return (X, y, coef, np.full(n_faces, offset)) if return_faces else (X, y)


def _directions(rng: np.random.RandomState, count: int, dimension: int) -> Floats:
    vectors = rng.standard_normal((count, dimension))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _ball(rng: np.random.RandomState, count: int, dimension: int) -> Floats:
    radii = rng.uniform(size=(count, 1)) ** (1 / dimension)
    return _directions(rng, count, dimension) * radii
