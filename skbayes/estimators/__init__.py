"""The scikit-learn estimators: five fronts over one implementation."""

from skbayes.estimators.glm import BayesianGLM
from skbayes.estimators.hierarchical import HierarchicalRegression
from skbayes.estimators.linear import BayesianLinearRegression
from skbayes.estimators.logistic import BayesianLogisticRegression
from skbayes.estimators.ordinal import BayesianOrdinalRegression

__all__ = [
    "BayesianGLM",
    "BayesianLinearRegression",
    "BayesianLogisticRegression",
    "BayesianOrdinalRegression",
    "HierarchicalRegression",
]
