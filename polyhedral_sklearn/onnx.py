"""Importing this module teaches skl2onnx to convert the three classifiers.

It needs the ``onnx`` extra. The linear, RBF and polynomial kernels can be exported.

The graph has two outputs. ``label`` is the result of `predict`. ``probabilities`` has a
column for each class, and holds `predict_proba` where the classifier has it, and
otherwise `decision_function` (with two classes, its negative and then itself). The
graph computes in float64 whatever the input's type, as the classifiers do.

skl2onnx's options ``zipmap``, ``raw_scores``, ``nocl`` and ``output_class_labels`` all
apply. ``zipmap=True``, the default, turns float32 probabilities into a dict for each
row. Scores that are not probabilities stay a tensor, as those of `SVC` do, and so does
float64, which a ZipMap cannot hold.

Examples
--------
>>> import numpy as np
>>> from onnxruntime import InferenceSession
>>> from skl2onnx import to_onnx
>>> import polyhedral_sklearn.onnx
>>> X, y = np.float32([[0], [1], [2]]), ["out", "in", "out"]
>>> model = polyhedral_sklearn.ProperPolyhedralClassifier().fit(X, y)
>>> session = InferenceSession(to_onnx(model, X[:1]).SerializeToString())
>>> session.run(["label"], {"X": X})[0].tolist()
['out', 'in', 'out']
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from . import (
    ImproperPolyhedralClassifier,
    PolyhedralRuleClassifier,
    ProperPolyhedralClassifier,
)
from ._model.kernel_model import KernelModel
from ._model.model import NEVER, Model

try:
    from onnx import TensorProto
    from onnx.helper import np_dtype_to_tensor_dtype
    from skl2onnx import get_model_alias, update_registered_converter
    from skl2onnx._parse import _apply_zipmap
    from skl2onnx.common import data_types
except ImportError as error:
    raise ImportError(
        "polyhedral_sklearn.onnx needs skl2onnx. Install the package's 'onnx' extra, "
        "or run: pip install skl2onnx"
    ) from error

__all__: list[str] = []

_OPTIONS: dict[str, list[Any]] = {  # the first value of each is its default
    "zipmap": [True, False, "columns"],
    "raw_scores": [False, True],
    "nocl": [False, True],
    "output_class_labels": [False, True],
}

# Expanding |u − v|² errs by about 1e-16 |v|², so beyond this it is not expanded.
_FARTHEST_SQUARED = 1e6


class _Graph:
    """Adds nodes to skl2onnx's graph. An operand is a name or else a constant."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container

    def __call__(self, op: str, *operands: Any, into: Any = None, **more: Any) -> str:
        names = [v if isinstance(v, str) else self._constant(v) for v in operands]
        result: str = into.full_name if into else self._name(op)
        name = self._scope.get_unique_operator_name(op)
        self._container.add_node(op, names, [result], name=name, **more)
        return result

    def _constant(self, value: Any) -> str:
        value, name = np.asarray(value), self._name("constant")
        kind = np_dtype_to_tensor_dtype(value.dtype)
        # A sparse entry takes twice the room of a dense one.
        thin = value.ndim == 2 and 0 < 2 * np.count_nonzero(value) < value.size
        content = sparse.coo_matrix(value) if thin else value.ravel()
        self._container.add_initializer(name, kind, value.shape, content)
        return name

    def _name(self, seed: str) -> str:
        return str(self._scope.get_unique_variable_name(seed))


def _options(holder: Any, model: Any) -> Any:
    return holder.get_options(model, {key: v[0] for key, v in _OPTIONS.items()})


