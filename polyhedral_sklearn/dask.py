"""Fit on a Dask table that no one machine holds. This needs the ``dask`` extra."""

import warnings
from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.utils import check_random_state

from ._cluster.judge import Judge
from ._cluster.partitions import partitions
from ._cluster.sample import Quota
from ._cluster.survey import Survey, survey
from ._core.arrays import Indices
from ._fit.estimator import PolyhedralClassifier
from ._rules._classifier import PolyhedralRuleClassifier
from ._validation import is_integer

__all__ = ["fit"]

Estimator = TypeVar("Estimator", bound=PolyhedralClassifier | PolyhedralRuleClassifier)

_MOST_PASSES = 6
_EXACT_NODES = 64
_CLEARLY_WORSE = 5e-4  # a rise in the error rate on the whole table


def fit(
    estimator: Estimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    max_rows: int = 200_000,
) -> Estimator:
    """Fit a classifier to partitioned rows, holding only a sample of them at a time.

    The time is that of two to six passes over the table, on the current Dask scheduler,
    and of a fit to `max_rows` rows between them. The first sample favours rare classes,
    and later ones also the rows near the last model's margin. Their weights stand for
    all the rows. A table of at most `max_rows` rows is fitted whole.

    ``status_`` and ``margin_`` are true of all the rows. ``support_`` and
    ``certificate_`` name rows by their position in the whole table. The same
    ``random_state`` and partitions give the same model.

    Parameters
    ----------
    estimator : classifier
        A proper, improper or rule classifier. It is fitted in place, and left as it was
        if the fit fails.
    X : Dask array or frame of shape (n_samples, n_features)
        The rows. Partitions may be empty, sorted by label or of unknown length, but
        must be the same each time that they are computed.
    y : Dask array or series of shape (n_samples,)
        The labels, partitioned as X is.
    sample_weight : Dask array or series of shape (n_samples,), default=None
        Non-negative weights, partitioned as X is.
    max_rows : int, default=200_000
        About the most rows that this process holds.

    Returns
    -------
    estimator : classifier
        The same estimator, fitted. It no longer needs Dask.

    Examples
    --------
    >>> import dask.array as da
    >>> import polyhedral_sklearn.dask
    >>> X = da.random.default_rng(0).uniform(size=(20_000, 2), chunks=5000)
    >>> y = X[:, 0] > 0.5
    >>> model = polyhedral_sklearn.ProperPolyhedralClassifier(t=1)
    >>> model = polyhedral_sklearn.dask.fit(model, X, y, max_rows=1000)
    >>> model.predict([[0.4, 0.9], [0.6, 0.1]]).tolist()
    [False, True]
    """
    _check(estimator, max_rows)
    table = _Table(partitions(X, y, sample_weight), estimator, int(max_rows))
    last = table.fit(table.survey(None))
    if not last.whole and isinstance(estimator, PolyhedralClassifier):
        last = _best(list(_audited_rounds(table, last)))
    elif not last.whole:  # rules have no status, which spares a pass
        last = table.fit(table.survey(last.judge))
    for caught in last.warnings:
        warnings.warn(caught.message, stacklevel=2)
    estimator.__dict__ = vars(last.estimator)
    return estimator


def _check(estimator: Any, max_rows: Any) -> None:
    if not isinstance(estimator, PolyhedralClassifier | PolyhedralRuleClassifier):
        raise TypeError(
            "The estimator must be a proper, improper or rule classifier, got "
            f"{type(estimator).__name__}. Apply a pipeline's other steps to the "
            "partitions first."
        )
    if getattr(estimator, "kernel", None) == "precomputed":
        raise ValueError("A precomputed kernel cannot be fitted by partition.")
    if not is_integer(max_rows, 8):
        raise ValueError(f"max_rows must be an integer >= 8. Got {max_rows!r}.")


class _Round(NamedTuple):
    """A fit to the rows at `places` in the table, which may be the `whole` of it."""

    estimator: Any
    judge: Judge
    places: Indices
    whole: bool
    warnings: list[warnings.WarningMessage]


