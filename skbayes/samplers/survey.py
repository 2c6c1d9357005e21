"""What a sampler is told about a posterior: its modes, and their rough masses."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg

from skbayes.model.description import Model
from skbayes.samplers.marginal import Marginal
from skbayes.samplers.pilot import Pilot, run_pilot
from skbayes.samplers.quadratic import Point
from skbayes.samplers.starts import Start
from skbayes.support.types import Array

MARGIN = 10.0  # How far a rough log mass may be below the best, for its mode still to be sampled.


@dataclass
class Mode:
    """A local maximum, with roots of the covariance of the coefficients and of the hyperparameters.

    `log_mass` is its Laplace approximation, up to a constant. It has a `pilot` unless it is a mode
    of a `Marginal`.
    """

    point: Point
    factor: Array
    t_factor: Array
    log_mass: float = 0.0
    pilot: Pilot | None = None

    @classmethod
    def of(cls, pilot: Pilot) -> "Mode":
        """Describe where a pilot fit ended."""
        point = replace(pilot.point, theta=pilot.point.theta + pilot.quadratic.theta_step)
        return cls(point, pilot.quadratic.factor, pilot.t_factor, pilot=pilot)

    @functools.cached_property
    def sds(self) -> Array:
        """The sds of the coefficients, and then of the hyperparameters."""
        return np.sqrt(np.concatenate([(f**2).sum(axis=1) for f in (self.factor, self.t_factor)]))

    def joint(self) -> tuple[Array, Array]:
        """The coefficients and then the hyperparameters, and a root of their covariance."""
        return np.append(self.point.theta, self.point.t), linalg.block_diag(
            self.factor, self.t_factor
        )

    def contains(self, point: Point, least: Array) -> bool:
        """Whether `point` lies in the bulk of this mode.

        A scale's sd counts as at least 20%, and hyperparameters below `least` are all alike.
        """
        t_gaps = np.maximum(point.t, least) - np.maximum(self.point.t, least)
        gaps = np.append(point.theta - self.point.theta, t_gaps)
        floor = np.repeat([0.0, 0.2], [len(point.theta), len(point.t)])
        if not (np.abs(gaps) < 2 * np.maximum(self.sds, floor)).all():
            return False
        whitened = np.linalg.solve(self.factor, point.theta - self.point.theta)
        return bool(whitened @ whitened < 4 + 2 * len(whitened))


@dataclass
class Survey:
    """What is known about a model before sampling it.

    Attributes
    ----------
    found : list of Mode
        Every local maximum that was found, the heaviest first. There may be none for a horseshoe.
        Priors that only PyMC knows are taken for flat.
    tried : list of ndarray
        The coefficients at the other points that the search passed.
    marginal : Marginal or None
        The density of the hyperparameters alone, where that is cheap.
    is_complete : bool
        False if the search ran out of starts while it was still finding modes that matter.
    """

    model: Model
    found: list[Mode] = field(default_factory=list)
    tried: list[Array] = field(default_factory=list)
    marginal: Marginal | None = None
    is_complete: bool = True

    @functools.cached_property
    def modes(self) -> list[Mode]:
        """The modes that may matter. Their masses are the rougher, the more effects are integrated out."""
        if not self.found:
            return [Mode.of(run_pilot(self.model))]
        n_effects = sum(values.size for values in self.found[0].point.effects)
        margin = MARGIN + (self.marginal is None) * 2 * np.sqrt(n_effects)
        return [mode for mode in self.found if mode.log_mass >= self.found[0].log_mass - margin]

    def pilot(self, mode: Mode) -> Pilot:
        """The Gaussian approximation of all the coefficients and effects at a mode."""
        return mode.pilot or run_pilot(self.model, Start(mode.point))
