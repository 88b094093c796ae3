"""scikit-learn's own checks, none of them excused."""

import pytest
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from polyhedral_sklearn import ImproperPolyhedralClassifier as Improper
from polyhedral_sklearn import PolyhedralRuleClassifier as Rules
from polyhedral_sklearn import ProperPolyhedralClassifier as Proper

QUICK = [
    Proper(),
    Improper(kernel="rbf", max_faces=1),
    Improper(solver="perceptron", kernel="precomputed", max_nodes=100),
    Rules(),
]
SLOW = [
    Improper(),
    *(
        cls(kernel=name)
        for cls in (Proper, Improper)
        for name in ("rbf", "precomputed")
    ),
    Proper(kernel="rbf", max_support=20),
    Proper(solver="von_neumann"),
    Improper(solver="discretized"),
]


# The checks feed random labels and indefinite matrices, and warn about their own input.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [*QUICK, *(pytest.param(model, marks=pytest.mark.slow) for model in SLOW)],
    ids=lambda model: "".join(repr(model).split()),
)
def test_check_estimator(model):
    snapped = model.get_params().get("solver") == "discretized"
    assert get_tags(model).classifier_tags.poor_score == snapped
    check_estimator(model)
