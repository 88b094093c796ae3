"""The checker of certificates. It imports nothing from the rest of the package.

The claim: no `t` halfspaces have every row of `inside_class` at least `margin` inside
all of them, and every other row at least `margin` outside one.

Suppose that some did, and give each outside row to a face that rejects it. Walk down
the tree: at a branch on row r, go to the child for r's face, numbering the faces in
order of first use. `proof.check_tree` shows that this child exists, so the walk ends at
a cut whose outside rows all have one face. That face keeps their hull at least 2·margin
from the inside hull. The cut's witness is two points of those hulls, and `named` or
`given` bounds their distance from above by less, a contradiction.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext

import numpy as np

from . import given, named
from .data import UserData, count, inside_rows
from .proof import (
    Certificate,
    ClaimedProof,
    ClaimedWitness,
    check_tree,
    read,
    witnesses,
)

# Distances are Decimals, which neither overflow nor underflow.
_ARITHMETIC = Context(prec=40, Emin=MIN_EMIN, Emax=MAX_EMAX)
_LAST_ROUNDINGS = Decimal("1.00000000000001")  # covers those in adding up a bound


def verify(
    certificate: Certificate | Sequence[Certificate | None] | None,
    X: UserData,
    y: UserData,
    *,
    strict: bool = False,
) -> bool:
    """Return whether `certificate` proves its claim about this data.

    The rows are read exactly, whatever their type. Kernel values are recomputed, and
    rounding, underflow and overflow count against the proof. With a named kernel only
    the rows of the proof are read.

    A callable kernel is called, so trust it as you would any code. It and a precomputed
    kernel must be symmetric and positive semi-definite to within float32 rounding. That
    is checked on up to 2,048 rows, those of the proof first, and is otherwise taken as
    given.

    Parameters
    ----------
    certificate : dict or list
        A ``certificate_``. Its claim is in the keys ``"t"`` (``None`` for any number of
        faces), ``"margin"`` (in the kernel's own units), ``"kernel"``,
        ``"kernel_params"`` and ``"inside_class"``. In the list of a model with three or
        more classes, ``None`` claims nothing. The list passes if it holds at least one
        proof and every proof in it passes.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, as they were passed to `fit`.
    y : array-like of shape (n_samples,)
        Their labels.
    strict : bool, default=False
        Whether to raise an error in place of returning ``False``.

    Returns
    -------
    proved : bool
        ``True`` only if no such polyhedron separates the data with that margin. A
        certificate that is damaged, or is not one at all, gives ``False``.

    Raises
    ------
    ValueError
        With ``strict=True``, if the claim is not proved. The message names the step
        that failed: form, data, tree, kernel or distance.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.certificates import verify
    >>> X, y = [[0], [1], [2]], [0, 1, 0]
    >>> certificate = ProperPolyhedralClassifier(t=1).fit(X, y).certificate_
    >>> verify(certificate, X, y)
    True
    >>> verify({**certificate, "t": 2}, X, y)
    False
    >>> verify(certificate, X[:1], y, strict=True)
    Traceback (most recent call last):
    ValueError: The certificate fails the data step: X has 1 rows and y has 3.
    """
    try:
        # NaN and infinity are refused where they would matter.
        with np.errstate(all="ignore"), localcontext(_ARITHMETIC):
            _check(_titled(certificate), X, y)
    except ValueError:
        if strict:
            raise
        return False
    return True


def _titled(certificate: object) -> dict[str, object]:
    """Return each proof under the name that an error gives it."""
    entries = {"The certificate": certificate}
    if isinstance(certificate, list | tuple):
        entries = {f"Certificate {k}": entry for k, entry in enumerate(certificate)}
    proofs = {title: entry for title, entry in entries.items() if entry is not None}
    if not proofs:
        raise ValueError(
            "The certificate fails the form step: it holds no proof. Only a refuted "
            "fit has one."
        )
    return proofs


def _check(certificates: dict[str, object], X: UserData, y: UserData) -> None:
    by_kernel = defaultdict(list)
    for title, certificate in certificates.items():
        with _step(title, "form"):
            proof = read(certificate)
        with _step(title, "data"):
            inside = inside_rows(y, count(X), proof.named_rows, proof.inside_class)
        with _step(title, "tree"):
            check_tree(proof, inside)
            by_kernel[proof.kernel_key].append((title, proof, witnesses(proof, inside)))
    for group in by_kernel.values():
        _check_distances(group, X)


def _check_distances(
    group: list[tuple[str, ClaimedProof, list[ClaimedWitness]]], X: UserData
) -> None:
    """Check the witnesses of proofs that have one kernel, and so share its values."""
    title, first, _ = group[0]
    with _step(title, "kernel"):
        if first.kernel is None:
            raise ValueError("its callable is missing; use load(path, kernel=...)")
        every = [witness for *_, some in group for witness in some]
        if callable(first.kernel) or first.kernel == "precomputed":
            distances = given.distances(first.kernel, first.params, X, every)
        else:
            distances = named.distances(first.kernel, first.params, X, every)
    remaining = iter(distances)
    for title, proof, some in group:
        with _step(title, "distance"):
            for k in range(len(some)):
                _check_close(k, next(remaining) * _LAST_ROUNDINGS, proof)


def _check_close(k: int, distance: Decimal, proof: ClaimedProof) -> None:
    if not (distance.is_finite() and distance < 2 * proof.margin):
        raise ValueError(
            f"the two means of witness {k} may be {distance:.6g} apart, rounding "
            f"included, and must be under twice the margin of {float(proof.margin):.6g}"
        )


@contextmanager
def _step(title: str, name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # whatever is malformed, it proves nothing
        reason = str(error) if type(error) is ValueError else repr(error)
        message = f"{title} fails the {name} step: {reason.rstrip('.')}."
        raise ValueError(message) from error
