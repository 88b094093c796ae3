"""From the faces' scores to depths, probabilities and the winning class, in ONNX."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from .._core.arrays import Floats
from .._model.model import NEVER, Model
from ._graph import Graph


class Outputs(NamedTuple):
    """The names of the tensors that the graph's outputs are made of."""

    depth: str  # `decision_function`, with a column for each class
    chances: str  # `predict_proba`, or the depth if the model has none
    winner: str  # the position of the predicted class
    # Min, Softmax and ArgMax may each lose a NaN, so this column carries it past them.
    refusal: str


def of_faces(graph: Graph, model: Model, faces: str) -> Outputs:
    """Return the outputs of one model, given its faces' scores."""
    depth = _depths(graph, model, faces)
    chances = _probabilities(graph, model, depth) if model.link else depth
    refusal = graph.nan_if_not_finite(faces, len(model.intercept))
    return Outputs(depth, chances, _winners(graph, model, depth, chances), refusal)


def average(graph: Graph, model: Model, members: list[str]) -> Outputs:
    """Return the outputs of a calibration that averages its members' probabilities."""
    chances = graph("Div", graph("Sum", *members), float(len(members)))
    refusal = graph.nan_if_not_finite(chances, len(model.classes))
    winner = graph("ArgMax", chances, axis=1, keepdims=0)
    return Outputs(chances, chances, winner, refusal)


def one_vs_rest(graph: Graph, model: Model, members: list[str]) -> Outputs:
    """Return the outputs of one member for each class: all scores, then all chances."""
    size = len(model.classes)
    own = [graph("Gather", each, np.ones(1, np.int64), axis=1) for each in members]
    depth, chances = (graph("Concat", *x, axis=1) for x in (own[:size], own[size:]))
    if model.link:
        chances = graph("Div", chances, graph("MatMul", chances, np.ones((size, 1))))
    winner = graph("ArgMax", depth, axis=1, keepdims=0)
    return Outputs(depth, chances, winner, graph.nan_if_not_finite(depth, size))


def _depths(graph: Graph, model: Model, scores: str) -> str:
    """Return a column for each class: the least score among its polyhedron's faces."""
    counts = np.array([s.stop - s.start for s in model.polyhedra()], np.int64)
    starts = np.cumsum(counts) - counts
    # Take the k-th face of every polyhedron, or the last of one that has fewer.
    faces = (starts + np.minimum(k, counts - 1) for k in range(counts.max()))
    depth = graph("Min", *(graph("Gather", scores, kth, axis=1) for kth in faces))
    if not model.binary:
        return depth
    return graph("Mul", depth, np.where(np.arange(2) == model.inside, 1.0, -1))


def _winners(graph: Graph, model: Model, depth: str, chances: str) -> str:
    """Return each row's position in the classes. `model` knows the wrappers' level."""
    # Of equal scores ArgMax takes the first, as predict does.
    if model.level is None and model.link and model.link.method != "softmax":
        return graph("ArgMax", chances, axis=1, keepdims=0)
    if not model.binary:
        return graph("ArgMax", depth, axis=1, keepdims=0)
    own, level = (
        graph("Gather", depth, np.int64(model.inside), axis=1),
        model.level or 0,
    )
    if model.closed:
        inside = graph("Not", graph("Less", own, float(level)))
    else:
        inside = graph("Greater", own, float(level))
    return graph("Where", inside, np.int64(model.inside), np.int64(1 - model.inside))


def _probabilities(graph: Graph, model: Model, depth: str) -> str:
    """Return what `predict_proba` of the outermost model gives."""
    assert model.link is not None
    method, params = model.link
    if softmax := model.link.as_softmax(model.binary):
        return _softened(graph, model, depth, **softmax)
    curve, size = _sigmoid if method == "sigmoid" else _polyline, len(model.classes)
    each = [
        curve(graph, graph("Gather", depth, np.array([k], np.int64), axis=1), *numbers)
        for k, numbers in enumerate(params["curves"], start=int(model.binary))
    ]
    if model.binary:
        return graph("Concat", graph("Sub", 1.0, each[0]), each[0], axis=1)
    chances = graph("Concat", *each, axis=1)
    total = graph("MatMul", chances, np.ones((size, 1)))
    some = graph("Greater", total, 0.0)
    return graph("Where", some, graph("Div", chances, total), 1 / size)


def _softened(
    graph: Graph, model: Model, depth: str, sharpness: float, flat: float
) -> str:
    possible = np.ones(2, dtype=bool)
    if model.binary:
        sharpness /= 2  # the logistic function of d is the softmax of (−d/2, d/2)
    else:
        possible = model.intercept[[s.start for s in model.polyhedra()]] != NEVER
    chance = graph("Softmax", graph("Mul", depth, sharpness), axis=1)
    uniform = possible / possible.sum()
    return graph("Add", graph("Mul", chance, 1 - flat), flat * uniform)


def _sigmoid(graph: Graph, x: str, slope: float, offset: float) -> str:
    exponent = graph("Add", graph("Mul", x, float(slope)), float(offset))
    return graph("Div", 1.0, graph("Add", graph("Exp", exponent), 1.0))


def _polyline(graph: Graph, x: str, knots: Floats, heights: Floats) -> str:
    """Interpolate between the knots, and stay level beyond them."""
    knots, heights = knots.astype(np.float64), heights.astype(np.float64)
    slopes = np.r_[0.0, np.diff(heights) / np.diff(knots), 0.0]
    passed = graph("Cast", graph("Not", graph("Less", x, knots)), to=TensorProto.DOUBLE)
    count = graph("MatMul", passed, np.ones((len(knots), 1)))
    piece = graph("Cast", count, to=TensorProto.INT64)
    start, height, slope = (
        graph("Gather", table, piece)
        for table in (np.r_[knots[0], knots], np.r_[heights[0], heights], slopes)
    )
    return graph("Add", height, graph("Mul", slope, graph("Sub", x, start)))
