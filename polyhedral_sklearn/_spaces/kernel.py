"""What the package asks of any kernel."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import get_config

from .._core.arrays import EPS, PIECE, Floats, Indices, Matrix, chunks, spread, take
from .._core.cache import Cache
from .._core.gram import HELD_VALUES, TILE, Gram, KernelGram

KernelName: TypeAlias = str | Callable[..., Any]
Params: TypeAlias = Mapping[str, Any]  # an estimator's or a kernel's, by name
Attributes: TypeAlias = dict[str, Any]  # some of a fitted estimator's, by name

_CENTRE_ROWS = 255  # odd, so that a median is a cell; any point amid the rows will do
_PREDICTION_TILE = 2**17  # kernel values: a megabyte, to stay in the processor's cache


def scale_error(what: str) -> str:
    """Return the message for a quantity beyond the range of float64."""
    return f"{what} is too large or too small for float64. Rescale X."


class Kernel:
    """A kernel whose `params` are numbers. `adapt` it to some rows before using it.

    Attributes
    ----------
    form : {"numbers", "objects", "gram"}
        What a row of X is: a vector, whatever the user likes, or kernel values.
    parameters : tuple of str
        Those of ``gamma``, ``degree`` and ``coef0`` that it takes.
    definite : bool or None
        Whether it is positive semi-definite; ``None`` if that depends on the rows.
    error : float
        A bound on the error of a value, as a share of its rows' K(x, x).
    rough_error : float
        The typical error of a float32 value; 0 if there are none.
    cheap : bool
        Whether computing a value takes no longer than looking one up.
    centred : bool
        Whether `adapt` may move the origin. The paper's solvers need it where it is.
    """

    form: ClassVar[Literal["numbers", "objects", "gram"]] = "numbers"
    parameters: ClassVar[tuple[str, ...]] = ()
    positive_only: ClassVar[bool] = False
    has_coef: ClassVar[bool] = False
    definite: bool | None = True
    error = 256 * EPS
    rough_error = 0.0
    cheap = False
    centred = True
    _diagonal_block: ClassVar[int] = 64  # rows a call; the other values are wasted

    def __init__(self, name: KernelName, params: Params) -> None:
        self.name, self.params = name, dict(params)

    def stored(self) -> dict[str, Any]:
        """Return the plain data from which `restored` rebuilds the kernel."""
        return {"name": self.name, "params": self.params}

    def adapt(self, X: Matrix, index: Indices) -> None:
        """Set what depends on the rows ``X[index]``: the precision, and any centre."""

    def prepare(self, X: Matrix) -> Matrix:
        """Return rows in the form that `values` takes."""
        return X

    def values(self, A: Matrix, B: Matrix, rough: bool = False) -> Floats:
        """Return a new array of values between prepared rows. B's may be new ones."""
        raise NotImplementedError

    def diagonal(self, A: Matrix) -> Floats:
        """Return K(x, x) for prepared rows."""
        parts = (A[span] for span in chunks(A.shape[0], self._diagonal_block))
        return np.concatenate([self.values(part, part).diagonal() for part in parts])

    def distances(self, A: Floats, B: Floats) -> Floats:
        """Return what the width multiplies, for dense rows."""
        return cdist(A, B, "sqeuclidean")

    def spacing(self, X: Matrix, allowed: float) -> float | None:
        """Return a lattice's spacing that moves no row's feature beyond `allowed`."""
        return None

    def gram(
        self, X: Matrix, index: Indices | None = None, cache_bytes: float = 0
    ) -> Gram:
        """Return the Gram of ``X[index]``, or of all of X."""
        index = np.arange(X.shape[0]) if index is None else index
        self.adapt(X, index)
        values = RowValues(self, X, index, copy=True)
        diagonal = values.diagonal()
        return KernelGram(values, diagonal, self.error, self.rough_error, cache_bytes)

    def about_origin(self, X: Matrix, index: Indices, gram: Gram) -> Floats:
        """Return the rows' squared lengths, whatever `adapt` took for the centre."""
        return gram.diagonal

    def keep(self, X: Matrix, support: Indices, dual_coef: Floats) -> Attributes:
        """Return the fitted attributes that prediction needs, beside `dual_coef_`."""
        return {"support_vectors_": take(X, support).astype(np.float64)}

    def offset(self, state: Attributes) -> Floats | float:
        """Return what the intercepts lose when the rows are no longer centred."""
        return 0.0

    def score_error(self, gram: Gram, state: Attributes, faces: slice) -> float:
        """Bound the difference between a training row's score and `predict`'s."""
        size = np.abs(state["dual_coef_"][faces]).sum(axis=1).max()
        # Both sides round, in several steps. Too much only costs a second scoring.
        return 16 * gram.noise(np.arange(len(gram))) * state["radius_"] ** 2 * size

    def products(
        self, state: Attributes, X: Matrix, rough: bool
    ) -> tuple[Floats, float]:
        """Return a fitted model's scores less its intercepts, and their error.

        `rough` allows float32 values. Without it the error counts as 0.
        """
        support, coef = state["support_vectors_"], state["dual_coef_"]
        total = np.zeros((len(coef), X.shape[0]))
        if not coef.size:
            return total, 0.0
        if sparse.issparse(X) and self.form == "numbers":
            support = sparse.csr_matrix(support)
        self.adapt(support, np.arange(support.shape[0]))
        A, B = self.prepare(support), self.prepare(X)
        # At eight bytes a value, this leaves room for eight such arrays.
        tile = min(_PREDICTION_TILE, int(get_config()["working_memory"] * 2**20) // 64)
        for part in chunks(coef.shape[1], TILE):
            for span in chunks(X.shape[0], tile // (part.stop - part.start)):
                values = self.values(A[part], B[span], rough)
                total[:, span] += coef[:, part].astype(values.dtype) @ values
        # Rounding errors mostly cancel, like noise; the second term allows for a bias.
        size = np.linalg.norm(coef, axis=1).max() + np.abs(coef).sum(axis=1).max() / 256
        return total, 16 * self.rough_error * size if rough else 0.0


class RowValues:
    """Values among ``X[index]``. Unless it may `copy` them, it prepares rows anew."""

    def __init__(self, kernel: Kernel, X: Matrix, index: Indices, copy: bool) -> None:
        self._kernel, self._index, self._copied = kernel, index, copy
        self._rows = kernel.prepare(take(X, index)) if copy else X
        self._recent = Cache(HELD_VALUES)

    def prepared(self, rows: Indices) -> Matrix:
        if self._copied:
            return take(self._rows, rows)
        return self._kernel.prepare(take(self._rows, self._index[rows]))

    def diagonal(self) -> Floats:
        rows, size = np.arange(len(self._index)), rows_per_chunk(self._rows)
        parts = (self.prepared(rows[span]) for span in chunks(len(rows), size))
        return np.concatenate([self._kernel.diagonal(part) for part in parts])

    def __call__(self, rows: Indices, columns: Indices, rough: bool) -> Floats:
        if not (len(rows) and len(columns)):
            return np.zeros((len(rows), len(columns)))
        if (left := self._recent.get(rows.tobytes())) is None:
            left = self.prepared(rows)
            if not (self._copied or sparse.issparse(left)):
                self._recent.put(rows.tobytes(), left)  # the landmarks come often
        size = len(columns) if self._copied else 4 * rows_per_chunk(self._rows)
        blocks = [
            self._kernel.values(left, self.prepared(columns[span]), rough)
            for span in chunks(len(columns), size)
        ]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def rows_per_chunk(X: Matrix) -> int:
    """Return how many rows make a piece that is quick to copy."""
    return max(PIECE * X.shape[0] // max(X.size, 1), 1)


def pieces(X: Matrix, index: Indices) -> Iterator[Matrix]:
    """Yield ``X[index]`` piece by piece, so that it is never copied whole."""
    return (take(X, index[span]) for span in chunks(len(index), rows_per_chunk(X)))


def entries(X: Matrix) -> Floats:
    """Return the stored entries, which can be changed in place."""
    return X.data if sparse.issparse(X) else X


def combination_lengths(gram: Gram, coef: Floats) -> Floats:
    """Return the length of each combination of the Gram's rows, rounded up."""
    rows = np.arange(len(gram))
    squared = np.maximum(gram.squared_lengths(coef, rows), 0)
    error = (gram.error + len(rows) * EPS) * np.abs(gram.diagonal).max(initial=0)
    return np.hypot(np.sqrt(squared), np.sqrt(error) * np.abs(coef).sum(axis=1))


def middle(X: Matrix, index: Indices) -> Floats:
    """Return a point amid the rows: each column's median over a few of them.

    It is zero in mostly empty columns, so shifting by it keeps sparse data sparse.
    """
    few = take(X, index[spread(len(index), _CENTRE_ROWS)])
    centre = np.zeros(X.shape[1])
    columns: Indices | slice = slice(None)
    if sparse.issparse(few):
        used, filled = np.unique(few.indices, return_counts=True)
        columns = used[2 * filled >= few.shape[0]]
        few = few[:, columns].toarray()
    centre[columns] = np.sort(few, axis=0)[len(few) // 2]
    return centre


def shifted(X: Matrix, centre: Floats) -> Matrix:
    """Return X - centre in float64, as a new matrix of the same form."""
    if not sparse.issparse(X):
        return X - centre
    if not centre.any():
        return X.copy()
    return X - sparse.csr_matrix(np.ones((X.shape[0], 1))) @ sparse.csr_matrix(centre)


def used_columns(A: Matrix, B: Matrix) -> tuple[Floats, Floats]:
    """Return two blocks of rows as arrays, without the columns that both lack."""
    if not (sparse.issparse(A) or sparse.issparse(B)):
        return A, B
    A, B = sparse.csr_matrix(A), sparse.csr_matrix(B)
    used = np.union1d(np.append(A.indices, 0), B.indices)
    return A[:, used].toarray(), B[:, used].toarray()
