"""Sample a hurdle model in two parts, which share no parameter and so are independent.

Which rows are zero is a logistic regression, or with no formula a beta posterior. The rows above zero
are a model of the plain family. Each part then takes the fastest sampler that suits it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from skbayes import priors
from skbayes.model.densities import PositivePrior
from skbayes.model.draws import Draws
from skbayes.model.families import get_family
from skbayes.model.families.binomial import Binomial
from skbayes.model.families.zeros import ZERO_ODDS, Hurdle
from skbayes.model.specification import Specification
from skbayes.model.terms import GroupEffects, LearntScale, Term
from skbayes.model.training import Training
from skbayes.samplers.convergence import combine
from skbayes.samplers.request import Part, Request, Result

Sample = Callable[[Specification, Training, Request], Result]


def accepts(spec: Specification, training: Training) -> bool:
    """Whether it is a hurdle with rows above zero, and with priors that need no PyMC."""
    return isinstance(spec.family, Hurdle) and bool(training.y.any()) and not spec.needs_pymc


def parts(spec: Specification, training: Training) -> Iterator[tuple[Specification, Training]]:
    """Yield the model of the rows above zero, and then any of the zeros."""
    assert isinstance(spec.family, Hurdle)
    # The linear predictors are the mean's, then any of the zeros, and then any of the noise.
    is_modelled = ZERO_ODDS in spec.modelled
    n_zero = len(spec.predictors[1]) if is_modelled else 0
    terms = {"mu": spec.terms["mu"]}
    for parameter in spec.family.plain.others:
        terms[parameter.name] = _moved_up(spec.terms[parameter.name], is_modelled, n_zero)
    family, above = training.above_zero(spec.family)
    yield Specification(family, terms), above
    if is_modelled:
        terms = {"mu": _moved_up(spec.terms[ZERO_ODDS.name], 1, len(spec.predictors[0]))}
        rows = replace(training.rows, predictors={"mean": training.rows.predictors[ZERO_ODDS.role]})
        family, y = get_family(Binomial.name), 1.0 * (training.y == 0)
        yield Specification(family, terms), training.with_rows(rows, y, training.weights, family)


def _moved_up(terms: list[Term], n_predictors: int, n_coefficients: int) -> list[Term]:
    """Renumber a parameter's terms for a model that lacks so many earlier ones."""
    return [
        replace(term, predictor=term.predictor - n_predictors)
        if isinstance(term, GroupEffects)
        else replace(term, positions=term.positions - n_coefficients)
        if isinstance(term, LearntScale)
        else term
        for term in terms
    ]


def sample(spec: Specification, training: Training, request: Request, one: Sample) -> Result:
    """Draw each part with `one`. The sampler's name and statistics are those of the first."""
    results = [
        one(*part, replace(request, seed=request.seed + (k << 48)))
        for k, part in enumerate(parts(spec, training))
    ]
    arrays = {name: values for own in results for name, values in own.draws.arrays.items()}
    if constant := spec.positives.get(ZERO_ODDS.name):
        n_above, n_zeros = np.bincount(training.y == 0, training.weights, 2)
        posterior = PositivePrior(
            priors.Beta(constant.prior.a + n_zeros, constant.prior.b + n_above)
        )
        arrays[ZERO_ODDS.name] = np.exp(
            posterior.sample_log(request.rng(Part.ZEROS), request.total)
        )
    stats = dict(results[0].draws.stats)
    if flags := [own.draws.stats["diverging"] for own in results if "diverging" in own.draws.stats]:
        stats["diverging"] = np.any(flags, axis=0)
    return Result(
        spec.widened({name: f for own in results for name, f in own.spec.widenings.items()}),
        Draws(request.chains, arrays, stats),
        results[0].sampler,
        combine([own.diagnostics for own in results]),
    )
