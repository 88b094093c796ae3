"""Certificates as plain data: their rows, and JSON files that need no trust."""

import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Indices
from .._verifier.proof import ARRAYS, CLAIM, Certificate, read
from ._values import Json, decode, encode

FORMAT = "polyhedral_sklearn.certificate"
VERSION = 1

_Kernel = Callable[..., Any]


def save(
    certificate: Certificate | Sequence[Certificate | None],
    path: str | os.PathLike[str],
) -> None:
    """Write a certificate, or the list of a many-class model, to a JSON file.

    Every number is kept exactly. A callable kernel is not stored, though its
    ``kernel_params`` are: the reader passes it to :func:`load`. If saving fails, a file
    that was already at `path` stays as it was.

    Parameters
    ----------
    certificate : dict or list
        A ``certificate_``. A list may hold ``None``.
    path : str or path-like
        The file to write.

    Raises
    ------
    ValueError
        If this is not a certificate, or a kernel parameter is more than plain data.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.certificates import load, save, verify
    >>> X, y = [[0], [1], [2]], [0, 1, 0]
    >>> model = ProperPolyhedralClassifier(t=1).fit(X, y)
    >>> with TemporaryDirectory() as folder:
    ...     save(model.certificate_, f"{folder}/proof.json")
    ...     verify(load(f"{folder}/proof.json"), X, y)
    True
    """
    if certificate is None:
        raise ValueError("There is no certificate to save: only a refuted fit has one.")
    try:
        stored = _each(_to_json, certificate)
        document = {"format": FORMAT, "version": VERSION, "certificate": stored}
        text = json.dumps(document, allow_nan=False)
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"This certificate cannot be saved: {error}.") from error
    _replace(Path(path).resolve(), text + "\n")


def load(path: str | os.PathLike[str], *, kernel: _Kernel | None = None) -> Any:
    """Read what :func:`save` wrote. Nothing in the file is run.

    Only the form is checked here. Whether the proof holds is for :func:`verify` to say.

    Parameters
    ----------
    path : str or path-like
        The file to read.
    kernel : callable, default=None
        The kernel, if the proof is about a callable. Without it, such a certificate has
        ``None`` under ``"kernel"``, and does not verify until a callable is put there.

    Returns
    -------
    certificate : dict or list
        As it was saved.

    Raises
    ------
    ValueError
        If the file is damaged, is not a certificate, or is of a newer version.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.metrics.pairwise import linear_kernel
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.certificates import load, save, verify
    >>> X, y = [[0], [1], [2]], [0, 1, 0]
    >>> model = ProperPolyhedralClassifier(t=1, kernel=linear_kernel).fit(X, y)
    >>> with TemporaryDirectory() as folder:
    ...     save(model.certificate_, f"{folder}/proof.json")
    ...     verify(load(f"{folder}/proof.json", kernel=linear_kernel), X, y)
    True
    """
    if not (kernel is None or callable(kernel)):
        raise ValueError(f"kernel must be None or a callable. Got {kernel!r:.40}.")
    content, start = Path(path).read_bytes(), f"Cannot load a certificate from {path}"
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
        return _each(lambda entry: _from_json(entry, kernel), _opened(document))
    except RecursionError:
        raise ValueError(f"{start}: it is nested too deeply.") from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{start}: it is not valid JSON ({error}).") from error
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise ValueError(f"{start}: {error}.") from error


def _each(convert: Callable[[Any], Any], certificate: object) -> Any:
    if isinstance(certificate, list | tuple) and certificate:
        return [None if entry is None else convert(entry) for entry in certificate]
    return convert(certificate)


def _to_json(certificate: Certificate) -> dict[str, Any]:
    proof = read(certificate)
    return {
        "t": encode(certificate["t"]),
        "margin": encode(certificate["margin"]),
        "kernel": proof.kernel if isinstance(proof.kernel, str) else None,
        "kernel_params": {key: _parameter(key, v) for key, v in proof.params.items()},
        "inside_class": encode(proof.inside_class),
    } | {key: getattr(proof, key).tolist() for key in ARRAYS}


def _parameter(key: str, value: object) -> Json:
    try:
        return encode(value)
    except ValueError as error:
        raise ValueError(
            f"in kernel_params[{key!r}], {error}. Save it without that parameter, and "
            "have the reader bind it to the kernel with functools.partial"
        ) from error


def _replace(path: Path, text: str) -> None:
    """Write beside `path` and rename, so that it is never left half written."""
    if path.exists() and not path.is_file():
        raise ValueError(f"Cannot save a certificate to {path}: it is not a file.")
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="ascii")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a repeated key, of which a person might read one value and we another."""
    if len(entries := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return entries


def _opened(document: object) -> Json:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"its format is not {FORMAT!r}")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise ValueError("it has no valid version number")
    if version > VERSION:
        raise ValueError(
            f"it has version {version}, from a newer polyhedral_sklearn. This one "
            f"reads versions up to {VERSION}: upgrade it"
        )
    return document.get("certificate")


def _from_json(stored: object, kernel: _Kernel | None) -> dict[str, Any]:
    if not isinstance(stored, dict) or stored.keys() != {*CLAIM, *ARRAYS}:
        raise ValueError(f"a certificate must have exactly the keys {CLAIM + ARRAYS}")
    if not isinstance(stored["kernel_params"], dict):
        raise ValueError("'kernel_params' must be an object")
    if kernel is not None and stored["kernel"] is not None:
        raise ValueError(f"its kernel is {stored['kernel']!r:.40}, so pass no callable")
    certificate = {
        "t": stored["t"],
        "margin": decode(stored["margin"]),
        "kernel": kernel if stored["kernel"] is None else stored["kernel"],
        "kernel_params": {key: decode(v) for key, v in stored["kernel_params"].items()},
        "inside_class": decode(stored["inside_class"]),
    } | {key: _array(key, stored[key]) for key in ARRAYS}
    read(certificate)
    return certificate


def _array(key: str, stored: object) -> NDArray[Any]:
    kinds, dtype = ({int, float}, np.float64) if key == "weights" else ({int}, np.int64)
    if not isinstance(stored, list) or not set(map(type, stored)) <= kinds:
        raise ValueError(f"{key!r} must be a flat list of {dtype.__name__} numbers")
    return np.array(stored, dtype)


def conflicts(certificate: Certificate) -> Indices:
    """Return the training rows that a proof rests on.

    These rows alone cannot be separated. If the data should have been separable, at
    least one of them has the wrong label. They are not a list of wrong labels: a proof
    stops at its first contradiction, so most of these rows are usually labelled rightly
    and most wrong labels are not among them. To find those, rank the rows by how
    strongly held-out scores disagree with their labels.

    Parameters
    ----------
    certificate : dict
        A ``certificate_``; with three or more classes, one of its entries.

    Returns
    -------
    rows : ndarray of shape (n_rows,)
        Positions in X, in ascending order. Of repeated rows, only the first is named.

    Examples
    --------
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.certificates import conflicts
    >>> X, y = [[0], [1], [2], [8], [9]], [1, 0, 1, 0, 0]
    >>> model = ProperPolyhedralClassifier(inside="positive").fit(X, y)
    >>> conflicts(model.certificate_).tolist()
    [0, 1, 2]
    """
    if not isinstance(certificate, Mapping) or "rows" not in certificate:
        raise ValueError(
            f"Expected one certificate, got {type(certificate).__name__}. Only a "
            "refuted fit has one, and with many classes certificate_ is a list."
        )
    return np.unique(np.asarray(certificate["rows"], dtype=np.intp))
