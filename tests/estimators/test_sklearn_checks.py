import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from skbayes import (
    BayesianGLM,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianOrdinalRegression,
    HierarchicalRegression,
)

REASON = (
    "MCMC is equivalent in distribution only: see test_invariants.test_weights_are_repeated_rows"
)


def expected_failures(estimator):
    found = {}
    if not isinstance(estimator, BayesianLinearRegression | HierarchicalRegression):
        for kind in ("dense", "sparse"):
            found[f"check_sample_weight_equivalence_on_{kind}_data"] = REASON
    if isinstance(estimator, BayesianOrdinalRegression):
        found["check_classifiers_classes"] = "Text labels with no order are refused."
    return found


@pytest.mark.filterwarnings("ignore:HierarchicalRegression has neither")
@parametrize_with_checks(
    [
        front(random_state=0)
        for front in (
            BayesianLinearRegression,
            HierarchicalRegression,
            BayesianGLM,
            BayesianLogisticRegression,
            BayesianOrdinalRegression,
        )
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
