"""The faces' scores in ONNX. They are NaN for a row that `predict` would refuse."""

import re
from functools import partial, reduce
from itertools import groupby
from math import inf

import numpy as np
from onnx import TensorProto
from scipy import sparse
from skl2onnx.common import data_types

from .._core.arrays import Floats, Mask
from .._model.kernel_model import KernelModel
from .._model.model import Model
from .._model.term import Term
from .._model.term_model import TermModel
from .._table import RawColumn, fold_text
from .._table.float32 import STEPS_ERROR
from .._unwrap import PLAIN, Spellings
from ._graph import Graph, Inputs

# A tensor of strings has no null. onnxruntime writes Python's missing values like this.
_MISSING_TEXT = "", "nan", "None", "<NA>"
# Expanding |u − v|² errs by about 1e-16 |v|², so beyond this it is not expanded.
_FARTHEST_SQUARED = 1e6


def face_scores(graph: Graph, inputs: Inputs, model: Model) -> str:
    """Return the scores, of shape (n_rows, n_faces), from the columns that they use."""
    if isinstance(model, KernelModel):
        _check_kernel(model.kernel.name)
    if not model.coef.any():
        products = inputs.zeros()
    elif isinstance(model, TermModel):
        products = _sum_of_terms(graph, inputs, model)
    else:
        assert isinstance(model, KernelModel)
        products = _kernel_products(graph, inputs, model)
    return graph("Add", products, model.intercept.astype(np.float64))


def _sum_of_terms(graph: Graph, inputs: Inputs, model: TermModel) -> str:
    """Add up the terms in the order that `predict` does, so that ties fall alike."""
    total = inputs.zeros()
    used = sorted(model.used(), key=lambda k: model.terms[k].column)
    for column, group in groupby(used, lambda k: model.terms[k].column):
        pairs = [(model.terms[k], model.coef[:, k]) for k in group]
        raw = model.schema.get(column, RawColumn(pairs[0][0].kind))
        _check_type(inputs, column, raw)
        if raw.kind == "text":
            part = _categories(graph, inputs.text(column), pairs, raw)
        else:
            x = inputs.numbers([column])
            if inputs.are_computed:
                x = _with_exact_codes(graph, x, raw)
            products = (graph("Mul", _term(graph, x, t), c) for t, c in pairs)
            part = reduce(partial(graph, "Add"), products)
        total = graph("Add", total, part)
    return total


def _check_type(inputs: Inputs, column: int, raw: RawColumn) -> None:
    floats = data_types.DoubleTensorType, data_types.FloatTensorType
    kind = "duration" if raw.held_as == "duration" else raw.kind
    kinds, wanted = {  # integers would hide a unit of time
        "text": (data_types.StringTensorType, "strings"),
        "date": (floats, "floats that count days since 1970"),
        "duration": (floats, "floats that count days"),
    }.get(kind, (object, ""))
    if not isinstance(inputs.type(column), kinds):
        raise ValueError(
            f"The column {inputs.name(column)!r} had the type {kind} in fit, so its "
            f"input must hold {wanted}. Got {inputs.type(column)}."
        )


def _with_exact_codes(graph: Graph, x: str, raw: RawColumn) -> str:
    """Undo the rounding of skl2onnx's scalers, which is not scikit-learn's."""
    for code in map(float, raw.isolated_codes):
        gap = graph("Abs", graph("Sub", x, code))
        x = graph("Where", graph("Less", gap, STEPS_ERROR * abs(code)), code, x)
    return x


def _categories(
    graph: Graph, cells: str, pairs: list[tuple[Term, Floats]], raw: RawColumn
) -> str:
    """Look up a text column's part of the scores in a table."""
    named = sorted({x for term, _ in pairs for x in term.cases if isinstance(x, str)})
    table = sum(
        np.outer([*map(term.at, [*named, None]), term.default, np.nan], coef)
        for term, coef in pairs
    )
    return graph("Gather", table, _places(graph, cells, named, raw), axis=0)


