"""What all estimators share: prediction from faces, and storage."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ._core.arrays import Floats, Indices, Label, Labels, Matrix
from ._model.kernel_model import LINEAR, KernelModel
from ._model.model import Link, Model
from ._model.term_model import TermModel
from ._spaces import kind_of
from ._spaces.kernel import Attributes
from ._storage import stamp, upgrade
from ._table import Table, TableLike, is_frame
from ._validation.rows import (
    as_numbers,
    as_objects,
    check_columns,
    refuse_sparse_gram,
    take_X,
)

if TYPE_CHECKING:
    from typing_extensions import Self

PerPolyhedron: TypeAlias = Any  # one value for two classes, and else one for each

_FITTED_PRIVATE = (
    *("_kernel", "_training", "_face_lengths", "_calibration", "_decision_range"),
    *("_terms", "_coef", "_schema", "_by_column", "_importances", "_typical"),
)


class FaceClassifier(ClassifierMixin, BaseEstimator):
    """Prediction from faces: one polyhedron for two classes, else one per class.

    A subclass's `fit` sets the attributes below. It adds `radius_` and `gamma_` if it
    has a margin, `_calibration` if it has probabilities, and `_kernel` or `_terms` if
    the faces are not over the columns of X.
    """

    # Groups can only make a fit more honest, so they are asked for, as by GroupKFold.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    classes_: Labels
    inside_class_: Label
    n_faces_: PerPolyhedron
    intercept_: Floats
    face_class_: Labels
    n_features_in_: int

    def face_scores(self, X: TableLike) -> Floats:
        """Score each row against each face; positive is the face's inner side.

        This is ``K(X, support) @ dual_coef_.T + intercept_``, and for the linear kernel
        ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. With ``kernel="precomputed"``, of shape (n_test, n_train).

        Returns
        -------
        scores : ndarray of shape (n_samples, n_faces)
            Column j belongs to the polyhedron around ``face_class_[j]``.
        """
        return self._model().face_scores(X)

    def assign_faces(self, X: TableLike) -> Indices:
        """Name the face that rejects each row most, or -1 for a row inside.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. With ``kernel="precomputed"``, of shape (n_test, n_train).

        Returns
        -------
        faces : ndarray of shape (n_samples,) or (n_samples, n_classes)
            Columns of `face_scores`. With three or more classes there is one answer
            for each class's polyhedron.
        """
        return self._model().assign_faces(X)

    def decision_function(self, X: TableLike) -> Floats:
        """Return how deep each row lies in each polyhedron: its least face score.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. With ``kernel="precomputed"``, of shape (n_test, n_train).

        Returns
        -------
        depth : ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes it is signed so that positive means ``classes_[1]``.
        """
        return self._model().decision(X)

    def predict(self, X: TableLike) -> Labels:
        """Return the class of each row. With three or more, the deepest wins.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. With ``kernel="precomputed"``, of shape (n_test, n_train).

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The predicted labels.
        """
        return self._model().predict(X)

    @contextmanager
    def _draft(self) -> Iterator["Self"]:
        """Yield an unfitted copy to fit, and take over its attributes on success.

        So a fit that fails or is interrupted leaves the estimator as it was.
        """
        draft = copy(self)
        draft.__dict__ = _without_fit(vars(self))
        yield draft
        # Callbacks may have set private attributes on the estimator meanwhile.
        self.__dict__ = vars(draft) | _without_fit(vars(self))

    def _model(self) -> Model:
        """Return the fitted model, which shares the stored arrays."""
        check_is_fitted(self)
        state, classes = vars(self), self.classes_
        names, softmax = state.get("feature_names_in_"), state.get("_calibration")
        polyhedra: Any = np.arange(len(classes))
        if len(classes) == 2:
            polyhedra = int(self.inside_class_ == classes[1])
        fields = {
            "classes": classes,
            "owners": np.repeat(polyhedra, self.n_faces_),
            "closed": len(classes) == 2 and polyhedra == 0,
            "n_features": state.get("n_features_in_", 0),
            "names": None if names is None else names.tolist(),
            "radius": state.get("radius_"),
            "gamma": state.get("gamma_"),
            "link": None if softmax is None else Link("softmax", softmax),
            "points_per_logit": state.get("points_per_logit_"),
            "score_offset": state.get("score_offset_"),
            "decision_range": state.get("_decision_range"),
            "typical": state.get("_typical"),
            "prepare": self._take_rows,
        }
        kind = TermModel if "_terms" in state else KernelModel
        return kind.from_state(state, **fields)

    def _take_rows(self, X: TableLike) -> Table | Matrix:
        """Check X, and return it in the form that the fitted model scores."""
        if "_terms" in vars(self):
            table = Table(X)
            check_columns(self, X, reset=False)
            return table
        kind = kind_of(vars(self).get("_kernel", LINEAR)["name"])
        if kind.form == "objects":
            if is_frame(X):
                check_columns(self, X, reset=False)
            return as_objects(X, like=vars(self)["support_vectors_"])
        if kind.form == "gram":
            refuse_sparse_gram(X)
            self._check_gram_shape(as_numbers(X, self).shape)
        # A linear score is not finite if its row is not, which spares a pass over X.
        eager = kind.form != "gram" and not (
            kind.has_coef and vars(self)["coef_"].any(axis=0).all()
        )
        return take_X(self, X, objects=False, reset=False, check_finite=eager)

    def _check_gram_shape(self, shape: tuple[int, int]) -> None:
        size = self.n_features_in_
        if shape[1] != size:
            raise ValueError(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting "
                f"{size} features as input: a precomputed kernel must have shape "
                f"(n_test, n_train) = (n_test, {size}), got {shape}."
                + (" Its transpose would fit." if shape[0] == size else "")
            )

    def __getstate__(self) -> Attributes:
        return stamp(super().__getstate__())

    def __setstate__(self, state: Attributes) -> None:
        super().__setstate__(upgrade(state))


def _without_fit(state: Mapping[str, object]) -> Attributes:
    return {
        name: value
        for name, value in state.items()
        if name not in _FITTED_PRIVATE
        and (name.startswith("_") or not name.endswith("_"))
    }
