"""From any pipeline, search, calibration or threshold to the one fitted model."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property

from scipy import sparse
from sklearn.base import BaseEstimator

from .._base import FaceClassifier
from .._model.kernel_model import KernelModel
from .._model.model import Model
from .._model.term_model import TermModel
from .._table import EXACT_INTEGERS, Cell, RawColumn, TableLike
from .scaling import Scaling
from .source import Source
from .steps import raw_column, trace
from .terms import Readable, fold_columns
from .traced import Continuous, Encoded, Traced, Unreadable, unfoldable
from .wrappers import (
    WRAPPERS,
    fold_wrappers,
    is_sampler,
    is_search,
    layers,
    transformers,
)


def read_model(estimator: BaseEstimator) -> TermModel:
    """Return what a linear estimator predicts, as terms of the raw table's columns."""
    return take_apart(estimator).read()


@dataclass(frozen=True)
class Parts:
    """A fitted estimator, taken apart.

    Attributes
    ----------
    classifier : FaceClassifier
        The polyhedral classifier at the centre.
    inner : Model
        Its own model, over the columns that the last step gives.
    wrappers, steps, searches : list
        The calibrations and thresholds, the transformers, and the searches, each
        outermost first.
    resampled : bool
        Whether a sampler, such as SMOTE, changed the rows that it was fitted on.
    """

    classifier: FaceClassifier
    inner: Model
    wrappers: list[BaseEstimator]
    steps: list[BaseEstimator]
    searches: list[BaseEstimator]
    resampled: bool

    @cached_property
    def model(self) -> Model:
        """What the estimator predicts. It runs the steps, so they may be any."""
        return fold_wrappers(self.wrappers, self._behind_steps)

    @cached_property
    def _behind_steps(self) -> Model:
        first = next((s for s in self.steps if hasattr(s, "n_features_in_")), None)
        model = replace(
            self.inner, prepare=lambda X: self.inner.prepare(self.transform(X))
        )
        if first is None:
            return model
        names = getattr(first, "feature_names_in_", None)
        names = None if names is None else list(names)
        return replace(model, n_features=first.n_features_in_, names=names)

    def transform(self, X: TableLike) -> TableLike:
        """Return the rows as the classifier is given them, leaving X as it is."""
        for step in self.steps:
            X = step.transform(deepcopy(X) if _works_in_place(step) else X)
        return X

    def read(self, fixed: Collection[int] = ()) -> TermModel:
        """Return what a linear estimator predicts, as terms of the raw columns.

        A branch that cannot be read is an error, unless it takes only `fixed` columns.
        The scores then leave its part out.
        """
        model = self.over_terms(fixed)
        for term in model.used_terms():
            if any(isinstance(x, int) and abs(x) >= EXACT_INTEGERS for x in term.cases):
                name = model.column_name(term.column)
                raise ValueError(
                    f"The column {name!r} has categories beyond 2**53, which a float "
                    "cannot tell apart. Convert them to text."
                )
        return fold_wrappers(self.wrappers, model)

    def over_terms(self, fixed: Collection[int] = ()) -> TermModel:
        """Return the classifier's model with the steps folded in, but no wrapper."""
        inner = self.inner
        if isinstance(inner, KernelModel) and not inner.kernel.has_coef:
            raise ValueError(
                "Only a model with kernel='linear' has flat faces in the units of X. "
                f"This one was fitted with kernel={inner.kernel.name!r}."
            )
        sources, columns = self._traced
        if isinstance(inner, TermModel):
            if any(s.read_as and s.kind == "text" and s.categories for s in sources):
                raise unfoldable(
                    "before the classifier",
                    "a column of text is both encoded and passed on as it is, and the "
                    "two read its spellings differently",
                )
            gappy = {j for j, raw in inner.schema.items() if raw.has_missing}
            columns = [
                columns[term.column].through_term(term, term.column in gappy)
                for term in inner.terms
            ]
        return fold_columns(self._behind_steps, _readable(columns, fixed), sources)

    @cached_property
    def schema(self) -> dict[int, RawColumn]:
        """What is known of the raw columns, as far as the steps can be read.

        It takes any kernel, and has the unused columns too. Unlike a term, it lists a
        category as the table holds it.
        """
        schema = {}
        for source in self._traced[0]:
            if (raw := source.describe()) != RawColumn():
                levels = (source.categories.get(x, x) for x in raw.levels)
                schema[source.position] = raw._replace(levels=tuple(levels))
        return schema

    @property
    def made_up(self) -> dict[int, set[Cell]]:
        """By raw column, the imputers' constants. The table may never hold them."""
        return {s.position: s.made_up for s in self._traced[0] if s.made_up}

    @property
    def met_nan_in_text(self) -> bool:
        """Whether the steps show that the table's missing text was NaN, not None."""
        return any(s.kind == "text" and s.met_nan for s in self._traced[0])

    def scalings(self) -> list[Scaling]:
        """Return how the steps scale each column that the classifier is given."""
        return [column.scaling for column in _readable(self._traced[1]).values()]

    def slopes(self) -> sparse.csr_array:
        """Return the matrix by which the steps multiply a change in a full row."""
        columns = list(_readable(self._traced[1]).values())
        if step := next((c.step for c in columns if c.step), None):
            raise unfoldable(step, "it is not linear in the columns of X")
        # What is still encoded is constant on rows with no missing value.
        slopes = [0.0 if isinstance(c, Encoded) else c.scaling.scale for c in columns]
        places = range(len(columns)), [c.source.position for c in columns]
        shape = len(columns), self._behind_steps.n_features
        return sparse.csr_array((slopes, places), shape)

    @cached_property
    def _traced(self) -> tuple[list[Source], list[Traced]]:
        """The raw columns, and as functions of them, those the classifier is given."""
        sources = [Source(j) for j in range(self._behind_steps.n_features)]
        columns: list[Traced] = [Continuous(source) for source in sources]
        try:
            for step in self.steps:
                columns = trace(step, columns)
        except ValueError as error:
            unreadable = Unreadable(frozenset(range(len(sources))), error)
            return sources, [unreadable] * self.inner.n_features
        if isinstance(self.inner, TermModel):
            for j, raw in self.inner.schema.items():
                if column := raw_column(columns[j]):
                    column.source.read_as, column.source.kind = raw, raw.kind
        return sources, columns


def _readable(
    columns: list[Traced], fixed: Collection[int] = ()
) -> dict[int, Readable]:
    """Return the readable columns by place. The others may take only `fixed` ones."""
    readable, held = {}, set(fixed)
    for j, column in enumerate(columns):
        if not isinstance(column, Unreadable):
            readable[j] = column
        elif not column.positions <= held:
            raise column.error
    return readable


def take_apart(estimator: BaseEstimator) -> Parts:
    """Return the parts of a fitted classifier, in any pipelines and wrappers."""
    *outer, last = list(layers(estimator)) or [estimator]
    if not isinstance(last, FaceClassifier):
        raise ValueError(
            "model must be a polyhedral classifier, or a pipeline, search, calibration "
            f"or threshold around one. Got {type(last).__name__}."
        )
    wrappers = [layer for layer in outer if isinstance(layer, WRAPPERS)]
    return Parts(
        classifier=last,
        inner=last._model(),
        wrappers=wrappers,
        steps=transformers(estimator),
        searches=list(filter(is_search, outer)),
        resampled=any(map(is_sampler, outer)),
    )


def _works_in_place(step: BaseEstimator) -> bool:
    params = step.get_params() if hasattr(step, "get_params") else {}
    return any(key.split("__")[-1] == "copy" and not params[key] for key in params)
