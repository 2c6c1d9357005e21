"""The terms that a parameter is made of, each with its priors and the draws that it owns."""

from skbayes.model.terms.coefficients import Coefficients
from skbayes.model.terms.constant import Constant
from skbayes.model.terms.group_effects import GroupEffects
from skbayes.model.terms.learnt_scale import LearntScale
from skbayes.model.terms.shrinkage import Shrinkage
from skbayes.model.terms.term import Term

__all__ = ["Coefficients", "Constant", "GroupEffects", "LearntScale", "Shrinkage", "Term"]
