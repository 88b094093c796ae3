"""The one operator that stands for a classifier and the wrappers around it."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Literal

import numpy as np
from skl2onnx import get_model_alias
from skl2onnx._parse import _apply_zipmap, _parse_sklearn
from skl2onnx.common import data_types
from skl2onnx.common._container import ModelComponentContainer
from skl2onnx.common._topology import Operator, Scope, Variable
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.multiclass import OneVsRestClassifier

from .._core.arrays import Labels
from .._model.model import Model
from .._unwrap import Parts, fold_wrappers, relabelled, take_apart
from ._faces import face_scores
from ._graph import Graph, Inputs
from ._outputs import average, of_faces, one_vs_rest

OPTIONS: dict[str, list[Any]] = {  # the first value of each is its default
    "zipmap": [True, False, "columns"],
    "raw_scores": [False, True],
    "nocl": [False, True],
    "output_class_labels": [False, True],
}


@dataclass
class Export:
    """A model over the classifier's own columns, and skl2onnx's options for it.

    Its faces are not moved: a row is inside from the wrappers' `level` upwards. Its
    inputs are the `columns` of X, or else the outputs of an ensemble's members: the
    probabilities to `average`, or the scores and probabilities of `one_vs_rest`.
    """

    model: Model
    options: dict[str, Any]
    takes: Literal["columns", "average", "one_vs_rest"] = "columns"

    @classmethod
    def of(cls, parts: Parts, given: dict[str, Any] | None) -> "Export":
        """Return the export of an estimator's classifier and wrappers."""
        wrappers, inner = parts.wrappers, parts.inner
        if sum(isinstance(each, CalibratedClassifierCV) for each in wrappers) > 1:
            raise ValueError("One calibration around another cannot be exported.")
        model = relabelled(wrappers, inner)
        if wrappers and not isinstance(wrappers[0], CalibratedClassifierCV):
            moved = fold_wrappers(wrappers, inner)
            model = replace(model, level=moved.level, closed=moved.closed)
        return cls(model, {key: v[0] for key, v in OPTIONS.items()} | (given or {}))

    def labels(self) -> Labels:
        """Return the classes as int64 or strings, and last a label that is no class."""
        classes = self.model.classes
        labels = list(range(len(classes))) if self.options["nocl"] else classes.tolist()
        if all(isinstance(label, str) for label in labels):
            other = next(
                "?" * k for k in range(len(labels) + 1) if "?" * k not in labels
            )
            return np.array([*labels, other], object)
        is_number = self.options["nocl"] or classes.dtype.kind in "biuf"
        if is_number and labels[0] >= -(2**63) and labels[-1] < 2**63:
            spare = max(set(range(-1 - len(labels), 0)) - set(labels))
            return np.array([*map(int, labels), spare], np.int64)
        raise ValueError(
            f"ONNX labels are strings or int64, and cannot be {classes!r:.60}. Export "
            "their positions in classes_ instead, with the option nocl=True."
        )

    def label_type(self) -> type:
        """Return the class of the labels' tensor."""
        is_text = self.labels().dtype == object
        return data_types.StringTensorType if is_text else data_types.Int64TensorType


def members(model: BaseEstimator) -> list[BaseEstimator]:
    """Return the estimators of one polyhedral classifier each that a model joins."""
    if isinstance(model, OneVsRestClassifier):
        return list(model.estimators_)
    singles = []
    for pair in getattr(model, "calibrated_classifiers_", ()):
        singles.append(single := copy(model))
        single.calibrated_classifiers_ = [pair]
    return singles if len(singles) > 1 else [model]


def _declare(
    scope: Scope, export: Export, inputs: list[Variable], outputs: dict[str, type]
) -> list[Variable]:
    operator = scope.declare_local_operator(get_model_alias(Export), export)
    operator.inputs = inputs
    for name, kind in outputs.items():
        operator.outputs.append(scope.declare_local_variable(name, kind()))
    return operator.outputs


def _member_output(
    scope: Scope, parts: Parts, inputs: list[Variable], raw_scores: bool
) -> Variable:
    """Declare a member of an ensemble, and return its scores or probabilities."""
    member = Export.of(parts, {"nocl": True, "raw_scores": raw_scores})
    own = {"place": data_types.Int64TensorType, "part": data_types.DoubleTensorType}
    return _declare(scope, member, inputs, own)[1]


