"""The two estimators: their parameters and their documentation."""

from collections.abc import Callable
from typing import Literal, TypeVar

from numpy.random import RandomState

from ._core.arrays import Label
from ._fit.estimator import PolyhedralClassifier
from ._spaces.kernel import KernelName, Params
from ._validation.labels import ClassWeight

Solver = Literal["auto", "von_neumann", "perceptron", "discretized"]
Class = TypeVar("Class", bound=type)

_GAMMA = """gamma : float, default=0.1
        The thinnest margin, as a share of `radius_`, from 1e-6 to 1. Held-out rows
        choose the margin from this one up, as `gamma_`, and statuses are about this
        one. With a budget that you set, or the proper learner's ``t=1``, it is used as
        it stands. A margin regularises like ``C = 1 / gamma**2`` in an SVM on data of
        radius 1. It is not the RBF width: that is `kernel_gamma`."""

_SHARED = """kernel : str or callable, default="linear"
        A name that :func:`~sklearn.metrics.pairwise.pairwise_kernels` takes,
        ``"precomputed"``, or a callable ``k(A, B)`` that returns a matrix of shape
        ``(len(A), len(B))``.
    kernel_gamma : {"scale", "median", "auto"} or float, default="scale"
        The kernel's own coefficient, which :class:`~sklearn.svm.SVC` calls `gamma`.
        ``"scale"`` is ``1 / (n_features * X.var())``, weighted, and without wild rows
        if they raise that variance 10,000-fold. It suits the RBF kernel. ``"median"``
        is one over the weighted median of the kernel's own distance between rows, and
        suits every kernel. ``"auto"`` is ``1 / n_features``.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1.0
        The constant term of the polynomial and sigmoid kernels.
    kernel_params : dict, default=None
        Keyword arguments for a callable kernel. For a named kernel, its ``gamma``,
        ``degree`` and ``coef0`` override the three parameters above.
    inside : label or {"auto", "positive", "negative"}, default="auto"
        The class inside the polyhedron: its label, ``"positive"`` for ``classes_[1]``
        or ``"negative"`` for ``classes_[0]``. ``"auto"`` keeps a side that ends
        consistent, and otherwise the better on held-out rows. A single face has the
        positive class inside. With three or more classes, each is inside its own
        polyhedron.
    solver : {"auto", "von_neumann", "perceptron", "discretized"}, default="auto"
        ``"auto"`` is fast on large, noisy data. The others run the paper's search tree
        with that step rule, and suit a few hundred clean rows.
    max_nodes : "auto", int or None, default="auto"
        The budget of each search tree, in face problems solved. ``None`` never gives
        up. Under the default solver ``"auto"`` is at most 1,000, and less with more
        dimensions or classes; with it, a model without training errors is kept only if
        the data looks clean. With ``None`` or an integer it always is, and the margin
        is `gamma` itself; the improper learner then has no budget, as it needs no tree.
        Under the paper's solvers ``"auto"`` is 200 to 8,000, by the number of rows.
    max_support : int, default=None
        The most rows that the faces of all classes may be combinations of. It bounds
        ``len(support_)``, and so the model's size and the cost of a prediction, and
        makes the time of a kernel fit linear in the number of rows.
    class_weight : dict or "balanced", default=None
        Weights of the classes, which multiply `sample_weight`.
    cache_size : float, default=200
        Megabytes of kernel values to keep, in each process.
    n_jobs : int, default=None
        The number of joblib workers, over the classes that are tried inside.
        It does not change the model.
    verbose : bool or int, default=0
        Whether to print what the folds are made of, each candidate's margin and
        held-out loss, and the nodes of the search, as the fit goes on.
    random_state : int, RandomState instance or None, default=0
        Seeds the local search.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    status_ : str or ndarray of shape (n_classes,)
        ``"consistent"``: no training error. ``"refuted"``: it is proved that no
        polyhedron {claim} has that class inside with margin `gamma`.
        ``"undecided"``: a budget ran out, a model with errors was preferred, the kernel
        is not positive semi-definite, or its values are too imprecise for this `gamma`.
    gamma_ : float
        The margin that the faces were fitted to: `gamma` or wider. On few, noisy
        observations it may be √10 or more, which is wider than `gamma` can be.
    selection_results_ : dict of ndarrays
        The candidates that were judged, by column: ``inside_class`` (None for three or
        more classes), ``n_faces``, ``gamma``, ``held_out_loss`` and ``chosen``. The
        loss is a Brier score. ``n_faces`` is the most that a candidate could use, and
        for the chosen one the most that it kept. A fit that had nothing to choose lists
        its one model, with a loss of NaN.
    n_faces_ : int or ndarray of shape (n_classes,)
        The number of faces.
    margin_ : float or ndarray of shape (n_classes,)
        The margin reached, in the units of `gamma`. Negative if there are errors.
    n_nodes_ : int or ndarray of shape (n_classes,)
        The nodes that the search tree used of `max_nodes`.
    certificate_ : dict, None, or list of n_classes of them
        The proof of ``"refuted"`` under the default solver, which
        :func:`polyhedral_sklearn.certificates.verify` checks.
    inside_class_ : label
        The label inside. Two classes only.
    radius_ : float
        The radius of a ball around the data, far rows apart: ``gamma * radius_`` is
        the margin in the kernel's own units.
    support_ : ndarray of shape (n_support,)
        The positions in X of the rows that the faces are combinations of.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_support, n_features)
        Those rows. Empty for the linear and precomputed kernels, except that under
        ``solver="discretized"`` they are always the rows' lattice points.
    dual_coef_ : ndarray of shape (n_faces, n_support)
        Each face's coefficients on the support.
    intercept_ : ndarray of shape (n_faces,)
        Each face's constant term.
    face_class_ : ndarray of shape (n_faces,)
        The class inside the polyhedron that each face belongs to.
    coef_ : ndarray of shape (n_faces, n_features)
        Each face's inward normal, in the units of X. Linear kernel only.
    n_features_in_ : int
        The number of features seen in `fit`, if the rows are vectors.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names seen in `fit`, if they are all strings."""


