"""The bridge from an estimator's parameters to the paper's solvers, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from ._core.paper import solver as paper
from ._core.paper.lp import Discretized, Perceptron, Rule
from ._core.problem import Outcome, Problem, Report
from ._kernel import Kernel
from ._lattice import SnappedSpace
from ._progress import warn
from ._space import Space

RULES = {"von_neumann": Rule, "perceptron": Perceptron, "discretized": Discretized}


class PaperSolver:
    """One of the paper's solvers, set up for one fit.

    Its faces index `face_space`, which has the snapped rows too if there are any.
    """

    def __init__(
        self,
        space: Space,
        params: Mapping[str, Any],
        kernel: Kernel,
        X: Any,
        proper: bool,
        most_faces: float,
        max_nodes: float | None,
    ) -> None:
        self._name, self._space, self.face_space = params["solver"], space, space
        gamma, lattice = float(params["gamma"]), None
        self._facts: dict[str, int | float] = {
            "fitted_kernel": int(_is_fitted_to_rows(params, kernel))
        }
        if self._name == "discretized":
            cache_bytes = params["cache_size"] * 2**20
            self.face_space = SnappedSpace(space, kernel, X, gamma, cache_bytes)
            lattice = self.face_space.gram
            self._facts["spacing"] = self.face_space.spacing
        rule = RULES[self._name](gamma)
        self._plan = paper.Plan(rule, proper, most_faces, max_nodes, lattice)

    def learn(self, problem: Problem, either_side: bool, report: Report) -> Outcome:
        """Return the polyhedron for `problem`. This may run on a worker."""
        outcome = paper.learn(problem, self._plan, either_side, report)
        outcome.record |= self._facts
        return outcome

    def review(self, outcomes: Sequence[Outcome]) -> None:
        """Check the grounds of refutations, and warn, in the user's process."""
        failed = [outcome for outcome in outcomes if outcome.status != "consistent"]
        for outcome in failed:
            if isinstance(outcome, paper.Finding) and outcome.status == "refuted":
                self._space.confirm_definite(outcome.evidence)
        # An indefinite kernel is the deeper cause, and has a warning of its own.
        if failed and self._space.definite:
            share = f" for {len(failed)} of {len(outcomes)} classes"
            advice = " ".join(dict.fromkeys(map(self._advice, failed)))
            warn(
                f"solver={self._name!r} found no polyhedron without training errors"
                f"{share if len(outcomes) > 1 else ''}. {advice} The model is the best "
                "that could be assembled; solver='auto' is made for noisy data.",
                ConvergenceWarning,
            )

    def _advice(self, outcome: Outcome) -> str:
        plan = self._plan
        if outcome.status == "refuted":
            faces = "raise t, " if plan.proper else ""
            return (
                f"None has margin gamma={plan.rule.gamma}: lower gamma, {faces}centre "
                "the data, or choose another kernel or inside class."
            )
        if outcome.record["spent"]:
            return "The search used up its budget: raise max_nodes, or gamma."
        if plan.proper:
            return "The search could not decide: raise max_nodes, t or gamma."
        return "The search could not decide: raise max_faces if it is set, or gamma."


def _is_fitted_to_rows(params: Mapping[str, Any], kernel: Kernel) -> bool:
    """Return whether a named kernel's width was computed from the training rows."""
    if callable(kernel["name"]) or "gamma" not in kernel["params"]:
        return False
    width = (params["kernel_params"] or {}).get("gamma", params["kernel_gamma"])
    return bool(width == "scale")