def parse(
    scope: Scope,
    model: BaseEstimator,
    inputs: list[Variable],
    custom_parsers: object = None,
) -> list[Variable]:
    """Declare the operator and its outputs, after any steps inside the wrappers."""
    each = list(map(take_apart, members(model)))
    export = Export.of(each[0], scope.get_options(model))
    if is_one_vs_rest := isinstance(model, OneVsRestClassifier):
        export.model = replace(export.model, classes=model.classes_)
    through = partial(_parse_sklearn, scope, custom_parsers=custom_parsers)
    tables = [reduce(lambda x, step: through(step, x), p.steps, inputs) for p in each]
    given = tables[0]
    if len(each) > 1:
        export.takes = "one_vs_rest" if is_one_vs_rest else "average"
        given = [
            _member_output(scope, parts, table, raw_scores)
            for raw_scores in ([True, False] if is_one_vs_rest else [False])
            for parts, table in zip(each, tables, strict=True)
        ]
    wide = any(isinstance(v.type, data_types.DoubleTensorType) for v in inputs)
    return _declare_outputs(scope, model, export, given, wide)


def _declare_outputs(
    scope: Scope,
    model: BaseEstimator,
    export: Export,
    inputs: list[Variable],
    wide: bool,
) -> list[Variable]:
    """Declare the outputs that the options ask for, in float64 if `wide`."""
    score_type = data_types.DoubleTensorType if wide else data_types.FloatTensorType
    zipmap = export.options["zipmap"]
    # A ZipMap holds only float32, and skl2onnx puts none on scores either.
    if zipmap is True and (wide or export.model.link is None):
        zipmap = False
    outputs = {"label": export.label_type(), "probabilities": score_type}
    if export.options["output_class_labels"]:
        if zipmap:
            raise ValueError("The option output_class_labels needs zipmap=False.")
        outputs["class_labels"] = export.label_type()
    result = _declare(scope, export, inputs, outputs)
    return (
        _apply_zipmap(zipmap, scope, model, score_type(), result) if zipmap else result
    )


def _export_of(operator: Operator) -> Export:
    """Return an operator's export. skl2onnx's ensembles declare operators unparsed."""
    if isinstance(estimator := operator.raw_operator, Export):
        return estimator
    floats = data_types.DoubleTensorType, data_types.FloatTensorType
    parts = take_apart(estimator)
    if parts.steps or not isinstance(operator.outputs[1].type, floats):
        raise ValueError(
            f"Inside another estimator, a {type(estimator).__name__} can be exported "
            "only if it holds no pipeline and its input is of floats."
        )
    return Export.of(parts, operator.scope_inst.get_options(estimator))


def set_shapes(operator: Operator) -> None:
    """Give the outputs their shapes."""
    export, n_rows = _export_of(operator), operator.inputs[0].get_first_dimension()
    label, scores, *class_labels = operator.outputs
    label.set_type(export.label_type()([n_rows]))
    scores.type.shape = [n_rows, len(export.model.classes)]
    for output in class_labels:
        output.type.shape = [len(export.model.classes)]


def convert(
    scope: Scope, operator: Operator, container: ModelComponentContainer
) -> None:
    """Add the nodes that compute the outputs."""
    export, graph = _export_of(operator), Graph(scope, container)
    model, labels = export.model, export.labels()
    label, scores, *class_labels = operator.outputs

    if export.takes == "columns":
        faces = face_scores(graph, Inputs(graph, operator.inputs, model), model)
        depth, chances, winner, refusal = of_faces(graph, model, faces)
    else:
        join = average if export.takes == "average" else one_vs_rest
        given = [variable.full_name for variable in operator.inputs]
        depth, chances, winner, refusal = join(graph, model, given)
    refused = graph.is_nan(graph("Gather", refusal, np.int64(0), axis=1))
    winner = graph("Where", refused, np.int64(len(model.classes)), winner)
    graph("Gather", labels, winner, into=label)
    second = depth if export.options["raw_scores"] else chances
    kind = data_types.guess_proto_type(scores.type)
    graph("Cast", graph("Add", second, refusal), to=kind, into=scores)
    for output in class_labels:
        graph("Identity", labels[:-1], into=output)
