"""Bayesian regression inside scikit-learn."""

import importlib
from types import ModuleType

from skbayes import datasets, metrics, priors
from skbayes.analysis import geweke, hypothesis, rank_groups
from skbayes.estimators import (
    BayesianGLM,
    BayesianLinearRegression,
    BayesianLogisticRegression,
    BayesianOrdinalRegression,
    HierarchicalRegression,
)
from skbayes.posterior.predictive import Predictive
from skbayes.storage import load, save
from skbayes.wrappers import predictive

__version__ = "0.1.0"

__all__ = [
    "BayesianGLM",
    "BayesianLinearRegression",
    "BayesianLogisticRegression",
    "BayesianOrdinalRegression",
    "HierarchicalRegression",
    "Predictive",
    "datasets",
    "geweke",
    "hypothesis",
    "load",
    "metrics",
    "predictive",
    "priors",
    "rank_groups",
    "save",
]


def __getattr__(name: str) -> ModuleType:
    """Import `skbayes.plots`, and with it matplotlib, only when it is used."""
    if name == "plots":
        return importlib.import_module("skbayes.plots")
    raise AttributeError(f"module 'skbayes' has no attribute {name!r}")
