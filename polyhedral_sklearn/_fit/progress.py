"""Progress of a fit, for `verbose` and for scikit-learn's callbacks."""

import sys
from collections.abc import Callable, Sequence
from math import inf
from typing import TYPE_CHECKING, Any, TypeVar

from sklearn.base import BaseEstimator

from .._core.arrays import Labels
from .._core.problem import Outcome, Progress, Report

Method = TypeVar("Method", bound=Callable[..., Any])


class _NoCallbacks:
    """Stands in for the mixin on scikit-learn versions that have no callbacks."""


def _unchanged(method: Method) -> Method:
    return method


if TYPE_CHECKING:
    CallbackSupport = _NoCallbacks
    with_callbacks = _unchanged
else:
    try:
        from sklearn.callback import CallbackSupportMixin as CallbackSupport
        from sklearn.callback import with_callbacks
    except ImportError:
        CallbackSupport, with_callbacks = _NoCallbacks, _unchanged


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" + "s" * (number != 1)


class _Listener:
    """Receives the news about one polyhedron, in whichever process learns it."""

    def __init__(
        self, title: str, estimator: BaseEstimator, classes: Labels, context: Any
    ) -> None:
        self._title, self._estimator, self._classes = title, estimator, classes
        self.context = context

    def __call__(self, news: Progress) -> None:
        faces, errors = _count(news.faces, "face"), _count(news.errors, "error")
        line = f"{news.stage}: {faces}, {errors}"
        if news.nodes:
            budget = "unlimited" if news.budget == inf else int(news.budget)
            line += f", {news.nodes} of {budget} nodes"
        if news.trial is not None:
            line += f", margin {news.trial.gamma:.3g}"
            if news.trial.label is not None:
                line += f", class {self._classes[news.trial.label]} inside"
            line += f", held-out loss {news.trial.loss:.4f}"
        self.say(line)
        if self.context is not None:
            step = self.context.subcontext(task_name=news.stage)
            step.call_on_fit_task_begin(estimator=self._estimator)
            step.call_on_fit_task_end(estimator=self._estimator)

    def say(self, line: str) -> None:
        _say(self._estimator, self._title, line)


def _say(estimator: BaseEstimator, title: str, line: str) -> None:
    if estimator.verbose:
        # A label may hold characters that the console cannot show.
        codec = getattr(sys.stdout, "encoding", None) or "utf-8"
        text = f"[{title}] {line}".encode(codec, "backslashreplace")
        print(text.decode(codec), flush=True)


class Monitor:
    """Opens the fit's task, and one for each polyhedron. `data` goes to callbacks."""

    def __init__(
        self, estimator: BaseEstimator, classes: Labels, data: dict[str, Any]
    ) -> None:
        self._estimator, self._classes, self._data = estimator, classes, data
        self._context = None
        self._listeners: list[_Listener] = []
        if hasattr(estimator, "set_callbacks"):
            count = len(classes) if len(classes) > 2 else 1
            self._context = estimator._init_callback_context(max_subtasks=count)
            self._context.call_on_fit_task_begin(estimator=estimator, **data)

    def say(self, line: str) -> None:
        """Print a line about the whole fit, if the estimator is verbose."""
        _say(self._estimator, type(self._estimator).__name__, line)

    def open(self, labels: Sequence[int] | None) -> Sequence[Report]:
        """Return where to report on each of these classes, or on the only one."""
        estimator, name = self._estimator, type(self._estimator).__name__
        titles = (
            [name]
            if labels is None
            else [f"{name}, class {self._classes[k]}" for k in labels]
        )
        for title in titles:
            context = None
            if self._context is not None:
                context = self._context.subcontext(
                    task_name="polyhedron", max_subtasks=None
                )
                context.call_on_fit_task_begin(estimator=estimator)
            self._listeners.append(_Listener(title, estimator, self._classes, context))
        return self._listeners

    def conclude(self, outcomes: Sequence[Outcome]) -> None:
        """Say how each polyhedron's search ended, and end its task."""
        for listener, outcome in zip(self._listeners, outcomes, strict=True):
            faces = _count(len(outcome.faces), "face")
            listener.say(f"{outcome.status}: {faces}, {_count(outcome.nodes, 'node')}")
            if listener.context is not None:
                listener.context.call_on_fit_task_end(estimator=self._estimator)

    def close(self) -> None:
        """End the fit's task. The estimator is fitted by now."""
        if self._context is not None:
            self._context.call_on_fit_task_end(
                estimator=self._estimator, reconstruction_attributes={}, **self._data
            )
