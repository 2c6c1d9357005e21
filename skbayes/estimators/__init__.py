"""The scikit-learn estimators: four fronts over one implementation."""

from skbayes.estimators.glm import BayesianGLM
from skbayes.estimators.hierarchical import HierarchicalRegression
from skbayes.estimators.linear import BayesianLinearRegression
from skbayes.estimators.logistic import BayesianLogisticRegression

__all__ = [
    "BayesianGLM",
    "BayesianLinearRegression",
    "BayesianLogisticRegression",
    "HierarchicalRegression",
]
