"""The `fit` that the proper and the improper estimator share."""

from typing import TYPE_CHECKING, Any, ClassVar

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .._base import FaceClassifier, PerPolyhedron
from .._core.arrays import Floats, Indices, Matrix
from .._spaces import kind_of
from .._spaces.kernel import KernelName
from .._table import TableLike
from .._validation.labels import ClassWeight, take_groups, take_weights, take_y
from .._validation.parameters import check_parameters
from .._validation.rows import check_width, holds_objects, refuse_sparse_gram, take_X
from .data import TrainingData
from .progress import CallbackSupport, Monitor, with_callbacks
from .steps import fit_state

if TYPE_CHECKING:
    from typing_extensions import Self


class PolyhedralClassifier(CallbackSupport, FaceClassifier):
    """The fit that the proper and the improper estimator share."""

    _proper: ClassVar[bool]
    kernel: KernelName
    solver: str
    class_weight: ClassWeight

    status_: PerPolyhedron
    margin_: PerPolyhedron
    n_nodes_: PerPolyhedron
    certificate_: PerPolyhedron
    radius_: float
    support_: Indices
    support_vectors_: Matrix
    dual_coef_: Floats
    coef_: Floats
    _face_lengths: Floats
    _training: dict[str, Any]

    @with_callbacks
    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "Self":
        """Learn the polyhedron, or one for each of three or more classes.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows. With ``kernel="precomputed"``, their square Gram matrix.
            With a callable kernel, any sequence of objects that it accepts.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A weight of 2 is the same as repeating the row.
        groups : array-like of shape (n_samples,), default=None
            A label for each row, such as its patient. Rows that share one are a single
            observation, whatever they weigh. Without it, the fit looks for
            :ref:`dependent rows <dependent-rows>` itself.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        params = check_parameters(self.get_params(deep=False), self._proper)
        with self._draft() as draft:
            data = draft._take_training_data(X, y, sample_weight, groups)
            given = {"sample_weight": sample_weight, "groups": groups}
            metadata = {k: v for k, v in given.items() if v is not None} or None
            monitor = Monitor(
                self, data.classes, {"X": data.X, "y": y, "metadata": metadata}
            )
            draft.__dict__ |= fit_state(params, self._proper, data, monitor)
        monitor.close()
        return self

    def _take_training_data(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> TrainingData:
        form = kind_of(self.kernel).form
        if form == "objects" and not holds_objects(X, finite=True):
            form = "numbers"
        rows = take_X(self, X, objects=form == "objects", reset=True)
        if form == "gram":
            if rows.shape[0] != rows.shape[1]:
                raise ValueError(
                    "A precomputed kernel must be a square matrix of shape (n_train, "
                    f"n_train) in fit. Got shape {rows.shape}."
                )
            refuse_sparse_gram(rows)
        classes, labels = take_y(y, rows.shape[0])
        weight = take_weights(sample_weight, self.class_weight, classes, labels)
        if form == "numbers":
            check_width(rows.shape[1], len(classes), self.kernel)
        return TrainingData(
            X, rows, form, classes, labels, weight, take_groups(groups, len(labels))
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The paper's trees seek consistency alone, so class weights may not move them.
        tags.classifier_tags.poor_score = (
            isinstance(self.solver, str) and self.solver == "discretized"
        )
        kind = kind_of(self.kernel)
        tags.input_tags.pairwise = kind.form == "gram"
        tags.input_tags.sparse = kind.form != "gram"
        tags.input_tags.positive_only = kind.positive_only
        return tags
