"""A linear model's faces as rules in the table's own words."""

from collections.abc import Iterable
from typing import Any

from ._pipeline import read_model
from ._rounding import write_rules
from ._wording import Wording, column_names

_WIDTH = 80
_DEEPEST_WINS = "The class is the one whose tightest inequality has the most slack."
_FIRST_WINS = "In a tie it is the first of them."


def export_text(
    model: Any, feature_names: Iterable[str] | None = None, *, X: Any = None
) -> str:
    """Write a linear model's faces as inequalities in the columns of the raw table.

    A category is a condition such as ``(home is "rent")``, which counts as 1 or 0.
    Notes below the rules say what a missing value counts as.

    The largest terms come first: those that move the face's score most as their
    feature varies over its usual spread, whatever its units. The spread is the standard
    deviation in `X` if that is given, and otherwise one unit of the scaled feature.

    Numbers are rounded only as far as moves no face by 1% of the margin anywhere in the
    range of the data, and terms too small to do so are left out. The range comes from
    `X`, or else from the scalers, which are taken to have been fitted on the training
    rows. With neither, every digit is written. The short numbers of
    `PolyhedralRuleClassifier` are written as they are.

    Parameters
    ----------
    model : estimator
        A fitted linear classifier, bare or in pipelines, searches, calibration and
        thresholds. Its steps may scale, impute, encode and select columns.
    feature_names : sequence of str, default=None
        The names of the columns. By default those seen in `fit`, or x0, x1, ...
    X : {array-like, sparse matrix} of shape (n_samples, n_features), default=None
        Typical rows, such as the training rows. The text has enough digits to give
        each of them the class that the model does.

    Returns
    -------
    text : str
        The rule. Faces are numbered as in `face_scores` and `assign_faces`.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from polyhedral_sklearn import ProperPolyhedralClassifier
    >>> from polyhedral_sklearn.inspection import export_text
    >>> X, y = [[10], [20], [30]], ["ill", "well", "ill"]
    >>> classifier = ProperPolyhedralClassifier(t=2, gamma=0.01)
    >>> model = make_pipeline(StandardScaler(), classifier).fit(X, y)
    >>> text = export_text(model, ["dose"])
    >>> print(text.splitlines()[0])
    Class 'well' if all of these hold, and otherwise 'ill':
    >>> sorted(line.split(": ")[1] for line in text.splitlines()[1:])
    ['dose < 25', 'dose > 15']
    """
    fitted = read_model(model)
    wording = Wording(
        fitted, write_rules(fitted, X), column_names(fitted, feature_names)
    )

    lines = [] if wording.binary else [_DEEPEST_WINS]
    if not (wording.binary or fitted.has_margin):  # short numbers do tie
        lines.append(_FIRST_WINS)
    for label in dict.fromkeys(fitted.classes[fitted.owners].tolist()):
        lines.append(_heading(label, fitted.classes.tolist()))
        for face in fitted.faces_of(label):
            lines += _wrapped(f"  face {face}:", wording.words(face))
    for title, words in wording.notes():
        lines += _wrapped(title, words)
    return "\n".join(lines)


def _heading(label: Any, classes: list[Any]) -> str:
    if len(classes) > 2:
        return f"Class {label!r}:"
    other = classes[1 - classes.index(label)]
    return f"Class {label!r} if all of these hold, and otherwise {other!r}:"


def _wrapped(title: str, words: list[str]) -> list[str]:
    """Fill lines without breaking a term, as textwrap would at spaces in names."""
    lines = [f"{title} {words[0]}"]
    for word in words[1:]:
        if len(lines[-1]) + 1 + len(word) > _WIDTH:
            lines.append(" " * len(title))
        lines[-1] += f" {word}"
    return lines
