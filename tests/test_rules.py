"""The rule classifier, as users meet it."""

import pytest
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from polyhedral_sklearn import PolyhedralRuleClassifier as Rules


# The checks warn about their own input.
@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    assert not get_tags(Rules()).classifier_tags.poor_score
    check_estimator(Rules())
