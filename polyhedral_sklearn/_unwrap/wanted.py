"""Which class the user wants. It is named in the fit or in the call, never guessed.

With ``inside="auto"`` the fit encloses whichever class it separates better, and that
is as often the bad class as the good one.
"""

from dataclasses import replace

import numpy as np

from .._core.arrays import Label
from .._model.term_model import TermModel
from .._validation.parameters import SIDES
from .._warnings import warn
from .parts import Parts
from .wrappers import relabelled


def wanted_class(parts: Parts, inside_class: Label) -> Label:
    """Return the label that `inside_class` names, or else that `inside` named."""
    labels = relabelled(parts.wrappers, parts.inner).classes.tolist()
    if inside_class is not None:
        if np.ndim(inside_class) or inside_class not in labels:
            raise ValueError(
                f"inside_class must name a class, one of {labels}. Got "
                f"{inside_class!r}."
            )
        return labels[labels.index(inside_class)]
    if len(labels) > 2:
        raise ValueError(
            f"inside_class must name the class that you want, one of {labels}."
        )
    inside = parts.inner.inside
    if not _fit_named_the_inside(parts):
        first, second = labels
        raise ValueError(
            f"Name the class that you want, {first!r} or {second!r}. Either fit with "
            f"inside={_as_inside(labels, 0)!r} or inside={_as_inside(labels, 1)!r}, or "
            f"pass inside_class={first!r} or inside_class={second!r} to this call. The "
            f"fit put {labels[inside]!r} inside by itself, and cannot know which class "
            "is the good one."
        )
    return labels[inside]


def _fit_named_the_inside(parts: Parts) -> bool:
    """Return whether the class inside is there because the user asked for it."""
    for search in parts.searches:  # among several values, the score chose
        for name, tried in search.cv_results_.items():
            is_inside = name == "param_inside" or name.endswith("__inside")
            if is_inside and len(set(tried.tolist())) > 1:
                return False
    # Comparing also catches a parameter that was set after the fit.
    named, inner = parts.classifier.get_params()["inside"], parts.inner
    if named in SIDES:
        return SIDES[named] == inner.inside
    return bool(named == inner.classes[inner.inside])


def _as_inside(labels: list[Label], position: int) -> Label:
    """Return the value of `inside` for a class, whose label may be a reserved word."""
    label = labels[position]
    return ("negative", "positive")[position] if label in SIDES else label


def facing(model: TermModel, label: Label) -> TermModel:
    """Return a two-class model with the class `label` inside."""
    inside = model.classes.tolist()[model.inside]
    if label == inside:
        return model
    if len(model.coef) > 1:
        raise ValueError(
            f"inside_class must name the class inside the model's {len(model.coef)} "
            f"faces, which is {inside!r}: what lies outside them is not convex. Refit "
            f"with inside={_as_inside(model.classes.tolist(), 1 - model.inside)!r}."
        )
    return replace(
        model,
        owners=1 - model.owners,
        coef=-model.coef,
        intercept=-model.intercept,
        closed=not model.closed,
        level=None if model.level is None else -model.level,
    )


def warn_if_most_are_dropped(accepted: int, total: int, label: Label) -> None:
    """Warn if the rows given as `within` are mostly not of the wanted class."""
    if 2 * accepted < total:
        warn(
            f"The model predicts the class {label!r} for only {accepted} of the "
            f"{total} rows of within, and the others are dropped. If the good rows are "
            "of another class, name it as inside_class."
        )