def _parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """Declare the operator and its outputs."""
    check_is_fitted(model)
    options = _options(scope, model)
    wide = any(isinstance(v.type, data_types.DoubleTensorType) for v in inputs)
    score_type = data_types.DoubleTensorType if wide else data_types.FloatTensorType
    zipmap = options["zipmap"]
    if zipmap is True and (wide or not hasattr(model, "predict_proba")):
        zipmap = False
    if zipmap and options["output_class_labels"]:
        raise ValueError("The option output_class_labels needs zipmap=False.")
    label_type = _label_type(model, options)
    outputs = {"label": label_type, "probabilities": score_type}
    if options["output_class_labels"]:
        outputs["class_labels"] = label_type
    operator = scope.declare_local_operator(get_model_alias(type(model)), model)
    operator.inputs = inputs
    for name, kind in outputs.items():
        operator.outputs.append(scope.declare_local_variable(name, kind()))
    if not zipmap:
        return operator.outputs
    return _apply_zipmap(zipmap, scope, model, score_type(), operator.outputs)


def _set_shapes(operator: Any) -> None:
    model = operator.raw_operator
    options = _options(operator.scope_inst, model)
    n_rows, n_classes = operator.inputs[0].get_first_dimension(), len(model.classes_)
    label, scores, *class_labels = operator.outputs
    label.set_type(_label_type(model, options)([n_rows]))
    scores.type.shape = [n_rows, n_classes]
    for output in class_labels:
        output.type.shape = [n_classes]


def _label_type(model: Any, options: dict[str, Any]) -> Any:
    is_text = _labels(model, options).dtype == object
    return data_types.StringTensorType if is_text else data_types.Int64TensorType


def _labels(model: Any, options: dict[str, Any]) -> Any:
    """Return the classes as int64, or else as strings."""
    classes = model.classes_
    labels = classes.tolist()
    if options["nocl"]:
        return np.arange(len(classes), dtype=np.int64)
    if all(isinstance(label, str) for label in labels):
        return classes.astype(object)
    if classes.dtype.kind in "biuf" and labels[0] >= -(2**63) and labels[-1] < 2**63:
        return classes.astype(np.int64)
    raise ValueError(
        f"ONNX labels are strings or int64, and cannot be {classes!r:.60}. Export "
        "their positions in classes_ instead, with the option nocl=True."
    )


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, graph = operator.raw_operator, _Graph(scope, container)
    options = _options(container, model)
    label, scores, *class_labels = operator.outputs
    labels = _labels(model, options)

    fitted = model._model()
    if not isinstance(fitted, KernelModel):
        raise ValueError("Terms other than X's own columns cannot be exported to ONNX.")
    rows = _rows(graph, model, operator.inputs)
    depth = _depths(graph, fitted, _face_scores(graph, fitted, rows))
    # Of equal scores ArgMax takes the first, as predict does.
    graph("Gather", labels, graph("ArgMax", depth, axis=1, keepdims=0), into=label)
    if hasattr(model, "predict_proba") and not options["raw_scores"]:
        depth = _probabilities(graph, fitted, depth)
    graph("Cast", depth, to=data_types.guess_proto_type(scores.type), into=scores)
    for output in class_labels:
        graph("Identity", labels, into=output)


def _rows(graph: _Graph, model: Any, inputs: Any) -> str:
    """Return the input as one table in float64. A frame is an input for each column."""
    by_name = {variable.raw_name: variable for variable in inputs}
    if by_name.keys() == set(names := getattr(model, "feature_names_in_", ())):
        inputs = [by_name[name] for name in names]
    widths = [variable.type.shape[-1] for variable in inputs if variable.type.shape]
    if widths and all(widths) and sum(widths) != model.n_features_in_:
        raise ValueError(
            f"The input has {sum(widths)} features, but {type(model).__name__} was "
            f"fitted on {model.n_features_in_}."
        )
    parts = [graph("Cast", v.full_name, to=TensorProto.DOUBLE) for v in inputs]
    return graph("Concat", *parts, axis=1)


def _face_scores(graph: _Graph, model: KernelModel, rows: str) -> str:
    name, params = model.kernel.name, model.kernel.params
    if name == "linear":
        coef = model.coef
    elif not (isinstance(name, str) and name in _KERNELS):
        raise ValueError(
            f"The kernel {name!r} cannot be exported to ONNX; only 'linear', 'rbf' and "
            "'poly' can." + (" A callable is Python code." if callable(name) else "")
        )
    elif not model.coef.size:  # no support rows, so every face is a constant
        coef = np.zeros((len(model.intercept), model.n_features))
    else:
        rows = _KERNELS[name](graph, rows, *_support(model), **params)
        coef = model.coef
    products = graph("MatMul", rows, coef.T.astype(np.float64))
    return graph("Add", products, model.intercept.astype(np.float64))


