"""The bridge from an estimator's parameters to the paper's solvers, and back."""

from collections.abc import Sequence
from dataclasses import replace

from sklearn.exceptions import ConvergenceWarning

from .._core.paper import solver
from .._core.paper.lp import Discretized, Perceptron, Rule
from .._core.problem import Options, Outcome, Problem, Report
from .._spaces.kernel import Params
from .._spaces.lattice import SnappedSpace
from .._spaces.space import Space
from .._spaces.width import width_rule
from .._warnings import warn

RULES = {"von_neumann": Rule, "perceptron": Perceptron, "discretized": Discretized}


def solve(
    space: Space,
    problem: Problem,
    options: Options,
    reports: Sequence[Report],
    params: Params,
) -> tuple[Space, list[Outcome]]:
    """Return the space that the faces index, and the outcomes."""
    rule, lattice = RULES[params["solver"]](problem.gamma), None
    facts: dict[str, float] = {
        "fitted_kernel": int(width_rule(params) in ("scale", "median"))
    }
    if isinstance(rule, Discretized):
        space = SnappedSpace(space, problem.gamma, params["cache_size"] * 2**20)
        lattice, facts["spacing"] = space.gram, space.spacing
    labels = range(len(reports)) if len(reports) > 1 else [problem.label]
    tasks = [
        (problem.around(label), options, report, rule, lattice)
        for label, report in zip(labels, reports, strict=True)
    ]
    outcomes = options.run(solver.solve, tasks)
    return space, [replace(each, record=each.record | facts) for each in outcomes]


def warn_of_errors(outcomes: Sequence[Outcome], params: Params, proper: bool) -> None:
    """Warn once if any polyhedron has training errors."""
    if failed := [outcome for outcome in outcomes if outcome.status != "consistent"]:
        share = f" for {len(failed)} of {len(outcomes)} classes" * (len(outcomes) > 1)
        advice = dict.fromkeys(
            _advice(each, params["gamma"], proper) for each in failed
        )
        warn(
            f"solver={params['solver']!r} found no polyhedron without training errors"
            f"{share}. {' '.join(advice)} The model is the best that could be "
            "assembled; solver='auto' is made for noisy data.",
            ConvergenceWarning,
        )


def _advice(outcome: Outcome, gamma: float, proper: bool) -> str:
    if outcome.status == "refuted":
        return (
            f"None has margin gamma={gamma}: lower gamma, {'raise t, ' * proper}centre "
            "the data, or choose another kernel or inside class."
        )
    if outcome.record["spent"]:
        return "The search used up its budget: raise max_nodes, or gamma."
    if proper:
        return "The search could not decide: raise max_nodes, t or gamma."
    return "The search could not decide: raise max_faces if it is set, or gamma."
