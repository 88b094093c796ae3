"""Importing this module teaches skl2onnx to convert the classifiers.

It needs the ``onnx`` extra. Every kind of term and the linear, RBF and polynomial
kernels can be exported, bare or in pipelines, calibration and thresholds.

The graph has two outputs. ``label`` is the result of `predict`. ``probabilities`` has a
column for each class, and holds `predict_proba` where the model has it, and otherwise
`decision_function` (with two classes, its negative and then itself). The graph computes
in float64 whatever the input's type, as the classifiers do. A row for which the model
has no answer gets NaN scores, and a label that is no class: ``""`` or -1.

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

from collections.abc import Callable

from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from .. import (
    ImproperPolyhedralClassifier,
    PolyhedralRuleClassifier,
    PolyhedralSubtypeClassifier,
    ProperPolyhedralClassifier,
)

try:
    from skl2onnx import update_registered_converter, update_registered_parser
    from skl2onnx._parse import _parse_sklearn
    from skl2onnx.common._topology import Scope, Variable

    from ._ensembles import ENSEMBLES, parse_composite
    from ._operator import OPTIONS, Export, convert, parse, set_shapes
except ImportError as error:
    raise ImportError(
        "polyhedral_sklearn.onnx needs skl2onnx. Install the package's 'onnx' extra, "
        "or run: pip install skl2onnx"
    ) from error

__all__: list[str] = []


def _parse_frozen(
    scope: Scope,
    model: BaseEstimator,
    inputs: list[Variable],
    custom_parsers: object = None,
) -> list[Variable]:
    scope.add_options(id(model.estimator), scope.get_options(model) or None)
    return _parse_sklearn(scope, model.estimator, inputs, custom_parsers)


def _register(kind: type, parser: Callable[..., list[Variable]] = parse) -> None:
    alias = f"Polyhedral{kind.__name__}"
    update_registered_converter(
        kind, alias, set_shapes, convert, parser=parser, options=OPTIONS
    )


for _kind in (
    ProperPolyhedralClassifier,
    ImproperPolyhedralClassifier,
    PolyhedralRuleClassifier,
    PolyhedralSubtypeClassifier,
    FixedThresholdClassifier,
    Export,
):
    _register(_kind)
_register(FrozenEstimator, _parse_frozen)
for _kind in CalibratedClassifierCV, TunedThresholdClassifierCV, *ENSEMBLES:
    update_registered_parser(_kind, parse_composite)