def _documented(claim: str) -> Callable[[Class], Class]:
    """Fill in the parts of the docstring that both estimators share."""

    def fill(cls: Class) -> Class:
        if cls.__doc__:
            # Python 3.13 strips the indentation of docstrings, but not of these parts.
            indent = "\n    " if "\n    Parameters" in cls.__doc__ else "\n"
            for key, part in {"{gamma}": _GAMMA, "{shared}": _SHARED}.items():
                cls.__doc__ = cls.__doc__.replace(key, part.replace("\n    ", indent))
            cls.__doc__ = cls.__doc__.replace("{claim}", claim)
        return cls

    return fill


@_documented(claim="of `t` faces")
class ProperPolyhedralClassifier(PolyhedralClassifier):
    """A convex polyhedron of at most `t` faces around one class.

    With the linear kernel the fit is linear in the number of rows; with others it grows
    as rows times support rows. Deciding whether `t` faces suffice is NP-hard, so that
    part of the fit has a budget, `max_nodes`.

    On noisy data the fit is a soft-margin polyhedron, chosen on held-out rows. On clean
    data it has no training error. With ``max_nodes=None`` that is a promise, whenever
    some polyhedron of `t` faces separates the classes with margin `gamma`.

    Parameters
    ----------
    t : int, default=4
        The most faces. Fewer are used if more would not help.
    {gamma}
    {shared}

    See Also
    --------
    ImproperPolyhedralClassifier : Chooses the number of faces itself.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> X, y = [[0], [1], [2]], ["out", "in", "out"]
    >>> model = ProperPolyhedralClassifier(t=2).fit(X, y)
    >>> print(model.status_, model.n_faces_, model.inside_class_)
    consistent 2 in
    >>> model.predict([[0.9], [5]]).tolist()
    ['in', 'out']
    >>> ProperPolyhedralClassifier(t=1).fit(X, y).status_
    'refuted'
    """

    _proper = True

    def __init__(
        self,
        t: int = 4,
        gamma: float = 0.1,
        *,
        kernel: KernelName = "linear",
        kernel_gamma: float | Literal["scale", "median", "auto"] = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        kernel_params: Params | None = None,
        inside: Label = "auto",
        solver: Solver = "auto",
        max_nodes: int | Literal["auto"] | None = "auto",
        max_support: int | None = None,
        class_weight: ClassWeight = None,
        cache_size: float = 200,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: int | RandomState | None = 0,
    ) -> None:
        self.t = t
        self.gamma = gamma
        self.kernel = kernel
        self.kernel_gamma = kernel_gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.inside = inside
        self.solver = solver
        self.max_nodes = max_nodes
        self.max_support = max_support
        self.class_weight = class_weight
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state


@_documented(claim="of any number of faces")
class ImproperPolyhedralClassifier(PolyhedralClassifier):
    """A convex polyhedron around one class, with as many faces as it needs.

    The fit takes polynomial time. With the linear kernel it is linear in the number of
    rows for each face; with others it grows as rows times support rows.

    On noisy data the fit is a soft-margin polyhedron, whose faces are added for as long
    as they help on held-out rows. On clean data it has no training error. With
    ``max_faces=None`` that is a promise, whenever any polyhedron separates the classes
    with margin `gamma`.

    Parameters
    ----------
    t : int, default=None
        The most faces that held-out rows may choose; ``None`` sets no limit. The fit
        goes beyond `t` only to rid clean data of its training errors. The paper's
        solvers ignore it.
    {gamma}
    max_faces : "auto", int or None, default="auto"
        ``"auto"`` adds faces to remove training errors if the data looks clean.
        ``None`` always adds them, and an integer does so up to that many faces in all.
        With either, the margin is `gamma` itself.
    {shared}

    See Also
    --------
    ProperPolyhedralClassifier : Uses at most `t` faces.

    Examples
    --------
    >>> from polyhedral_sklearn import ImproperPolyhedralClassifier
    >>> X = [[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]]
    >>> model = ImproperPolyhedralClassifier(gamma=0.45).fit(X, [1, 0, 0, 0, 0])
    >>> model.status_
    'consistent'
    >>> model.predict([[0.1, 0.1], [3, 0]]).tolist()
    [1, 0]
    """

    _proper = False

    def __init__(
        self,
        t: int | None = None,
        gamma: float = 0.1,
        *,
        max_faces: int | Literal["auto"] | None = "auto",
        kernel: KernelName = "linear",
        kernel_gamma: float | Literal["scale", "median", "auto"] = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        kernel_params: Params | None = None,
        inside: Label = "auto",
        solver: Solver = "auto",
        max_nodes: int | Literal["auto"] | None = "auto",
        max_support: int | None = None,
        class_weight: ClassWeight = None,
        cache_size: float = 200,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: int | RandomState | None = 0,
    ) -> None:
        self.t = t
        self.gamma = gamma
        self.max_faces = max_faces
        self.kernel = kernel
        self.kernel_gamma = kernel_gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.inside = inside
        self.solver = solver
        self.max_nodes = max_nodes
        self.max_support = max_support
        self.class_weight = class_weight
        self.cache_size = cache_size
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
