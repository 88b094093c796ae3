"""Fit on a Dask table that no one machine holds. This needs the ``dask`` extra."""

from collections.abc import Hashable, Iterator
from copy import copy
from typing import Any, NamedTuple, TypeVar

import numpy as np
from dask.delayed import Delayed
from sklearn.utils import check_random_state

from ._cluster.judge import Judge, Learner
from ._cluster.partitions import Collection, partitions
from ._cluster.sample import Quota, RankedRows, label_codes
from ._cluster.survey import Survey, survey
from ._core.arrays import Floats, Indices, Mask
from ._fit.estimator import PolyhedralClassifier
from ._observations import find_observations
from ._rules._inputs import read_rows
from ._table import column_names
from ._validation.parameters import check_integer
from ._validation.rows import as_numbers, holds_objects
from ._warnings import held_warnings, warn

__all__ = ["fit"]

Estimator = TypeVar("Estimator", bound=Learner)

_MOST_PASSES = 6  # clean rows seldom need more; after these the status says so
_CLEARLY_WORSE = 5e-4  # a rise in the error rate on the whole table
_FEWEST_ROWS = 8  # half of a sample is drawn by class: two rows of each of two


def fit(
    estimator: Estimator,
    X: Collection,
    y: Collection | Hashable,
    sample_weight: Collection | Hashable = None,
    groups: Collection | Hashable = None,
    *,
    max_rows: int = 200_000,
) -> Estimator:
    """Fit a classifier to partitioned rows, holding only a sample of them at a time.

    The time is that of two to six passes over the table, on the current Dask scheduler,
    and of a fit to `max_rows` rows between them. The first sample favours rare classes,
    and later ones also the rows near the last model's margin. Their weights stand for
    all the rows, and are not counted as evidence. A table of at most `max_rows` rows is
    fitted whole, exactly as in memory.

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
    y : str, or Dask array or series of shape (n_samples,)
        The name of the column of X that holds the labels, which is then no feature. Or
        the labels themselves, partitioned as X is and in the same order.
    sample_weight : str, or Dask array or series of shape (n_samples,), default=None
        Non-negative weights, given in either of the ways that y is.
    groups : str, or Dask array or series of shape (n_samples,), default=None
        A label for each row, such as its patient, given in either of those ways. Rows
        that share one are a single observation, in whichever partitions they lie.
        Without it, the fit looks for dependent rows in the table's order.
    max_rows : int, default=200_000
        About the most rows that this process holds.

    Returns
    -------
    estimator : classifier
        The same estimator, fitted. It no longer needs Dask.

    Examples
    --------
    >>> import dask.array as da
    >>> import dask.dataframe as dd
    >>> import pandas as pd
    >>> import polyhedral_sklearn.dask
    >>> X = da.random.default_rng(0).uniform(size=(20_000, 2), chunks=5000)
    >>> table = dd.from_dask_array(X, columns=["heat", "flow"])
    >>> table["passed"] = table["heat"] > 0.5
    >>> model = polyhedral_sklearn.ProperPolyhedralClassifier(t=1)
    >>> model = polyhedral_sklearn.dask.fit(model, table, "passed", max_rows=1000)
    >>> new = pd.DataFrame({"heat": [0.4, 0.6], "flow": [0.9, 0.1]})
    >>> model.predict(new).tolist()
    [False, True]
    """
    _check(estimator, max_rows)
    parts = partitions(X, y=y, sample_weight=sample_weight, groups=groups)
    table = _PartitionedTable(parts, estimator, int(max_rows))
    last = table.fit(table.survey(None))
    if last.whole:
        table.survey(None)  # only to see that the rows keep the positions they had
    elif isinstance(estimator, PolyhedralClassifier):
        last = _best(list(_audited_rounds(table, last)))
    else:  # rules have no status, which spares a pass
        last = table.fit(table.survey(last.judge))
    for warning in last.warnings:
        warn(str(warning), type(warning))
    estimator.__dict__ = last.estimator.__dict__
    return estimator


