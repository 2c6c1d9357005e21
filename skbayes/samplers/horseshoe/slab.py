"""The modes of a model with a horseshoe prior, from those of a model with its slab alone.

A sampler finds by itself which coefficients are shrunk. What it cannot cross is a valley in the
likelihood, or the one between a small slab and a slab large enough for the data.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from skbayes import priors
from skbayes.model.description import Model
from skbayes.model.hyperparameters import Hyperparameters
from skbayes.samplers.pilot import run_pilot
from skbayes.samplers.starts import Start, starting_point
from skbayes.samplers.survey import Mode, Survey
from skbayes.samplers.widening import survey_with_weak_defaults

_MAX_WIDTH = 300


def survey_horseshoe(model: Model, n_jobs: int | None) -> Survey:
    """The modes are not weighed: the sampler jumps between them. A wide model gets none."""
    prior, shrinkage = model.prior, model.prior.shrinkage
    assert shrinkage is not None
    if len(prior.pools) > min(_MAX_WIDTH, model.data.weights @ model.data.trials / 2):
        return Survey(model)
    slabs = [replace(output, scaled=list(map(_slab, output.scaled))) for output in prior.outputs]
    rough = survey_with_weak_defaults(
        Model(replace(prior, outputs=slabs, shrinkage=None), model.data), n_jobs
    )
    model = Model(prior.widened(rough.model.prior.widenings), model.data)
    usual, scales = starting_point(model), Hyperparameters(prior).shrinkage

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
        point = rough.pilot(mode).point
        t = np.insert(point.t, scales.start, np.maximum(usual.t[scales], log_size(mode)))
        sds = np.maximum(usual.shrunk_sds, np.abs(point.theta[shrinkage.positions]))
        modes.append(Mode.of(run_pilot(model, Start(replace(point, t=t, shrunk_sds=sds)))))
    return Survey(model, modes)


def _slab(prior: Any) -> Any:
    is_horseshoe = isinstance(prior, priors.Horseshoe)
    return priors.StudentT(prior.slab_df, 0, prior.slab_scale) if is_horseshoe else prior
