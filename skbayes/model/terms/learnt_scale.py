"""Coefficients whose common scale is a parameter: a ridge, or the wiggles of a smooth."""

from dataclasses import dataclass

from skbayes.model.terms.constant import Constant
from skbayes.support.types import Array


@dataclass
class LearntScale(Constant):
    """A constant that sets the joint prior of the basis coefficients at `positions` among all.

    They are normal about zero, with the sds `units` times it.
    """

    positions: Array
    units: Array