def _check(estimator: Learner, max_rows: int) -> None:
    if not isinstance(estimator, Learner):
        raise TypeError(
            "The estimator must be a proper, improper or rule classifier, got "
            f"{type(estimator).__name__}. Apply a pipeline's other steps to the "
            "partitions first."
        )
    if getattr(estimator, "kernel", None) == "precomputed":
        raise ValueError("A precomputed kernel cannot be fitted by partition.")
    check_integer("max_rows", max_rows, _FEWEST_ROWS)


class _Round(NamedTuple):
    """A fit to the rows at `places` in the table, which may be the `whole` of it."""

    estimator: Learner
    judge: Judge
    places: Indices
    whole: bool
    warnings: list[Warning]


class _PartitionedTable:
    """The partitions, and the passes that have been made over them."""

    def __init__(self, parts: list[Delayed], estimator: Learner, max_rows: int) -> None:
        self._parts, self._estimator, self._max_rows = parts, estimator, max_rows
        self._seed = int(check_random_state(estimator.random_state).randint(2**31 - 1))
        self._fingerprints: list[tuple[int, str]] = []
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
        if self.passes and found.fingerprints != self._fingerprints:
            raise ValueError(
                "The partitions changed length, order or values between passes, as "
                "those of a merge or a shuffle do. Fit to table.persist(), write the "
                "table to Parquet first, or seed whatever makes it."
            )
        self._fingerprints, self.passes = found.fingerprints, self.passes + 1
        return found

    def fit(self, found: Survey) -> _Round:
        """Fit a copy of the estimator to a sample."""
        if found.sample is None:
            raise ValueError("X has no rows.")
        rows, weight = found.sample.rows, found.sample.weights()
        whole, groups = len(weight) == found.starts[-1], rows.groups
        fitted = copy(self._estimator)
        if groups is None and not whole:
            with held_warnings():  # the fit reads the rows again
                groups = _observations_of_sample(fitted, rows)
        # Only the last fit's warnings are about the model that the user gets.
        with held_warnings() as warnings:
            fitted.fit(rows.X, rows.y, weight, groups)
        places = found.starts[rows.partition] + rows.position
        return _Round(fitted, Judge.of(fitted, rows, weight), places, whole, warnings)


def _observations_of_sample(estimator: Learner, rows: RankedRows) -> Indices | None:
    """Return groups for a sample, so that its weights are not taken for more rows.

    The sample is in the table's order. Rows that still depend on each other after the
    thinning are found as they are in memory, and any other is a group of its own.
    """
    if not isinstance(estimator, PolyhedralClassifier):
        X = read_rows(rows.X, estimator.missing_values, column_names(rows.X)).values
    elif callable(estimator.kernel) and holds_objects(rows.X, finite=True):
        return None  # only the fit can compare such rows, through its kernel
    else:
        X = as_numbers(rows.X, estimator)
    labels, has_weight = label_codes(rows.y)[0], np.sign(rows.weight)
    ids = find_observations(X, labels, has_weight, None).ids
    return np.arange(len(labels)) if ids is None else ids


def _audited_rounds(
    table: _PartitionedTable, last: _Round
) -> Iterator[tuple[float, _Round]]:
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
        last = table.fit(found)
        del found  # or two samples would be held during the next pass


def _best(rounds: list[tuple[float, _Round]]) -> _Round:
    """Return the latest fit, unless the hard rows in its sample have misled it."""
    least = min(error for error, _ in rounds)
    most = least + _CLEARLY_WORSE if least else 0
    return next(each for error, each in reversed(rounds) if error <= most)


def _restate(
    model: PolyhedralClassifier, places: Indices, wrong: Mask, margin: Floats | float
) -> None:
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


def _renumbered(
    certificate: dict[str, Any] | None, places: Indices
) -> dict[str, Any] | None:
    """Return a proof about a sample as one about the table."""
    if certificate is None:
        return None
    tree = certificate["tree"].astype(np.int64)
    tree[tree >= 0] = places[tree[tree >= 0]]
    return certificate | {"tree": tree, "rows": places[certificate["rows"]]}
