"""What all estimators share: prediction from faces, and storage."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ._core.arrays import Floats, Indices, take
from ._predictor import polyhedra, scores_in_chunks
from ._spaces import kind_of
from ._storage import stamp, upgrade
from ._validation import (
    as_numbers,
    as_objects,
    refuse_sparse_gram,
    take_X,
)

_FITTED_PRIVATE = ("_kernel", "_training", "_face_lengths", "_calibration")


class FaceClassifier(ClassifierMixin, BaseEstimator):
    """Prediction from faces: one polyhedron for two classes, else one per class."""

    classes_: NDArray[Any]
    inside_class_: Any
    n_faces_: Any
    intercept_: Floats
    face_class_: NDArray[Any]
    coef_: Floats
    n_features_in_: int
    _kernel: dict[str, Any]

    def face_scores(self, X: Any) -> Floats:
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
        return self._per_row(self._take_rows(X), lambda scores: scores.T)

    def assign_faces(self, X: Any) -> Indices:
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

        def assign(scores: Floats) -> Indices:
            faces = [
                np.where(
                    scores[s].min(axis=0) > 0, -1, s.start + scores[s].argmin(axis=0)
                )
                for s in polyhedra(self.n_faces_)
            ]
            return faces[0] if len(faces) == 1 else np.column_stack(faces)

        return self._per_row(self._take_rows(X), assign)

    def decision_function(self, X: Any) -> Floats:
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
        return self._per_row(self._take_rows(X), self._decide)

    def predict(self, X: Any) -> NDArray[Any]:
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
        X = self._take_rows(X)
        winners, unsure = np.empty(X.shape[0], np.intp), []
        for span, scores, doubt in scores_in_chunks(vars(self), X, rough=True):
            decision = self._decide(scores)
            winners[span] = _winner(decision)
            if doubt:
                unsure.append(
                    span.start + np.flatnonzero(~(_lead(decision) > 2 * doubt))
                )
        if unsure and len(rows := np.concatenate(unsure)):
            winners[rows] = _winner(self._per_row(take(X, rows), self._decide))
        return self.classes_.take(winners)

    def _take_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        kind = kind_of(self._kernel["name"])
        if kind.form == "objects":
            if hasattr(X, "columns"):
                validate_data(self, X, reset=False, skip_check_array=True)
            return as_objects(X, like=vars(self)["support_vectors_"])
        if kind.form == "gram":
            refuse_sparse_gram(X)
            self._check_gram_shape(as_numbers(X, self).shape)
        # A linear score is not finite if its row is not, which spares a pass over X.
        eager = kind.form != "gram" and not (
            kind.has_coef and self.coef_.any(axis=0).all()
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

    def _per_row(self, X: Any, reduce: Callable[[Floats], Any]) -> NDArray[Any]:
        """Apply `reduce` to the scores of each chunk, and join the results."""
        result = None
        for span, scores, _ in scores_in_chunks(vars(self), X):
            part = reduce(scores)
            if result is None:
                result = np.empty((X.shape[0], *part.shape[1:]), part.dtype)
            result[span] = part
        assert result is not None
        return result

    def _decide(self, scores: Floats) -> Floats:
        if len(self.classes_) > 2:
            return np.array(
                [scores[span].min(axis=0) for span in polyhedra(self.n_faces_)]
            ).T
        depth = scores.min(axis=0)
        return depth if self.inside_class_ == self.classes_[1] else -depth

    def __getstate__(self) -> dict[str, Any]:
        return stamp(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade(state))


def without_fit(state: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in state.items()
        if name not in _FITTED_PRIVATE
        and (name.startswith("_") or not name.endswith("_"))
    }


def _winner(decision: Floats) -> Any:
    return decision > 0 if decision.ndim == 1 else decision.argmax(axis=1)


def _lead(decision: Floats) -> Floats:
    """Return by how much each row's scores would have to move to change its class."""
    if decision.ndim == 1:
        return np.abs(decision)
    return np.diff(np.partition(decision, -2, axis=1)[:, -2:], axis=1)[:, 0]