def _support(model: KernelModel) -> tuple[Any, Any]:
    """Return the support rows on the columns that they use, and a mask of those."""
    support = sparse.csr_matrix(model.support_vectors, dtype=np.float64)
    used = support.getnnz(axis=0) > 0
    used[0] = True  # runtimes differ on empty tensors
    return support[:, used].toarray(), used


def _columns(graph: _Graph, rows: str, mask: Any) -> str:
    if mask.all():
        return rows
    return graph("Gather", rows, np.flatnonzero(mask).astype(np.int64), axis=1)


def _poly(
    graph: _Graph,
    rows: str,
    support: Any,
    used: Any,
    gamma: float,
    degree: int,
    coef0: float,
) -> str:
    products = graph("MatMul", _columns(graph, rows, used), float(gamma) * support.T)
    return graph("Pow", graph("Add", products, float(coef0)), float(degree))


def _rbf(graph: _Graph, rows: str, support: Any, used: Any, gamma: float) -> str:
    """Return exp(−|u − v|²), for rows u and support rows v, centred and scaled."""
    centre, root = np.zeros(len(used)), np.sqrt(float(gamma))
    centre[used] = np.median(support, axis=0)
    U = graph("Mul", graph("Sub", rows, centre), np.full(len(used), root))
    V = (support - centre[used]) * root
    squares, norms = graph("Mul", U, U), (V * V).sum(axis=1)
    if norms.max() <= _FARTHEST_SQUARED:
        between = graph(
            "Sub", graph("MatMul", _columns(graph, U, used), 2 * V.T), norms
        )
        remaining = np.ones(len(used))
    else:
        shape = np.array([-1, 1, used.sum()], np.int64)
        gaps = graph(
            "Sub", graph("Reshape", _columns(graph, rows, used), shape), support
        )
        gaps = graph("Mul", gaps, root)
        sums = graph("MatMul", graph("Mul", gaps, gaps), -np.ones((used.sum(), 1)))
        between, remaining = graph("Flatten", sums, axis=1), 1.0 - used
    return graph(
        "Exp", graph("Sub", between, graph("MatMul", squares, remaining[:, None]))
    )


def _depths(graph: _Graph, model: Model, scores: str) -> str:
    """Return a column for each class: the least score among its polyhedron's faces."""
    counts = np.array([s.stop - s.start for s in model.polyhedra()], np.int64)
    starts = np.cumsum(counts) - counts
    # Take the k-th face of every polyhedron, or the last of one that has fewer.
    faces = (starts + np.minimum(k, counts - 1) for k in range(counts.max()))
    depth = graph("Min", *(graph("Gather", scores, kth, axis=1) for kth in faces))
    if not model.binary:
        return depth
    return graph("Mul", depth, np.where(np.arange(2) == model.inside, 1.0, -1))


def _probabilities(graph: _Graph, model: Model, depth: str) -> str:
    """Return the softmax of the depths, softened as `predict_proba` softens it."""
    assert model.link is not None
    sharpness, flat = model.link.params["sharpness"], model.link.params["flat"]
    possible = np.ones(2, dtype=bool)
    if model.binary:
        sharpness /= 2  # the logistic function of d is the softmax of (−d/2, d/2)
    else:
        possible = model.intercept[[s.start for s in model.polyhedra()]] != NEVER
    chance = graph("Softmax", graph("Mul", depth, sharpness), axis=1)
    uniform = possible / possible.sum()
    return graph("Add", graph("Mul", chance, 1 - flat), flat * uniform)


_KERNELS: dict[str, Any] = {"poly": _poly, "rbf": _rbf}

for _class in (
    ProperPolyhedralClassifier,
    ImproperPolyhedralClassifier,
    PolyhedralRuleClassifier,
):
    update_registered_converter(
        _class, _class.__name__, _set_shapes, _convert, parser=_parse, options=_OPTIONS
    )
