"""What a sampler is told about a posterior: its modes, and their rough masses."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import linalg

from skbayes.model.data import Model
from skbayes.samplers.gaussian.marginal import Marginal
from skbayes.samplers.laplace.approximation import Laplace, approximate
from skbayes.samplers.laplace.quadratic import Point
from skbayes.samplers.modes.starts import Start
from skbayes.support.types import Array

MARGIN = 10.0  # How far a rough log mass may be below the best, for its mode still to be sampled.


@dataclass
class Mode:
    """A local maximum, with roots of the covariance of the coefficients and of the hyperparameters.

    `log_mass` is its Laplace approximation, up to a constant. It has its `laplace` unless it is a mode
    of a `Marginal`.
    """

    point: Point
    root: Array
    t_root: Array
    log_mass: float = 0.0
    laplace: Laplace | None = None

    @classmethod
    def of(cls, laplace: Laplace) -> "Mode":
        """Describe where a climb ended."""
        point = replace(laplace.point, theta=laplace.point.theta + laplace.quadratic.theta_step)
        root, following = laplace.quadratic.root, laplace.following
        if following.any():
            more = following @ laplace.t_root[: following.shape[1], : following.shape[1]]
            root = np.linalg.qr(np.hstack([root, more]).T, mode="r").T
        return cls(point, root, laplace.t_root, laplace=laplace)

    @functools.cached_property
    def sds(self) -> Array:
        """The sds of the coefficients, and then of the hyperparameters."""
        return np.sqrt(np.concatenate([(f**2).sum(axis=1) for f in (self.root, self.t_root)]))

    def joint(self) -> tuple[Array, Array]:
        """The coefficients and then the hyperparameters, and a root of their covariance."""
        root = linalg.block_diag(self.root, self.t_root)
        if self.laplace is not None and (following := self.laplace.following).any():
            shared = following @ self.t_root[: following.shape[1]]
            root[: len(following)] = np.hstack([self.laplace.quadratic.root, shared])
        return np.append(self.point.theta, self.point.t), root

    def contains(self, point: Point, least: Array) -> bool:
        """Whether `point` lies in the bulk of this mode.

        A scale's sd counts as at least 20%, and hyperparameters below `least` are all alike.
        """
        t_gaps = np.maximum(point.t, least) - np.maximum(self.point.t, least)
        gaps = np.append(point.theta - self.point.theta, t_gaps)
        floor = np.repeat([0.0, 0.2], [len(point.theta), len(point.t)])
        if not (np.abs(gaps) < 2 * np.maximum(self.sds, floor)).all():
            return False
        whitened = np.linalg.solve(self.root, point.theta - self.point.theta)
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
            return [Mode.of(approximate(self.model))]
        n_effects = sum(values.size for values in self.found[0].point.effects)
        margin = MARGIN + (self.marginal is None) * 2 * np.sqrt(n_effects)
        return [mode for mode in self.found if mode.log_mass >= self.found[0].log_mass - margin]

    def laplace(self, mode: Mode) -> Laplace:
        """The Gaussian approximation of all the coefficients and effects at a mode."""
        return mode.laplace or approximate(self.model, Start(mode.point))
