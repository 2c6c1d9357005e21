"""One of several ordered classes, by the cumulative link model (McCullagh 1980).

The thresholds are sampled as the gaps between them, which keeps them in order, and a weighted mean,
which is minus the intercept. So nothing depends on which end of the scale is the first.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skbayes import priors
from skbayes.model.densities import PositivePrior
from skbayes.model.families.family import (
    Family,
    Parameter,
    Parameters,
    get_family,
)
from skbayes.model.links import CLOGLOG, LOGIT, PROBIT, Link, ProbabilityLink
from skbayes.model.special import exp, expit, exponential_cdf, log, portable, softplus, where
from skbayes.support.limits import MAX_RANKS
from skbayes.support.types import Array, Numeric

_UNBOUNDED_GAP = PositivePrior(priors.Exponential(0.5))
_SHIFTS = np.array([-0.01, 0.0, 0.01])  # For the information, by a central difference.


@portable
def _log_between(low: Numeric, high: Numeric, has_low: Numeric, has_high: Numeric) -> Numeric:
    """The log of the difference of two probabilities, from their log odds. An end may be absent."""
    inner = where(has_low & has_high, exponential_cdf(high - low), 1.0)
    return log(inner) - where(has_high, softplus(-high), 0.0) - where(has_low, softplus(low), 0.0)


@portable
def _between_gradient(
    low: Numeric, high: Numeric, has_low: Numeric, has_high: Numeric
) -> tuple[Numeric, Numeric]:
    inner = where(has_low & has_high, exp(low - high) / exponential_cdf(high - low), 0.0)
    return -inner - has_low * expit(low), inner + has_high * expit(-high)


class Ordinal(Family):
    """P(Y <= k) is the inverse link of ``threshold[k] - eta``. y is the rank, from 0."""

    name, links, kernel_scale = "ordinal", (LOGIT, PROBIT, CLOGLOG), LOGIT
    discrete = takes_ranks = is_coupled = True
    link: ProbabilityLink
    anchor: Array

    def __init__(
        self, link: Link, labels: Sequence[Any] = (0, 1), anchor: Array | None = None
    ) -> None:
        super().__init__(link)
        if len(labels) > MAX_RANKS:
            raise ValueError(
                f"y has {len(labels):,} classes, but an ordinal model takes {MAX_RANKS} at most. "
                "Merge some, or treat y as a number and use a regressor."
            )
        self.labels = list(labels)
        self.anchor = np.full(len(labels) - 1, 1 / (len(labels) - 1)) if anchor is None else anchor
        self.names = [f"threshold[{low}|{high}]" for low, high in itertools.pairwise(labels)]
        self.others = tuple(
            Parameter(f"gap[{k}]", _UNBOUNDED_GAP, link=None, has_limit=True, information_power=0.0)
            for k in range(1, len(labels) - 1)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return get_family, (self.name, self.link.name, self.labels, self.anchor)

    def for_labels(self, labels: Sequence[Any], anchor: Array | None = None) -> Family:
        return Ordinal(self.link, labels, anchor) if len(labels) > 1 else self

    def scaled_to(self, y: Array, weights: Array, default_intercept: bool) -> Family:
        """Weigh the thresholds by how well they are known, and free the gaps that the rows bound.

        A gap's prior counts as about its shape in rows of that class, so the shapes add up to 2.
        """
        counts = np.bincount(y.astype(np.intp), weights, len(self.labels))
        below, above = counts.cumsum()[:-1], counts[::-1].cumsum()[-2::-1]
        known = below * above if (below * above).any() else counts[:-1] + counts[1:]
        scaled = Ordinal(self.link, self.labels, known / known.sum() if default_intercept else None)
        weak = PositivePrior(priors.Gamma(min(2 / len(self.others), 1.0), 0.03))
        scaled.others = tuple(
            replace(own, prior=weak) if rows else own
            for own, rows in zip(scaled.others, below[:-1] * counts[1:-1] * above[1:])
        )
        return scaled

    def _centred(self, gaps: list[Any]) -> list[Any]:
        """The thresholds about their mean, for arrays or for PyMC's tensors."""
        sums = list(itertools.accumulate(gaps, initial=0.0))
        mean = sum(float(share) * each for share, each in zip(self.anchor, sums))
        return [each - mean for each in sums]

    def _cuts(self, p: Parameters) -> Array:
        """The thresholds about their mean, along a leading axis."""
        return np.array(self._centred(self.other_values(p)))

    def _around(self, ranks: Numeric, p: Parameters, shifts: Sequence[int]) -> list[Array]:
        """The threshold above each rank plus a shift, less eta. Beyond the ends, a stand-in."""
        cuts = self._cuts(p)
        padded, size = np.concatenate([cuts[:1] - 1, cuts, cuts[-1:] + 1], axis=None), cuts[0].size
        ranks = np.minimum(np.maximum(np.floor(ranks), -1), len(cuts)).astype(np.intp)
        places = (ranks + 1) * size + np.arange(size).reshape(cuts.shape[1:])
        return [padded.take(places + k * size, mode="clip") - p.eta for k in shifts]

    def _arguments(self, y: Numeric, low: Array, high: Array) -> tuple[Numeric, ...]:
        return self.to_kernel(low), self.to_kernel(high), y >= 1, y < len(self.names)

    def log_kernel(self, y: Numeric, p: Parameters) -> Numeric:
        return _log_between(*self._arguments(y, *self._around(y, p, (-1, 0))))

    def log_density(self, y: Numeric, p: Parameters) -> Numeric:
        rank = np.clip(y, 0, len(self.names))
        return self.log_kernel(rank, p) + np.where(y == rank, 0.0, -np.inf)

    def derivatives(
        self, y: Numeric, p: Parameters, modelled: Sequence[Parameter] = ()
    ) -> tuple[list[Array], dict[tuple[int, int], Array]]:
        low, high = (np.add.outer(_SHIFTS, end) for end in self._around(y, p, (-1, 0)))
        in_low, in_high = _between_gradient(*self._arguments(y, low, high))
        rate = self.to_kernel_derivative
        ahead, score, behind = -in_low * rate(low) - in_high * rate(high)
        return [score], {(0, 0): np.maximum((behind - ahead) / np.ptp(_SHIFTS), 0.0)}

    def probabilities(self, p: Parameters) -> Array:
        """That of each rank, along a leading axis."""
        found, earlier = np.empty((len(self.labels), *np.shape(p.eta))), None
        for k, cut in enumerate(self._cuts(p)):
            against = np.exp(-np.clip(self.to_kernel(cut - p.eta), -700.0, 700.0))
            up_to = 1 / (1 + against)
            # The difference of two CDFs, in a form that keeps its digits where both are near 1.
            found[k] = up_to if earlier is None else (earlier[0] - against) * earlier[1] * up_to
            earlier = against, up_to
        found[-1] = against * up_to
        return np.maximum(found, 0.0, out=found)

    def mean(self, p: Parameters) -> Numeric:
        return sum(expit(-self.to_kernel(cut - p.eta)) for cut in self._cuts(p))

    def variance(self, p: Parameters) -> Numeric:
        mean = self.mean(p)
        return sum(chance * (k - mean) ** 2 for k, chance in enumerate(self.probabilities(p)))

    def latent_variance(self, p: Parameters) -> Numeric:
        return self.link.variance

    def cdf(self, y: Numeric, p: Parameters) -> Numeric:
        found = self.link.inverse(self._around(y, p, (0,))[0])
        return np.where(y < 0, 0.0, np.where(y >= len(self.names), 1.0, found))

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        latent = p.eta + self.link.forward(rng.random(p.eta.shape))
        return np.sum([latent > cut for cut in self._cuts(p)], axis=0)

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        import pytensor.tensor as pt

        # In logs: a difference of two CDFs is 0 as soon as both round to 1.
        cuts = pt.stack(self._centred(self.other_values(p)))
        odds = self.link.pymc_log_odds(pm, cuts - p.eta[:, None])
        up_to, beyond = -pt.softplus(-odds), -pt.softplus(odds)
        inner = beyond[:, :-1] + up_to[:, 1:] + pt.log1mexp(odds[:, :-1] - odds[:, 1:])
        return pm.Categorical, {"logit_p": pt.concatenate([up_to[:, :1], inner, beyond[:, -1:]], 1)}

    def best_eta(self, y: Numeric, trials: Numeric) -> Numeric:
        return 0.0 * y

    def _pooled_thresholds(self, y: Array, weights: Array) -> Array:
        counts = np.bincount(y.astype(np.intp), weights, len(self.labels)) + 0.5
        return self.link.forward(counts.cumsum()[:-1] / counts.sum())

    def pooled_eta(self, y: Array, weights: Array, trials: Array) -> float:
        return -float(self._pooled_thresholds(y, weights) @ self.anchor)

    def pooled_others(self, y: Array, weights: Array) -> dict[str, float]:
        gaps = np.diff(self._pooled_thresholds(y, weights))
        return {own.name: float(np.log(gap)) for own, gap in zip(self.others, gaps)}

    def report(self, named: dict[str, Any]) -> dict[str, Any]:
        rest = dict(named)
        level, gaps = rest.pop("Intercept"), [rest.pop(own.name) for own in self.others]
        return {name: cut - level for name, cut in zip(self.names, self._centred(gaps))} | rest

    @property
    def shown_as(self) -> dict[str, tuple[str, str]]:
        level = self.names[0], "minus the thresholds' mean, at the predictors' means"
        pairs = zip(self.others, self.names[1:])
        return {"Intercept": level} | {own.name: (n, "its gap from the last") for own, n in pairs}

    def own_loop(self, trials: Array, weights: Array) -> Callable[..., float] | None:
        return _loop_for(self.link)


