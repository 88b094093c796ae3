"""Adding nodes to skl2onnx's graph, and finding the columns among its inputs."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto
from onnx.helper import np_dtype_to_tensor_dtype
from scipy import sparse
from skl2onnx.common import data_types
from skl2onnx.common._container import ModelComponentContainer
from skl2onnx.common._topology import Scope, Variable

from .._model.model import Model

_PATTERN_OPSET = 20  # the first with RegexFullMatch


class Graph:
    """Adds nodes to skl2onnx's graph. An operand is a name or else a constant."""

    def __init__(self, scope: Scope, container: ModelComponentContainer) -> None:
        self._scope, self._container = scope, container

    def __call__(
        self, op: str, *operands: Any, into: Variable | None = None, **more: Any
    ) -> str:
        names = [v if isinstance(v, str) else self._constant(v) for v in operands]
        result: str = into.full_name if into else self._name(op)
        name = self._scope.get_unique_operator_name(op)
        self._container.add_node(op, names, [result], name=name, **more)
        return result

    def look_up(self, cells: str, numbers: Mapping[str, int]) -> str:
        """Return each string's number, or -1 if it has none."""
        return self(
            "LabelEncoder",
            cells,
            op_domain="ai.onnx.ml",
            op_version=2,
            keys_strings=list(numbers),
            values_int64s=list(numbers.values()),
            default_int64=-1,
        )

    @property
    def has_patterns(self) -> bool:
        """Whether the target opset has regular expressions, which `matches` needs."""
        return bool(self._container.main_opset >= _PATTERN_OPSET)

    def matches(self, cells: str, pattern: str) -> str:
        """Return which strings match a regular expression as a whole."""
        return self("RegexFullMatch", cells, op_version=_PATTERN_OPSET, pattern=pattern)

    def nan_if_not_finite(self, matrix: str, width: int) -> str:
        """Return a column that is 0 for a row of finite numbers, and else NaN."""
        return self("MatMul", self("Sub", matrix, matrix), np.ones((width, 1)))

    def is_nan(self, x: str) -> str:
        """Return which numbers are NaN. Early opsets have no IsNaN for float64."""
        return self("Not", self("Equal", x, x))

    def _constant(self, value: ArrayLike) -> str:
        value, name = np.asarray(value), self._name("constant")
        kind = np_dtype_to_tensor_dtype(value.dtype)
        # A sparse entry takes twice the room of a dense one.
        thin = value.ndim == 2 and 0 < 2 * np.count_nonzero(value) < value.size
        content = sparse.coo_matrix(value) if thin else value.ravel()
        self._container.add_initializer(name, kind, value.shape, content)
        return name

    def _name(self, seed: str) -> str:
        return str(self._scope.get_unique_variable_name(seed))


class Inputs:
    """The columns of X: in one tensor, or in several, as a frame has one for each.

    They `are_computed` if they come from the steps of a pipeline.
    """

    def __init__(self, graph: Graph, variables: list[Variable], model: Model) -> None:
        self._graph, self.name = graph, model.column_name
        self.are_computed = not all(variable.is_root for variable in variables)
        by_name = {variable.raw_name: variable for variable in variables}
        names = model.names or []
        widths = [(variable.type.shape or [None])[-1] for variable in variables]
        if set(widths) <= {1, None} and by_name.keys() & set(names):
            self._places = {
                j: (by_name[x], 0) for j, x in enumerate(names) if x in by_name
            }
            return
        widths = [x or (model.n_features if len(widths) == 1 else 1) for x in widths]
        if sum(widths) != model.n_features:
            raise ValueError(
                f"The input has {sum(widths)} features, but the model was fitted on "
                f"{model.n_features}."
            )
        pairs = zip(variables, widths, strict=True)
        self._places = dict(enumerate((v, k) for v, n in pairs for k in range(n)))

    def type(self, column: int) -> data_types.DataType:
        """Return the type of the tensor that holds a column."""
        if column not in self._places:
            raise ValueError(
                f"No input is named {self.name(column)!r}, which the model uses."
            )
        return self._places[column][0].type

    def text(self, column: int) -> str:
        """Return a column of strings as a vector."""
        variable, offset = self._places[column]
        return self._graph("Gather", variable.full_name, np.int64(offset), axis=1)

    def numbers(self, columns: Iterable[int]) -> str:
        """Return some columns as one table in float64."""
        graph, columns, parts = self._graph, list(columns), []
        for column in columns:
            if isinstance(self.type(column), data_types.StringTensorType):
                raise ValueError(
                    f"The input for the column {self.name(column)!r} holds strings, "
                    "but the model needs numbers there."
                )
        for name, group in groupby(columns, lambda j: self._places[j][0].full_name):
            offsets = np.array([self._places[j][1] for j in group], np.int64)
            cells = graph("Gather", name, offsets, axis=1)
            parts.append(graph("Cast", cells, to=TensorProto.DOUBLE))
        return graph("Concat", *parts, axis=1)

    def zeros(self) -> str:
        """Return a column of zeros, with as many rows as X."""
        graph, (variable, _) = self._graph, next(iter(self._places.values()))
        rows = graph(
            "Gather", graph("Shape", variable.full_name), np.zeros(1, np.int64)
        )
        shape = graph("Concat", rows, np.ones(1, np.int64), axis=0)
        return graph("Cast", graph("ConstantOfShape", shape), to=TensorProto.DOUBLE)
