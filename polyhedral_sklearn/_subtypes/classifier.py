"""The estimator. Stored models name this module."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state

from .._base import FaceClassifier
from .._core.arrays import Floats, Indices, Mask, Matrix, dense, take
from .._fit.data import TrainingData
from .._observations import find_observations
from .._observations.repeats import distinct_rows
from .._validation.labels import take_groups, take_inside, take_weights, take_y
from .._validation.parameters import check_parameters, is_integer
from .._validation.rows import take_X
from .._warnings import warn
from .clusters import find_clusters, means
from .cohort import Cohort, find_controls
from .faces import fit_faces, shifts_to_fill
from .metric import Standardised, standardise
from .stability import FEWEST_PATIENTS, judge

if TYPE_CHECKING:
    from typing_extensions import Self

MOST_SUBTYPES = 8  # for "auto"; each one more takes a dozen clusterings to judge
MAX_DENSE = 2**28  # cells of a sparse X: two gigabytes, of which a fit holds several
_RULES = {
    "n_subtypes": (
        lambda v: is_integer(v, 1) or (isinstance(v, str) and v == "auto"),
        "'auto' or an integer >= 1",
    )
}


class PolyhedralSubtypeClassifier(FaceClassifier):
    """A polyhedron around the controls, with one face for each subtype of the others.

    Time and memory grow in proportion to the rows, if they outnumber the columns.
    Sparse rows are made dense, up to 2**28 cells. Columns need no scaling.

    The rows outside, the patients, are grouped by their direction from the controls, so
    the mild and the severe cases of one kind are one subtype. Variation that the
    controls share is discounted. A face's score is a distance, in roughly the controls'
    standard deviations.

    Parameters
    ----------
    n_subtypes : "auto" or int, default="auto"
        The number of subtypes and faces. ``"auto"`` takes the largest number up to 8
        whose subtypes come back in resampled fits and lie apart on held-out patients,
        and otherwise 1. An integer is obeyed whether or not the subtypes are real.
    inside : label or {"auto", "negative", "positive"}, default="auto"
        The controls. ``"auto"`` takes the lower of the labels 0 and 1, -1 and 1, or
        False and True. Of other labels it takes the class that varies less.
        ``"negative"`` is ``classes_[0]`` and ``"positive"`` is ``classes_[1]``.
    gamma : float, default=1.0
        The faces' margin, as a share of the whitened rows' radius, from 1e-6 to 1. It
        is the regulariser: lower values follow the training rows more closely.
    random_state : int, RandomState instance or None, default=0
        Seeds the resampling and the clustering.

    Attributes
    ----------
    n_subtypes_ : int
        The number of subtypes. They are numbered from 0, the largest first.
    subtypes_ : ndarray of shape (n_samples,)
        The subtype of each training row, or -1 for a control.
    stability_ : dict
        For each number of subtypes tried, the adjusted Rand index between the subtypes
        of all the patients and those that they get when held out, from 0 to 1. A
        single subtype always agrees with itself, and is listed only if it is used.
    classes_ : ndarray of shape (2,)
        The labels.
    inside_class_ : label
        The controls' label.
    n_faces_ : int
        The same as `n_subtypes_`. Face j cuts off subtype j.
    coef_ : ndarray of shape (n_subtypes, n_features)
        Each face's inward normal, in the units of X.
    intercept_ : ndarray of shape (n_subtypes,)
        Each face's constant term.
    face_class_ : ndarray of shape (n_subtypes,)
        The controls' label, for each face.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names seen in `fit`, if they are all strings.

    References
    ----------
    Varol, Sotiras and Davatzikos (2017) introduced subtypes as faces, in HYDRA.

    Examples
    --------
    >>> import numpy as np
    >>> from polyhedral_sklearn import PolyhedralSubtypeClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> X[100:160, 0] += 6
    >>> X[160:, 3] -= 6
    >>> model = PolyhedralSubtypeClassifier().fit(X, np.arange(200) >= 100)
    >>> model.n_subtypes_
    2
    >>> model.predict_subtype([[5, 0, 0, 0, 0], [0, 0, 0, -5, 0]]).tolist()
    [0, 1]
    """

    n_subtypes_: int
    subtypes_: Indices
    stability_: dict[int, float]
    coef_: Floats
    _typical: Floats

    def __init__(
        self,
        n_subtypes: int | Literal["auto"] = "auto",
        *,
        inside: object = "auto",
        gamma: float = 1.0,
        random_state: int | RandomState | None = 0,
    ) -> None:
        self.n_subtypes = n_subtypes
        self.inside = inside
        self.gamma = gamma
        self.random_state = random_state

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "Self":
        """Find the subtypes. A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            The labels, of two classes: controls and patients.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A weight of 2 is the same as repeating the row.
            Neither counts as more evidence that a subtype exists.
        groups : array-like of shape (n_samples,), default=None
            A label for each row, such as its patient. Rows that share one are a single
            observation, whatever they weigh. Without it, the fit looks for
            :ref:`dependent rows <dependent-rows>` itself.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self.get_params(deep=False), more=_RULES)
        with self._draft() as draft:
            draft._fit(draft._take_training_data(X, y, sample_weight, groups))
        return self

    def predict_subtype(self, X: Matrix) -> Indices:
        """Return the nearest subtype of each row: the face with the lowest score.

        A row inside the polyhedron gets one too. `assign_faces` gives it -1 instead.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        subtypes : ndarray of shape (n_samples,)
            Numbers from 0 to ``n_subtypes_ - 1``.
        """
        return self.face_scores(X).argmin(axis=1)

    def _take_training_data(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> TrainingData:
        rows = take_X(self, X, objects=False, reset=True)
        n_rows, n_columns = rows.shape
        if sparse.issparse(rows) and n_rows * n_columns > MAX_DENSE:
            raise ValueError(
                f"X is sparse, with {n_rows:,} rows and {n_columns:,} columns. Finding "
                f"subtypes makes it dense, and the limit is {MAX_DENSE:,} cells. "
                "Reduce the columns first, as with TruncatedSVD."
            )
        classes, labels = take_y(y, n_rows)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(classes)} "
                "classes. Give the controls one label and all the patients another."
            )
        weight = take_weights(sample_weight, None, classes, labels)
        ids = take_groups(groups, n_rows)
        return TrainingData(X, rows, "numbers", classes, labels, weight, ids)

    def _fit(self, data: TrainingData) -> None:
        found = find_observations(data.X, data.labels, data.weight, data.groups)
        distinct = distinct_rows(data.X, data.labels, found.weight)
        places, labels, weight = distinct.ids, distinct.labels, distinct.weight
        X = dense(take(data.X, places)).astype(np.float64, copy=False)
        inside = take_inside(self.inside, data.classes)
        if inside is None:
            inside = find_controls(X, labels, weight, data.classes)
        control = labels == inside
        standard = standardise(X, weight, control)
        cohort = Cohort(standard.rows, weight, control)

        counts = self._counts_to_try(int(np.sum(~control)))
        ids = None if found.ids is None else found.ids[places]
        if found.source == "order" and counts:
            ids = cohort.runs_within_subtypes(places, max(counts))
        random = check_random_state(self.random_state)
        self._choose_number(cohort.one_row_each(ids, random), counts, random)
        clusters = self._fit_faces(X, standard, cohort, random)

        self.classes_, self.inside_class_ = data.classes, data.classes[inside]
        self.face_class_ = data.classes[[inside]].repeat(self.n_faces_)
        self._typical = means(X, weight, labels)
        self._name_subtypes(data, data.labels != inside, places[~control], clusters)

    def _choose_number(
        self, cohort: Cohort, counts: range, random: RandomState
    ) -> None:
        """Set the number of subtypes and `stability_`, from independent rows."""
        auto, most = self.n_subtypes == "auto", int(np.sum(~cohort.control))
        if auto:  # one control cannot show how far apart healthy rows lie
            most = most // FEWEST_PATIENTS if cohort.control.sum() > 1 else 1
        supports = judge(cohort, [k for k in counts if k <= most], random)
        credible = [k for k, support in supports.items() if support.credible]
        count = max(credible if auto else counts, default=1)
        self.n_subtypes_ = self.n_faces_ = count
        # One subtype always comes back. More than there are observations cannot.
        stability = {count: float(count == 1)}
        stability |= {k: support.stability for k, support in supports.items()}
        self.stability_ = dict(sorted(stability.items()))

    def _fit_faces(
        self, X: Floats, standard: Standardised, cohort: Cohort, random: RandomState
    ) -> Indices:
        """Set the faces in the units of X, and return the patients' clusters."""
        rows, weight, control = cohort
        clusters, whiten = find_clusters(
            rows, weight, control, self.n_subtypes_, random
        )
        normals, intercept = fit_faces(
            whiten(rows), weight, control, clusters, float(self.gamma)
        )
        self.coef_ = np.zeros((self.n_subtypes_, X.shape[1]))
        self.coef_[:, standard.columns] = whiten(normals) / standard.scale
        self.intercept_ = intercept - self.coef_[:, standard.columns] @ standard.centre
        self.intercept_ -= shifts_to_fill(
            self.coef_ @ X[~control].T + self.intercept_[:, None]
        )
        return clusters

    def _counts_to_try(self, n_patients: int) -> range:
        """Return the numbers of subtypes to judge. One subtype needs no judging."""
        if self.n_subtypes == "auto":
            return range(2, min(MOST_SUBTYPES, n_patients // FEWEST_PATIENTS) + 1)
        if self.n_subtypes > n_patients:
            raise ValueError(
                f"n_subtypes={self.n_subtypes} is more than the {n_patients} distinct "
                "patients, the rows outside. Ask for fewer, or check that inside= "
                "names the controls."
            )
        return range(max(self.n_subtypes, 2), self.n_subtypes + 1)

    def _name_subtypes(
        self, data: TrainingData, patient: Mask, distinct: Indices, clusters: Indices
    ) -> None:
        """Give each patient its face, and put the faces in order of size."""
        nearest = (data.X @ self.coef_.T + self.intercept_).argmin(axis=1)
        if len(np.unique(nearest[distinct])) < self.n_subtypes_:
            warn(
                f"The patients lie in fewer than n_subtypes={self.n_subtypes_} "
                "directions from the controls. Some faces coincide, and "
                "predict_subtype cannot tell their subtypes apart.",
                ConvergenceWarning,
            )
            nearest[distinct] = clusters
        sizes = np.bincount(nearest[patient], data.weight[patient])
        order = np.argsort(-sizes, kind="stable")
        self.coef_, self.intercept_ = self.coef_[order], self.intercept_[order]
        self.subtypes_ = np.where(patient, np.argsort(order)[nearest], -1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags
