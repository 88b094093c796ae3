"""From any pipeline, search, calibration or threshold to the one fitted model."""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from scipy import sparse

from .._base import FaceClassifier
from .._model.kernel_model import KernelModel
from .._model.model import Model
from .._model.term_model import RawColumn, TermModel
from ._columns import Column, through_term, unfoldable
from ._steps import trace
from ._terms import fold_columns
from ._wrappers import WRAPPERS, fold_wrappers, layers


def read_model(estimator: Any) -> TermModel:
    """Return what a linear estimator predicts, as terms of the raw table's columns."""
    parts = take_apart(estimator)
    return fold_wrappers(parts.wrappers, parts.over_terms())


@dataclass(frozen=True)
class Parts:
    """An estimator's wrappers and steps, in order, and its classifier's own model."""

    wrappers: list[Any]
    steps: list[Any]
    inner: Model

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

    def transform(self, X: Any) -> Any:
        """Return the rows as the classifier is given them, leaving X as it is."""
        for step in self.steps:
            X = step.transform(deepcopy(X) if _works_in_place(step) else X)
        return X

    @cached_property
    def inputs(self) -> list[Column]:
        """The columns that the classifier is given, as functions of the table's."""
        columns = [Column(j) for j in range(self._behind_steps.n_features)]
        for step in self.steps:
            columns = trace(step, columns)
        return columns

    @cached_property
    def columns(self) -> list[Column]:
        """The columns of a linear classifier's `coef_`, in the same way."""
        if not isinstance(self.inner, TermModel):
            return self.inputs
        gappy = {j for j, raw in self.inner.schema.items() if raw.has_missing}
        return [
            through_term(self.inputs[term.column], term, term.column in gappy)
            for term in self.inner.terms
        ]

    def over_terms(self) -> TermModel:
        """Return the classifier's model with the steps folded in, but no wrapper."""
        inner, seen = self.inner, defaultdict[int, list[RawColumn]](list)
        if isinstance(inner, KernelModel) and not inner.kernel.has_coef:
            raise ValueError(
                "Only a model with kernel='linear' has flat faces in the units of X. "
                f"This one was fitted with kernel={inner.kernel.name!r}."
            )
        if isinstance(inner, TermModel):
            for j, raw in inner.schema.items():
                if self.inputs[j].is_raw():
                    seen[self.inputs[j].source].append(raw)
        return fold_columns(self._behind_steps, self.columns, seen)

    def slopes(self) -> Any:
        """Return the matrix by which the steps multiply a change in a full row."""
        columns = self.inputs
        if step := next((c.step for c in columns if c.step), None):
            raise unfoldable(step, "it is not linear in the columns of X")
        # What is still encoded is constant on rows with no missing value.
        slopes = [0.0 if c.encoding else c.scale for c in columns]
        places = range(len(columns)), [c.source for c in columns]
        shape = len(columns), self._behind_steps.n_features
        return sparse.csr_array((slopes, places), shape)


def take_apart(estimator: Any) -> Parts:
    """Return the parts of a fitted classifier, in any pipelines and wrappers."""
    *outer, last = list(layers(estimator)) or [estimator]
    if not isinstance(last, FaceClassifier):
        raise ValueError(
            "model must be a polyhedral classifier, or a pipeline, search, calibration "
            f"or threshold around one. Got {type(last).__name__}."
        )
    wrappers = [layer for layer in outer if isinstance(layer, WRAPPERS)]
    steps = [layer for layer in outer if not isinstance(layer, WRAPPERS)]
    return Parts(wrappers, steps, last._model())


def _works_in_place(step: Any) -> bool:
    params = step.get_params() if hasattr(step, "get_params") else {}
    return any(key.split("__")[-1] == "copy" and not params[key] for key in params)