class _Table:
    """The partitions, and the passes that have been made over them."""

    def __init__(self, parts: list[Any], estimator: Any, max_rows: int) -> None:
        self._parts, self._estimator, self._max_rows = parts, estimator, max_rows
        self._seed = int(check_random_state(estimator.random_state).randint(2**31 - 1))
        self._lengths: list[int] = []
        self._judges: list[Judge] = []
        self.passes = 0

    def survey(self, judge: Judge | None) -> Survey:
        """Make a pass. Up to half of the sample is near the margin of `judge`'s model.

        Rows that a consistent model needed stay in later samples, or they could cycle.
        """
        near = 0
        if judge is not None:
            earlier = [each for each in self._judges if each.consistent.any()]
            self._judges, near = [*earlier, judge], self._max_rows // 2
        quota = Quota(self._max_rows - near, near)
        found = survey(self._parts, quota, self._seed, self._judges)
        if self.passes and found.lengths != self._lengths:
            raise ValueError(
                "The partitions changed length between passes. Persist the table, or "
                "seed whatever makes it."
            )
        self._lengths, self.passes = found.lengths, self.passes + 1
        return found

    def fit(self, found: Survey, **budget: int) -> _Round:
        """Fit a copy of the estimator to a sample, within `budget` if there is one."""
        if found.sample is None:
            raise ValueError("X has no rows.")
        rows, weight = found.sample.rows, found.sample.weights()
        # Only the last fit's warnings are about the model that the user gets.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fitted = copy(self._estimator).set_params(**budget)
            fitted.fit(rows.X, rows.y, weight)
        fitted.set_params(**{name: getattr(self._estimator, name) for name in budget})
        whole = len(weight) == sum(found.lengths)
        judge = Judge.of(fitted, rows, weight)
        return _Round(fitted, judge, found.places(rows), whole, caught)


def _audited_rounds(table: _Table, last: _Round) -> Iterator[tuple[float, _Round]]:
    """Yield the first fit and those after it, with their errors on the whole table.

    There is a second, and another for as long as a model that is consistent on its
    sample errs elsewhere. The next sample holds those errors, as in Clarkson's method.
    """
    while True:
        found = table.survey(last.judge)
        error, score, margin = found.audit
        wrong = last.judge.consistent & (score <= 0)
        _restate(last.estimator, last.places, wrong, margin)
        yield error, last
        if table.passes == _MOST_PASSES or (table.passes > 2 and not wrong.any()):
            return
        last = _refit(table, found, last)
        del found  # or two samples would be held during the next pass


def _refit(table: _Table, found: Survey, before: _Round) -> _Round:
    """Fit again, and try an exact budget if that loses consistency without a proof.

    A sample that is rich in the last model's errors makes clean rows look noisy to the
    estimator's held-out folds. An exact budget leaves the judging to the next pass.
    """
    plain, old = table.fit(found), before.estimator
    lost = before.judge.consistent & (plain.estimator.status_ == "undecided")
    if not lost.any() or {old.max_nodes, getattr(old, "max_faces", "auto")} != {"auto"}:
        return plain
    if hasattr(old, "max_faces"):
        exact = table.fit(found, max_faces=2 * int(np.max(old.n_faces_)) + (old.t or 0))
    else:
        exact = table.fit(found, max_nodes=_EXACT_NODES)
    return exact if exact.judge.consistent[lost].all() else plain


def _best(rounds: list[tuple[float, _Round]]) -> _Round:
    """Return the latest fit, unless the hard rows in its sample have misled it."""
    least = min(error for error, _ in rounds)
    most = least + _CLEARLY_WORSE if least else 0
    return next(each for error, each in reversed(rounds) if error <= most)


def _restate(model: Any, places: Indices, wrong: Any, margin: Any) -> None:
    """Make what a fit says of its sample true of the table.

    A refutation needs no check: rows that cannot be separated stay so among more rows.
    """
    status = np.where(wrong, "undecided", model.status_)
    margin = np.minimum(model.margin_, margin)
    proofs = model.certificate_
    if len(model.classes_) == 2:
        model.status_, model.margin_ = status.item(), margin.item()
        model.certificate_ = _renumbered(proofs, places)
    else:
        model.status_, model.margin_ = status, margin
        model.certificate_ = [_renumbered(proof, places) for proof in proofs]
    model.support_ = places[model.support_]
    model._training["weighted"] = True  # so `bounds` does not take it for a plain draw


def _renumbered(certificate: Any, places: Indices) -> Any:
    if certificate is None:
        return None
    tree = certificate["tree"].astype(np.int64)
    tree[tree >= 0] = places[tree[tree >= 0]]
    return certificate | {"tree": tree, "rows": places[certificate["rows"]]}
