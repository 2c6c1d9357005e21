"""One of three or more classes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from skbayes.model.families.family import Family, Parameter, Parameters
from skbayes.model.links import LOGIT
from skbayes.model.special import exp, log
from skbayes.support.types import Array, Numeric


class Softmax(Family):
    """`eta` has a leading axis with one entry for each class. Their differences are log odds."""

    name, links, kernel_scale = "softmax", (LOGIT,), LOGIT
    discrete = takes_labels = True

    def mean(self, p: Parameters) -> Numeric:
        return special.softmax(p.eta, axis=0)

    def log_kernel(self, y: Numeric, p: Parameters) -> Numeric:
        shifted = p.eta - p.eta.max(axis=0)
        chosen = sum((y == label) * eta for label, eta in enumerate(shifted))
        return chosen - np.log(np.exp(shifted, out=shifted).sum(axis=0))

    def derivatives(
        self, y: Numeric, p: Parameters, modelled: Sequence[Parameter] = ()
    ) -> tuple[list[Array], dict[tuple[int, int], Array]]:
        shares = list(enumerate(self.mean(p)))
        information = {(j, k): a * ((j == k) - b) for j, a in shares for k, b in shares}
        return [(y == k) - share for k, share in shares], information

    def pooled_eta(self, y: Array, weights: Array, trials: Array) -> float:
        return 0.0

    def sample(self, rng: np.random.Generator, p: Parameters) -> Array:
        return (self.mean(p)[:-1].cumsum(axis=0) < rng.random(p.eta.shape[1:])).sum(axis=0)

    def pymc(self, pm: Any, mu: Any, p: Parameters) -> tuple[Any, dict[str, Any]]:
        return pm.Categorical, {"logit_p": p.eta.T}

    def own_loop(self, trials: Array, weights: Array) -> Callable[..., float] | None:
        return softmax_loop


def softmax_loop(
    y: Array, trials: Array, weights: Array, etas: Array, constants: Array, tally: Array
) -> float:
    """Sum the log probabilities, and replace each class's predictor by its score."""
    n_classes = len(etas) - 2
    largest, total = etas[n_classes], etas[n_classes + 1]
    for k in range(n_classes):
        eta = etas[k]
        for i in range(len(y)):
            largest[i] = eta[i] if k == 0 or eta[i] > largest[i] else largest[i]
            total[i] = 0.0
    value = 0.0
    for k in range(n_classes):
        eta = etas[k]
        for i in range(len(y)):
            shifted = eta[i] - largest[i]
            value += weights[i] * shifted if y[i] == k else 0.0
            eta[i] = exp(shifted)
            total[i] += eta[i]
    for i in range(len(y)):
        value -= weights[i] * log(total[i])
        total[i] = weights[i] / total[i]
    for k in range(n_classes):
        eta = etas[k]
        for i in range(len(y)):
            eta[i] = (weights[i] if y[i] == k else 0.0) - eta[i] * total[i]
    return value
