"""The part of a certificate that needs no kernel: its form, and its tree."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from itertools import pairwise
from math import inf
from numbers import Integral, Number
from typing import Any, NamedTuple

import numpy as np

from .data import Array, Floats, Indices, Mask, Scalar, exact

Certificate = Mapping[str, Any]  # with the keys below, if it is well formed
NamedOrGiven = str | Callable[..., Any] | None  # a file does not hold a callable

CLAIM = ("t", "margin", "kernel", "kernel_params", "inside_class")
ARRAYS = ("tree", "offsets", "rows", "weights")


class ClaimedProof(NamedTuple):
    """A certificate whose parts have the right types and sizes."""

    t: float
    margin: Fraction
    kernel: NamedOrGiven
    params: Mapping[str, Scalar]
    inside_class: Scalar
    tree: Indices
    offsets: Indices
    rows: Indices
    weights: Floats

    @property
    def named_rows(self) -> Indices:
        """Every row that a branch or a witness names, in ascending order."""
        return np.union1d(self.rows, self.tree[self.tree >= 0])

    @property
    def kernel_key(self) -> tuple[object, ...]:
        """A key that is equal only for proofs with the same kernel."""
        return tuple(
            (name, (type(value), value) if type(value) in (str, float) else id(value))
            for name, value in [(None, self.kernel), *self.params.items()]
        )


class ClaimedWitness(NamedTuple):
    """Coefficients that sum to 1 on the inside rows and to -1 on the outside rows."""

    rows: Indices
    coef: Floats


def read(certificate: object) -> ClaimedProof:
    """Return the parts of a certificate, or raise if it is not well formed."""
    if not isinstance(certificate, Mapping):
        raise ValueError(f"it must be a dict, not {type(certificate).__name__}")
    if missing := [key for key in CLAIM + ARRAYS if key not in certificate]:
        raise ValueError(f"it lacks {missing}")
    return ClaimedProof(*_claim(certificate), *_arrays(certificate))


def _claim(
    certificate: Certificate,
) -> tuple[float, Fraction, NamedOrGiven, dict[str, Scalar], Scalar]:
    t, margin, kernel, params, label = (certificate[key] for key in CLAIM)
    if not (
        t is None
        or (isinstance(t, Integral) and not isinstance(t, bool) and int(t) >= 1)
    ):
        raise ValueError("'t' must be None or an integer >= 1")
    if not (isinstance(margin, Number) and 0 < margin < inf):  # type: ignore[operator]
        raise ValueError("'margin' must be a positive number")
    if not (kernel is None or callable(kernel) or isinstance(kernel, str)):
        raise ValueError("'kernel' must be a name or a callable")
    if not isinstance(params, Mapping):
        raise ValueError("'kernel_params' must be a dict")
    if label is None or np.ndim(label):
        raise ValueError("'inside_class' must be one label")
    return inf if t is None else int(t), exact(margin), kernel, dict(params), label


def _arrays(certificate: Certificate) -> tuple[Indices, Indices, Indices, Floats]:
    tree, offsets, rows = (
        _vector(certificate, key, "iu").astype(np.int64) for key in ARRAYS[:3]
    )
    weights = _vector(certificate, "weights", "iuf").astype(np.float64)
    if offsets[0] != 0 or offsets[-1] != len(rows) or (np.diff(offsets) <= 0).any():
        raise ValueError("'offsets' must rise from 0 to the length of 'rows'")
    if (rows < 0).any():
        raise ValueError("'rows' must not be negative")
    if len(weights) != len(rows) or not ((weights >= 0) & (weights < inf)).all():
        raise ValueError("'weights' must have a finite number >= 0 for each of 'rows'")
    if ~tree.min() >= len(offsets) - 1:
        raise ValueError(f"'tree' cuts with witness {~tree.min()}, which is missing")
    return tree, offsets, rows, weights


def _vector(certificate: Certificate, key: str, kinds: str) -> Array:
    values = np.asarray(certificate[key])
    if values.ndim != 1 or not len(values) or values.dtype.kind not in kinds:
        wanted = "numbers" if "f" in kinds else "integers"
        raise ValueError(f"{key!r} must be a flat array of one or more {wanted}")
    return values


def check_tree(proof: ClaimedProof, inside: Mask) -> None:
    """Check that each branch has all its children, and that each cut is on one face.

    The tree is in preorder. An entry r ≥ 0 branches on row r, with a child for each
    face in use and, if `t` allows, one for a new face. ``~k`` cuts with witness k.
    """
    outside = [rows[~inside[rows]].tolist() for rows in _split(proof, proof.rows)]
    face_of: dict[int, int] = {}
    path: list[tuple[int, int]] = []  # a branch's row, and the faces in use above it
    for position, entry in enumerate(proof.tree.tolist()):
        if position > 0 and not path:
            raise ValueError(f"the tree is complete before entry {position}")
        if entry >= 0:
            if inside[entry] or entry in face_of:
                raise ValueError(f"row {entry} is inside, or already has a face")
            in_use = max(path[-1][1], face_of[path[-1][0]] + 1) if path else 0
            path.append((entry, in_use))
            face_of[entry] = 0
            continue
        faces = {face_of.get(row) for row in outside[~entry]}
        if len(faces) != 1 or None in faces:
            raise ValueError(
                f"the outside rows of witness {~entry} are not on one face"
            )
        while path and face_of[path[-1][0]] + 1 >= min(path[-1][1] + 1, proof.t):
            del face_of[path.pop()[0]]
        if path:
            face_of[path[-1][0]] += 1
    if path:
        raise ValueError(f"the branch on row {path[-1][0]} lacks a child")


def witnesses(proof: ClaimedProof, inside: Mask) -> list[ClaimedWitness]:
    """Return each witness as the difference of its two weighted means."""
    result = []
    for k, (rows, weights) in enumerate(
        zip(_split(proof, proof.rows), _split(proof, proof.weights), strict=True)
    ):
        coef = np.zeros(len(rows))
        for sign, side in (1, inside[rows]), (-1, ~inside[rows]):
            if not weights[side].any():
                raise ValueError(f"witness {k} lacks an inside or an outside row")
            share = weights[side] / weights[side].max()
            coef[side] = sign * share / share.sum()
        result.append(ClaimedWitness(rows[coef != 0], coef[coef != 0]))
    return result


def _split(proof: ClaimedProof, values: Array) -> list[Array]:
    return [values[a:b] for a, b in pairwise(proof.offsets.tolist())]
