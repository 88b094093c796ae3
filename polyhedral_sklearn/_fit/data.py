"""The checked training data, and what the solver is told of its observations."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices, Labels, Matrix, draw, take
from .._core.problem import Dependence
from .._observations import Source, observe
from .._observations.coordinates import Reader, kernel_reader, read_columns
from .._observations.repeats import DistinctRows, Form, separate_repeats
from .._spaces.space import Space

# Statuses are about all rows, so an interpolated row keeps this share of its weight.
_TRACE = 1e-9
_MEAN_ROWS = 2048  # they place a mean to a fiftieth of a standard deviation
_NOUNS = {
    "rows": "distinct rows",
    "groups": "given groups",
    "order": "blocks of consecutive rows",
    "twins": "sets of near-twins",
}


class TrainingData(NamedTuple):
    """Checked input. `given` is X as it came, and `labels` index `classes`."""

    given: object
    X: Matrix
    form: Form
    classes: Labels
    labels: Indices
    weight: Floats
    groups: Indices | None = None


def class_means(data: TrainingData, rows: DistinctRows, weight: Floats) -> Floats:
    """Return each class's mean row, near enough for `inspection.reason_codes`."""
    means = np.zeros((len(data.classes), data.X.shape[1]))
    order = np.argsort(rows.labels, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(rows.labels[order])) + 1):
        drawn, share = draw(weight[own], _MEAN_ROWS)
        means[rows.labels[own[0]]] = (
            share / share.sum() @ take(data.X, rows.ids[own[drawn]])
        )
    return means


class Evidence(NamedTuple):
    """The weights of the distinct rows, how they depend, and what showed that."""

    weight: Floats
    dependence: Dependence = Dependence()
    source: Source = "rows"

    def describe(self) -> str:
        """Say what the folds are made of."""
        ids, _, interpolated = self.dependence
        real = (
            np.ones(len(self.weight), bool) if interpolated is None else ~interpolated
        )
        count = real.sum() if ids is None else len(np.unique(ids[real]))
        line = f"folds: {count} {_NOUNS[self.source]}"
        return line if real.all() else f"{line}, without {(~real).sum()} interpolated"


def gather_evidence(
    data: TrainingData, rows: DistinctRows, space: Space | None = None
) -> Evidence:
    """Find the observations in the columns of X, or else in the kernel's values."""
    read: Reader = partial(read_columns, data.X)
    if space is not None and data.form != "numbers":
        read = kernel_reader(space.gram, rows.of_each)
    ids, weight, source, _ = observe(read, rows, data.groups)
    interpolated = None if weight.all() else weight == 0
    dependence = Dependence(ids, separate_repeats(rows, data.groups), interpolated)
    if interpolated is not None:
        weight = np.where(interpolated, _TRACE * rows.weight, weight)
    return Evidence(weight, dependence, source)