def _places(graph: Graph, cells: str, named: list[str], raw: RawColumn) -> str:
    """Return each cell's place among the `named` levels and three more.

    Those are for a missing cell, any other category, and a cell without an answer.
    """
    spellings = Spellings(raw)
    missing, unnamed, unknowable = range(len(named), len(named) + 3)
    # Beside a level "none", the text "None" may be that level or a missing cell.
    alike = set(map(fold_text, spellings.known))
    places = {
        x: unknowable if fold_text(x) in alike else missing for x in _MISSING_TEXT
    }
    places |= dict.fromkeys(sorted(spellings.known), unnamed)
    patterns = {f"[{PLAIN}]*": unnamed}  # a later one overrules an earlier one
    for place, level in enumerate(named):
        exact, folded = spellings.of([level])
        places |= dict.fromkeys([level, *exact], place)
        patterns |= {f"(?i) *{re.escape(fold)} *": place for fold in folded}
    places |= {x: named.index(level) for x, level in raw.spellings if level in named}

    # A text that is not listed may be another spelling of one that is.
    other: str | np.int64 = np.int64(unknowable)
    for pattern, place in patterns.items() if graph.has_patterns else ():
        other = graph("Where", graph.matches(cells, pattern), np.int64(place), other)
    listed = graph.look_up(cells, places)
    return graph("Where", graph("Less", listed, np.int64(0)), other, listed)


def _term(graph: Graph, x: str, term: Term) -> str:
    if term.shape == "constant":
        value: str | np.float64 = np.float64(term.default)
    else:  # x − x is NaN for an infinity, which the model refuses
        value = graph("Add", _curve(graph, x, term), graph("Sub", x, x))
    for cell, listed in term.cases.items():
        met = graph.is_nan(x) if cell is None else graph("Equal", x, float(cell))
        value = graph("Where", met, float(listed), value)
    return str(value)


def _curve(graph: Graph, x: str, term: Term) -> str:
    low, high = float(term.low), float(term.high)
    if term.shape == "linear":
        x = graph("Max", x, low) if low > -inf else x
        return graph("Min", x, high) if high < inf else x
    if (term.shape, term.closed) != ("interval", "right"):
        raise ValueError(f"The term {term} cannot be exported to ONNX.")
    within = graph(
        "And", graph("Greater", x, low), graph("Not", graph("Greater", x, high))
    )
    return graph("Cast", within, to=TensorProto.DOUBLE)


def _check_kernel(name: object) -> None:
    if not (isinstance(name, str) and name in ("linear", "poly", "rbf")):
        raise ValueError(
            f"The kernel {name!r} cannot be exported to ONNX; only 'linear', 'rbf' and "
            "'poly' can." + (" A callable is Python code." if callable(name) else "")
        )


def _kernel_products(graph: Graph, inputs: Inputs, model: KernelModel) -> str:
    name, params, coef = model.kernel.name, model.kernel.params, model.coef
    if name == "linear":
        read = coef.any(axis=0)
        features = rows = inputs.numbers(np.flatnonzero(read))
        coef = coef[:, read]
    else:
        support, used = _support(model)
        read = used | (name == "rbf")  # every column adds to a distance
        rows = inputs.numbers(np.flatnonzero(read))
        if name == "rbf":
            features = _rbf(graph, rows, support, used, **params)
        else:
            features = _poly(graph, rows, support, **params)
    products = graph("MatMul", features, coef.T.astype(np.float64))
    return graph("Add", products, graph.nan_if_not_finite(rows, read.sum()))


def _support(model: KernelModel) -> tuple[Floats, Mask]:
    """Return the support rows on the columns that they use, and a mask of those."""
    support = sparse.csr_matrix(model.support_vectors, dtype=np.float64)
    used = support.getnnz(axis=0) > 0
    used[0] = True  # runtimes differ on empty tensors
    return support[:, used].toarray(), used


def _columns(graph: Graph, rows: str, mask: Mask) -> str:
    if mask.all():
        return rows
    return graph("Gather", rows, np.flatnonzero(mask).astype(np.int64), axis=1)


def _poly(
    graph: Graph, rows: str, support: Floats, gamma: float, degree: int, coef0: float
) -> str:
    products = graph("MatMul", rows, float(gamma) * support.T)
    return graph("Pow", graph("Add", products, float(coef0)), float(degree))


def _rbf(graph: Graph, rows: str, support: Floats, used: Mask, gamma: float) -> str:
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
        remaining: Floats = np.ones(len(used))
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
