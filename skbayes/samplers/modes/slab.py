"""The modes of a model with a horseshoe prior, from those of a model with its slab alone.

A sampler finds by itself which coefficients are shrunk. What it cannot cross is a valley in the
likelihood, or the one between a small slab and a slab large enough for the data.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from skbayes import priors
from skbayes.model.data import Model
from skbayes.model.terms import Coefficients, Shrinkage, Term
from skbayes.samplers.laplace.approximation import approximate
from skbayes.samplers.modes.starts import Start, starting_point
from skbayes.samplers.modes.survey import Mode, Survey
from skbayes.samplers.modes.widening import survey_with_weak_defaults

_MAX_WIDTH = 300


def survey_horseshoe(model: Model, n_jobs: int | None) -> Survey:
    """The modes are not weighed: the sampler jumps between them. A wide model gets none."""
    spec, shrinkage = model.spec, model.spec.shrinkage
    assert shrinkage is not None
    if len(spec.pools) > min(_MAX_WIDTH, model.data.weights @ model.data.trials / 2):
        return Survey(model)
    rough = survey_with_weak_defaults(Model(spec.with_terms(_slab_alone), model.data), n_jobs)
    model = Model(spec.widened(rough.model.spec.widenings), model.data)
    usual, scales = starting_point(model), spec.hyper.shrinkage

    def log_size(mode: Mode) -> float:
        """The largest coefficient that the data determine, in the slab's units."""
        sizes = np.abs(mode.point.theta[shrinkage.positions])
        is_clear = sizes > 3 * mode.sds[shrinkage.positions]
        return float(np.log(np.max(sizes / shrinkage.units, where=is_clear, initial=1e-300)))

    largest = max(rough.found, key=log_size)
    if len(rough.found) == 1 and log_size(largest) < usual.t[scales][1]:
        return Survey(model)
    # The coefficients share one slab, so a large one costs less than the rough model has it.
    kept = rough.modes[:2]
    if log_size(largest) > max(usual.t[scales][1], *map(log_size, kept)) + 1:
        kept.append(largest)
    modes = []
    assert usual.shrunk_sds is not None
    for mode in kept:
        point = rough.laplace(mode).point
        t = np.insert(point.t, scales.start, np.maximum(usual.t[scales], log_size(mode)))
        sds = np.maximum(usual.shrunk_sds, np.abs(point.theta[shrinkage.positions]))
        modes.append(Mode.of(approximate(model, Start(replace(point, t=t, shrunk_sds=sds)))))
    return Survey(model, modes)


def _slab_alone(term: Term) -> Term | None:
    if isinstance(term, Coefficients):
        return replace(term, scaled=list(map(_slab, term.scaled)))
    return None if isinstance(term, Shrinkage) else term


def _slab(prior: Any) -> Any:
    is_horseshoe = isinstance(prior, priors.Horseshoe)
    return priors.StudentT(prior.slab_df, 0, prior.slab_scale) if is_horseshoe else prior
