"""Bayesian regression inside scikit-learn."""

from skbayes import datasets, metrics, priors
from skbayes.estimators import (
    BayesianGLM,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    HierarchicalRegression,
)
from skbayes.posterior.predictive import Predictive
from skbayes.wrappers import predictive

__version__ = "0.1.0"

__all__ = [
    "BayesianGLM",
    "BayesianLinearRegression",
    "BayesianLogisticRegression",
    "HierarchicalRegression",
    "Predictive",
    "datasets",
    "metrics",
    "predictive",
    "priors",
]
