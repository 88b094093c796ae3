"""scikit-learn's own checks, none of them excused."""

import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.preprocessing import StandardScaler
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


def name(model):
    return "".join(repr(model).split())


# The checks feed random labels and indefinite matrices, and warn about their own input.
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [*QUICK, *(pytest.param(model, marks=pytest.mark.slow) for model in SLOW)],
    ids=name,
)
def test_check_estimator(model):
    results = check_estimator(model)
    passed = {each["check_name"] for each in results if each["status"] == "passed"}
    # A tag can drop these checks without a word.
    assert passed >= {
        "check_classifiers_train",
        "check_classifiers_classes",
        "check_methods_subset_invariance",
        "check_methods_sample_order_invariance",
    }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [*QUICK, Improper(solver="discretized")], ids=name)
def test_no_tag_excuses_a_poor_score(model):
    """The checks ask for this accuracy only of a model without the poor_score tag."""
    X, y = make_blobs(300, random_state=0)
    X = StandardScaler().fit_transform(X)
    X = X @ X.T if get_tags(model).input_tags.pairwise else X
    assert clone(model).fit(X, y).score(X, y) > 0.83