@functools.cache
def _loop_for(link: Link) -> Callable[..., float]:
    to_log_odds, rate = link.onto(LOGIT)

    def loop(
        y: Array, trials: Array, weights: Array, etas: Array, constants: Array, tally: Array
    ) -> float:
        """`constants` has the gaps. Its third row is spare, as are the last two of `etas`."""
        n_cuts, cuts, anchor = constants.shape[1] - 1, constants[2], constants[3]
        eta, lows, highs = etas[0], etas[1], etas[2]
        cuts[0], cuts[1], mean = -1.0, 0.0, 0.0  # The first and the last are stand-ins.
        for k in range(2, n_cuts + 1):
            cuts[k] = cuts[k - 1] + constants[0, k - 2]
            mean += cuts[k] * anchor[k - 1]
        for i in range(len(y)):
            lows[i], highs[i] = cuts[int(y[i])], cuts[min(int(y[i]) + 1, n_cuts)]
        value = total = 0.0
        for i in range(len(y)):
            low, high = lows[i] - mean - eta[i], highs[i] - mean - eta[i]
            arguments = to_log_odds(low), to_log_odds(high), y[i] > 0, y[i] < n_cuts
            value += weights[i] * _log_between(*arguments)
            in_low, in_high = _between_gradient(*arguments)
            lows[i], highs[i] = weights[i] * in_low * rate(low), weights[i] * in_high * rate(high)
            eta[i] = -lows[i] - highs[i]
            total += eta[i]
        for k in range(n_cuts):
            cuts[k + 1] = total * anchor[k]  # From here on, each threshold's part of the gradient.
        for i in range(len(y)):
            cuts[int(y[i])] += lows[i]
            cuts[min(int(y[i]) + 1, n_cuts)] += highs[i]
        for k in range(n_cuts, 1, -1):
            constants[1, k - 2] += cuts[k]
            cuts[k - 1] += cuts[k]
        return value

    loop.__name__ = f"ordinal_{link.name}_loop"
    return loop
