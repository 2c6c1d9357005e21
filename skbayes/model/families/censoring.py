"""The likelihood of a continuous family where some outcomes are known only to lie beyond a value."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skbayes.model.families.family import Family, Parameter, Parameters
from skbayes.model.special import portable
from skbayes.support.types import Array, Numeric


@functools.cache
def censored(family: Family) -> Family:
    """Return the family with a likelihood that reads ``p.censored``. All else stays the same."""
    return type(f"Censored{type(family).__name__}", (_Censored, type(family)), {})(family)


def log_likelihood(
    family: Family, y: Array, sides: Array | None, rows: Array, p: Parameters
) -> Array:
    """The log density of some `rows` of y under each draw, or that of their tails if censored."""
    if sides is None:
        return family.log_density(y[rows, None], p)
    return censored(family).log_density(y[rows, None], p.replace(censored=sides[rows, None]))


class _Censored(Family):
    """A censored row's log density is that of its tail, with no `normalizer` or `constant`.

    `kernel` and `gradient` are for compiled code alone, which hands them the side in place of the
    trials. They branch, so that a costly tail is computed only where it counts.
    """

    is_coupled = True
    normalizer = staticmethod(Family.normalizer)
    normalizer_gradient = staticmethod(Family.normalizer_gradient)

    def __init__(self, plain: Family) -> None:
        super().__init__(plain.link)
        self.plain, self.is_normal = plain, False
        plain_kernel, plain_gradient = plain.kernel, plain.gradient
        normalizer, normalizer_gradient = plain.normalizer, plain.normalizer_gradient
        log_tail, tail_gradient = plain.log_tail, plain.tail_gradient

        @portable
        def kernel(y: float, side: float, mu: float, *others: float) -> float:
            if side == 0:
                return plain_kernel(y, 1.0, mu, *others) + normalizer(y, *others)
            return log_tail(y, side, mu, *others)

        @portable
        def gradient(y: float, side: float, mu: float, *others: float) -> tuple[float, ...]:
            if side == 0:
                own, rest = plain_gradient(y, 1.0, mu, *others), normalizer_gradient(y, *others)
                return own[0], own[1] + rest[0], own[-1] + rest[len(others) - 1]
            tail = tail_gradient(y, side, log_tail(y, side, mu, *others), mu, *others)
            return tail[0], tail[1], tail[-1]

        vars(self).update(kernel=kernel, gradient=gradient)

    def __reduce__(self) -> tuple[Any, ...]:
        return censored, (self.plain,)

    def _log_tail(self, y: Numeric, p: Parameters) -> Numeric:
        return self.plain.log_tail(y, p.censored, self.to_kernel(p.eta), *self.other_values(p))

    def log_kernel(self, y: Numeric, p: Parameters) -> Numeric:
        def exact(y: Array, p: Parameters) -> list[Array]:
            return [self.plain.log_kernel(y, p) + self.plain.normalizer(y, *self.other_values(p))]

        return _by_kind(y, p, exact, lambda y, p: [self._log_tail(y, p)])[0]

    def log_density(self, y: Numeric, p: Parameters) -> Numeric:
        return self.log_kernel(y, p) + (p.censored == 0) * self.constant(y, 1.0)

    def derivatives(
        self, y: Numeric, p: Parameters, modelled: Sequence[Parameter] = ()
    ) -> tuple[list[Array], dict[tuple[int, int], Array]]:
        def exact(y: Array, p: Parameters) -> list[Array]:
            scores, information = self.plain.derivatives(y, p, modelled)
            return [*scores, *information.values()]

        def beyond(y: Array, p: Parameters) -> list[Array]:
            def scores_at(eta: Array) -> list[Array]:
                others, value = self.other_values(p), self._log_tail(y, p.replace(eta=eta))
                found = self.plain.tail_gradient(y, p.censored, value, self.to_kernel(eta), *others)
                rest = [
                    found[1 + k] * v for k, v in enumerate(others) if self.others[k] in modelled
                ]
                return [found[0] * self.to_kernel_derivative(eta), *rest]

            at_peak = p.replace(eta=self.best_eta(y, 1.0)) if self.link is self.support else p
            step = 1e-2 / np.sqrt(self.plain.mean_derivatives(y, at_peak)[1])
            scores = scores_at(p.eta)
            information = (scores_at(p.eta - step)[0] - scores_at(p.eta + step)[0]) / (2 * step)
            return [*scores, np.maximum(information, 0.0), *(score**2 for score in scores[1:])]

        found, n = _by_kind(y, p, exact, beyond), 1 + len(modelled)
        return found[:n], {(k, k): values for k, values in enumerate(found[n:])}


Part = Callable[[Array, Parameters], list[Array]]


def _by_kind(y: Array, p: Parameters, exact: Part, beyond: Part) -> list[Array]:
    """Put together what two functions give on the uncensored and on the censored rows.

    The rows lie along the last axis if ``p.censored`` is a vector, or else along the one before.
    """
    sides, axis = np.ravel(p.censored), -np.ndim(p.censored)
    found: list[Array] = []
    for function, is_own in ((exact, sides == 0), (beyond, sides != 0)):

        def take(values: Numeric, is_own: Array = is_own) -> Numeric:
            varies = np.ndim(values) >= -axis and values.shape[axis] == len(sides)
            return values.compress(is_own, axis) if varies else values

        parts = function(take(y), Parameters(**{k: take(v) for k, v in vars(p).items()}))
        found = found or [np.empty(p.eta.shape) for _ in parts]
        for whole, part in zip(found, parts):
            whole[..., is_own, *[slice(None)] * (-axis - 1)] = part
    return found
