"""Kernels that put the data on a sphere, where any two classes have a polyhedron.

A point of a sphere is outside the convex hull of any other points of it. So if the base
kernel tells the rows apart, each outside row has a face that cuts it off, and some
polyhedron separates the classes at some margin (the paper's appendix 7.1).
"""

from collections.abc import Mapping
from math import inf
from numbers import Real

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import kernel_metrics

from ._core.arrays import Floats, Matrix
from ._spaces import Kernel, kind_of, scale_error
from ._spaces.kernel import KernelName, Params
from ._spaces.width import resolve, width_rule
from ._validation.parameters import check_parameters
from ._validation.rows import as_numbers, as_objects

__all__ = ["LiftedKernel", "SphereKernel"]


class _Spherical(BaseEstimator):
    """A kernel made from a base kernel's values, divided by the squared radius."""

    def __init__(
        self,
        base: KernelName = "linear",
        *,
        radius: float = 1.0,
        base_params: Params | None = None,
    ) -> None:
        self.base = base
        self.radius = radius
        self.base_params = base_params

    def __call__(self, A: Matrix, B: Matrix | None = None) -> Floats:
        """Return the kernel's values between the rows of A and of B.

        Parameters
        ----------
        A : {array-like, sparse matrix} of shape (n_a, n_features)
            Rows. With a callable base, any sequence of objects that it accepts.
        B : {array-like, sparse matrix} of shape (n_b, n_features), default=None
            Rows of the same kind; ``None`` is A.

        Returns
        -------
        values : ndarray of shape (n_a, n_b)
            The kernel values.
        """
        self._check_parameters()
        A = self._rows(A)
        B = A if B is None else self._rows(B)
        if not callable(self.base) and A.shape[1] != B.shape[1]:
            raise ValueError(f"A has {A.shape[1]} features, but B has {B.shape[1]}.")
        kernel = self._base_kernel(A)
        if sparse.issparse(B) and not callable(self.base):
            A = sparse.csr_matrix(A)
        kernel.centred = False  # the sphere is about the origin
        kernel.adapt(A, np.arange(A.shape[0]))
        A, B = kernel.prepare(A), kernel.prepare(B)
        values = kernel.values(A, B)
        left, right = kernel.diagonal(A), kernel.diagonal(B)
        if min(left.min(), right.min()) < 0:
            raise ValueError(
                "The base kernel is not positive semi-definite: a K(x, x) is negative."
            )
        with np.errstate(over="ignore", invalid="ignore"):
            radius = self.radius  # twice over, as its square may not be a float
            values = self._combine(
                *(k / radius / radius for k in (values, left, right))
            )
        if not np.isfinite(values).all():
            raise ValueError(scale_error("The base kernel over radius squared"))
        return values

    @staticmethod
    def _combine(values: Floats, left: Floats, right: Floats) -> Floats:
        """Return the new kernel, from K(a, b), K(a, a) and K(b, b)."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        base, names = self.base, sorted(kernel_metrics())
        if not (callable(base) or (isinstance(base, str) and base in names)):
            raise ValueError(
                f"base must be a callable k(A, B) or one of {names}. Got {base!r}."
            )
        radius: object = self.radius
        if not (isinstance(radius, Real) and 0 < float(radius) < inf):
            raise ValueError(f"radius must be a positive number. Got {radius!r}.")
        if not isinstance(self.base_params, Mapping | None):
            raise ValueError(
                f"base_params must be None or a dict. Got {self.base_params!r}."
            )

    def _rows(self, X: Matrix) -> Matrix:
        if callable(self.base):
            return as_objects(X)
        return as_numbers(X).astype(np.float64, copy=False)

    def _base_kernel(self, rows: Matrix) -> Kernel:
        given = dict(self.base_params or {})
        if callable(self.base):
            return kind_of(self.base)(self.base, given)
        params = {"kernel": self.base, "kernel_params": given}
        params["kernel_gamma"] = given.get("gamma", "auto")
        params |= {"degree": given.get("degree", 3), "coef0": given.get("coef0", 1.0)}
        if (rule := width_rule(params)) in ("scale", "median"):
            # Each block of rows would get another width, and so another kernel.
            raise ValueError(f"gamma={rule!r} in base_params needs the training rows.")
        try:
            check_parameters(params)
            return resolve(params, rows, np.arange(1), np.ones(1))
        except ValueError as error:
            raise ValueError(f"base_params={given} is not valid. {error}") from error


class SphereKernel(_Spherical):
    """Map the whole feature space of a base kernel onto half of a unit sphere.

    With K the base kernel over ``radius**2``, this is
    ``(K(a, b) + 1) / sqrt((K(a, a) + 1) * (K(b, b) + 1))``.

    Parameters
    ----------
    base : str or callable, default="linear"
        A name that :func:`~sklearn.metrics.pairwise.pairwise_kernels` takes, or a
        callable ``k(A, B)`` that returns a matrix.
    radius : float, default=1.0
        About the length of a row in the base kernel's space. Rows that are much longer
        crowd together at the rim, and rows that are much shorter at the pole.
    base_params : dict, default=None
        Keyword arguments for the base kernel. A named one has the estimators' defaults,
        except that ``gamma`` is ``1 / n_features``.

    See Also
    --------
    LiftedKernel : Keeps distances, for rows within a known ball.

    Examples
    --------
    No polyhedron on the line holds -1 and 1 but not 0. One on the circle does.

    >>> from polyhedral_sklearn import ImproperPolyhedralClassifier
    >>> from polyhedral_sklearn.kernels import SphereKernel
    >>> X, y = [[-1], [0], [1]], [1, 0, 1]
    >>> model = ImproperPolyhedralClassifier(inside="positive")
    >>> model.fit(X, y).status_
    'refuted'
    >>> model.set_params(kernel=SphereKernel()).fit(X, y).status_
    'consistent'
    """

    @staticmethod
    def _combine(values: Floats, left: Floats, right: Floats) -> Floats:
        return (values + 1) / np.sqrt(left + 1)[:, None] / np.sqrt(right + 1)


class LiftedKernel(_Spherical):
    """Lift a ball in a base kernel's feature space onto half of a unit sphere.

    With K the base kernel over ``radius**2``, this is
    ``K(a, b) + sqrt(1 - K(a, a)) * sqrt(1 - K(b, b))``. No two rows come closer.

    Parameters
    ----------
    base : str or callable, default="linear"
        A name that :func:`~sklearn.metrics.pairwise.pairwise_kernels` takes, or a
        callable ``k(A, B)`` that returns a matrix.
    radius : float, default=1.0
        The radius of a ball around the origin that holds the rows, in the base kernel's
        space. A row outside it is not lifted: its square root counts as 0.
    base_params : dict, default=None
        Keyword arguments for the base kernel. A named one has the estimators' defaults,
        except that ``gamma`` is ``1 / n_features``.

    See Also
    --------
    SphereKernel : Needs no ball around the rows.

    Examples
    --------
    >>> from polyhedral_sklearn.kernels import LiftedKernel
    >>> LiftedKernel(radius=5)([[0], [3], [5]]).round(2).tolist()
    [[1.0, 0.8, 0.0], [0.8, 1.0, 0.6], [0.0, 0.6, 1.0]]
    """

    @staticmethod
    def _combine(values: Floats, left: Floats, right: Floats) -> Floats:
        # On the rim, the square root would turn a rounding error of 1e-16 into 1e-8.
        heights = [np.sqrt(np.where(k < 1 - 1e-12, 1 - k, 0)) for k in (left, right)]
        return values + np.outer(heights[0], heights[1])
