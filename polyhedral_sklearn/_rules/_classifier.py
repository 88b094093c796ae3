"""The estimator. Stored models name this module."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._base import FaceClassifier
from .._core.arrays import Floats, Label, Labels
from .._model.model import Link, Model
from .._model.term import Term
from .._table import Table, TableLike
from .._table.describe import KnownRows
from .._validation.labels import (
    ClassWeight,
    take_groups,
    take_inside,
    take_weights,
    take_y,
)
from .._validation.parameters import check_parameters, is_integer
from .._validation.rows import check_columns, check_width
from ._attributes import face_attributes, term_attributes
from ._card import fit_card
from ._edits import (
    Entry,
    included_inside,
    only_columns,
    take_cuts,
    take_include,
    take_scale,
)
from ._inputs import TrainingTable, read_rows, take_signs, take_table
from ._task import CardTask, Limits

if TYPE_CHECKING:
    from typing_extensions import Self

_MODES = ("linear", "capped", "steps")
_COUNT = (lambda value: is_integer(value, 1), "an integer >= 1")
_RULES = {
    "max_terms": _COUNT,
    "digits": _COUNT,
    "terms": (lambda v: isinstance(v, str) and v in _MODES, f"one of {_MODES}"),
    "include": (
        lambda v: v is None or (np.iterable(v) and not isinstance(v, (str, Mapping))),
        "None or a list of columns and terms",
    ),
    "search": (lambda v: isinstance(v, (bool, np.bool_)), "True or False"),
    "cuts": (lambda v: v is None or isinstance(v, Mapping), "None or a dict by column"),
}


class PolyhedralRuleClassifier(FaceClassifier):
    """A few short inequalities, in the units of X, that a person can read.

    One class is predicted where all of the inequalities hold, and the other where any
    fails. The slack of the tightest one is close to the log-odds. X may be a raw table,
    with text, categories, booleans, dates and missing cells, and needs no scaling. Time
    and memory grow at most in proportion to the rows.

    Parameters
    ----------
    max_terms : int, default=12
        The most non-zero coefficients, in all faces together. With three or more
        classes each class has its own polyhedron, and this is the limit for each.
        Fewer are used when more do not help.
    t : int, default=4
        The most faces of a polyhedron.
    terms : {"linear", "capped", "steps"}, default="linear"
        How a number or a date x enters a face: as x; as x, ``min(x, c)`` or
        ``max(x, c)``; or as ``x > c`` or ``x <= c``, with whole points. The cuts c are
        round. A category always enters as ``x in {...}``.
    missing_values : value, list or dict, default=np.nan
        Codes, such as -7, that stand for a missing cell, for all columns or in a dict
        by column. NaN, None and NaT are always missing. Each code can have a term of
        its own. It meets no step, and in other terms counts as a round median. A
        repeated value far from all others, such as -9999, is a code in any case, and
        text such as "?" among numbers is a missing cell.
    monotonic_cst : array-like of shape (n_features,) or dict, default=None
        For each column, 1 if `decision_function` may only rise with it, -1 if it may
        only fall, and 0 for no constraint. A dict maps column names to these values.
        Categories need an order. Two classes only.
    digits : int, default=2
        The most significant digits of a coefficient. An intercept has as many, or more
        if its face would be misplaced without them, as in ``year > 2015``. With steps,
        the most digits of a term's points.
    inside : label or {"auto", "positive", "negative"}, default="auto"
        The class inside the polyhedron: ``"positive"`` is ``classes_[1]`` and
        ``"negative"`` is ``classes_[0]``. ``"auto"`` takes ``classes_[1]`` unless the
        other is clearly better. Ignored with three or more classes.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows in fitting the coefficients. It is
        no evidence, so the terms are chosen without it.
    random_state : int, RandomState or None, default=0
        Draws the rows that the terms are chosen on, when a class has over 10,000 or
        there are over about 30 classes. It has no effect otherwise.
    include : list, default=None
        What must be on the card, even if it earns nothing: columns, by name or
        position, and terms, as dicts in the form of `terms_`, such as
        ``{"name": "age", "shape": "interval", "low": 30}``. They count toward
        `max_terms`. With three or more classes each class has them, unless a term
        lists its ``"faces"`` and their ``"classes"``.
    search : bool, default=True
        If False, the card has only what is included, and its numbers are refitted.
        So ``include=old.terms_, search=False`` keeps a card's terms and faces.
    cuts : dict, default=None
        By column, the only numbers or dates at which it may have a cap or a step.
    score_scale : dict, default=None
        For steps and two classes. ``{"points": 600, "odds": 50, "pdo": 20}`` gives a
        total of 600 points at odds of 50 to 1 for the inside class, and 20 more for
        each doubling of the odds. `digits` then does not apply.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    inside_class_ : label
        The label inside. Two classes only.
    n_faces_ : int or ndarray of shape (n_classes,)
        The number of faces. If no column helps, there is one, with no terms.
    terms_ : list of dict
        What each column of `term_coef_` multiplies, and its `faces`. For finite numbers
        under ``"linear"`` these are the columns of X, and otherwise the terms in use.
    term_coef_ : ndarray of shape (n_faces, n_terms)
        Each face's inward normal, in the units of X, or its points.
    coef_ : ndarray of shape (n_faces, n_features)
        The same as `term_coef_`. It exists only if the terms are the columns of X.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of how far the columns move the faces' scores in the
        training rows. It is 0 for a column that is on no face.
    intercept_ : ndarray of shape (n_faces,)
        Each face's constant term.
    points_per_logit_ : float
        With steps, the points that multiply the odds by e. Otherwise 1.
    score_offset_ : float
        Only with `score_scale`: the total at even odds. A row's total is this plus
        its least face score.
    face_class_ : ndarray of shape (n_faces,)
        The class inside the polyhedron that each face belongs to.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names seen in `fit`, if they are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from polyhedral_sklearn import PolyhedralRuleClassifier
    >>> X = np.random.default_rng(0).uniform(0, 100, size=(1000, 10))
    >>> y = (X[:, 0] > 30) & (X[:, 1] + X[:, 2] < 120)
    >>> model = PolyhedralRuleClassifier(max_terms=3).fit(X, y)
    >>> sorted(np.flatnonzero(face).tolist() for face in model.coef_)
    [[0], [1, 2]]
    >>> model.score(X, y) > 0.98
    True
    """

    points_per_logit_: float
    score_offset_: float
    _calibration: dict[str, float]
    _terms: list[dict[str, Any]]  # those in use, which go with `_coef`
    _coef: Floats
    _by_column: bool  # whether `terms_` shows all of X's columns instead
    _importances: dict[int, float]

    def __init__(
        self,
        max_terms: int = 12,
        t: int = 4,
        *,
        terms: str = "linear",
        missing_values: object = np.nan,
        monotonic_cst: ArrayLike | Mapping[str, int] | None = None,
        digits: int = 2,
        inside: Label = "auto",
        class_weight: ClassWeight = None,
        random_state: int | np.random.RandomState | None = 0,
        include: Sequence[Entry] | None = None,
        search: bool = True,
        cuts: Mapping[str | int, ArrayLike] | None = None,
        score_scale: Mapping[str, float] | None = None,
    ) -> None:
        self.max_terms = max_terms
        self.t = t
        self.terms = terms
        self.missing_values = missing_values
        self.monotonic_cst = monotonic_cst
        self.digits = digits
        self.inside = inside
        self.class_weight = class_weight
        self.random_state = random_state
        self.include = include
        self.search = search
        self.cuts = cuts
        self.score_scale = score_scale

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "Self":
        """Learn the rules. A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A weight of 2 is the same as repeating the row, so
            large weights count as more evidence and admit more terms. Weights that
            average less than 1 are scaled up to that.
        groups : array-like of shape (n_samples,), default=None
            A label for each row, such as its patient. Rows that share one are a single
            observation, whatever they weigh. Without it, the fit looks for
            :ref:`dependent rows <dependent-rows>` itself.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self.get_params(deep=False), True, _RULES)
        with self._draft() as draft:
            X = take_table(X)
            check_columns(draft, X, reset=True)
            names, (n_rows, n_columns) = draft._names(), Table(X).shape
            classes, labels = take_y(y, n_rows)
            ids = take_groups(groups, n_rows)
            check_width(n_columns, len(classes), "linear")
            weight = take_weights(sample_weight, self.class_weight, classes, labels)
            counts = take_weights(sample_weight, None, classes, labels) * (weight > 0)
            known = KnownRows(labels, counts, ids)
            rows = read_rows(X, self.missing_values, names, known)
            draft._fit_table(rows, classes, known, weight)
        return self

    def _fit_table(
        self,
        rows: TrainingTable,
        classes: Labels,
        known: KnownRows,
        weight: Floats,
    ) -> None:
        names, labels, n_classes = self._names(), known.labels, len(classes)
        if self.include is None and not self.search:
            raise ValueError(
                "search=False fits only what is in include, which is None."
            )
        include = [] if self.include is None else list(self.include)
        if plain := self.terms == "linear" and rows.is_plain and only_columns(include):
            rows = rows.as_measurements()
        limits = Limits(
            self.terms,
            int(self.max_terms),
            int(self.t),
            take_signs(self.monotonic_cst, rows, names, n_classes),
            take_cuts(self.cuts, rows.columns, names),
            search=bool(self.search),
        )
        included = take_include(include, rows.columns, names, classes.tolist(), limits)
        inside = included_inside(included, take_inside(self.inside, classes), n_classes)
        scale = take_scale(self.score_scale, self.terms, n_classes)

        task = CardTask.of(
            rows,
            known,
            weight,
            limits._replace(included=included),
            check_random_state(self.random_state),
        )
        card = fit_card(task, labels, n_classes, inside, int(self.digits), scale)
        self.__dict__.update(face_attributes(card, classes))
        self.__dict__.update(term_attributes(card, rows, task.weight, names, plain))
        if scale is not None:
            self.score_offset_ = scale.offset

    @property
    def terms_(self) -> list[dict[str, Any]]:
        """What each column of `term_coef_` multiplies, and in which faces."""
        check_is_fitted(self)
        terms = deepcopy(self._terms)
        if self._by_column:
            names = self._names() or repeat(None, self.n_features_in_)
            terms = [Term(j).to_dict(name) for j, name in enumerate(names)]
        for term, coef in zip(terms, self.term_coef_.T, strict=True):
            term["faces"] = np.flatnonzero(coef).tolist()
            if len(coef) > 1:
                term["classes"] = self.face_class_[coef != 0].tolist()
        return terms

    @property
    def term_coef_(self) -> Floats:
        """Each face's coefficient for each entry of `terms_`."""
        check_is_fitted(self)
        return self.coef_ if self._by_column else self._coef

    @property
    def coef_(self) -> Floats:
        """Each face's coefficient for each column, if the terms are the columns."""
        check_is_fitted(self)
        if not self._by_column:
            raise AttributeError(
                "This card has no coef_, since its terms are not the columns of X. Use "
                "term_coef_ with terms_, or feature_importances_ for the columns."
            )
        coef = np.zeros((len(self._coef), self.n_features_in_))
        coef[:, [term["column"] for term in self._terms]] = self._coef
        coef.flags.writeable = False  # it is a copy, so a change would be lost
        return coef

    @property
    def feature_importances_(self) -> Floats:
        """Each raw column's share of how far the columns move the faces' scores."""
        check_is_fitted(self)
        importances = np.zeros(self.n_features_in_)
        importances[list(self._importances)] = list(self._importances.values())
        return importances

    def predict_proba(self, X: TableLike) -> Floats:
        """Return the probability of each class.

        This is the logistic function of `decision_function`, or with three or more
        classes its softmax, softened as far as the training labels ask.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        decision = self.decision_function(X)
        return Link("softmax", self._calibration).probabilities(decision)

    def _names(self) -> list[str] | None:
        names = vars(self).get("feature_names_in_")
        return None if names is None else names.tolist()

    def _model(self) -> Model:
        model = super()._model()
        in_logits = model.points_per_logit == 1 and model.score_offset is None
        return replace(model, points_per_logit=None) if in_logits else model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags
