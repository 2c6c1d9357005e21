"""The likelihood of `to_pymc` against ours. `benchmarks.against_pymc` samples the same models."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

from benchmarks.against_pymc import CASES, Case, estimator, simulate
from skbayes.model.families import Parameters, get_family
from skbayes.model.families.censoring import censored

PLAIN = pytensor.compile.Mode("py", None)  # Unoptimised Python code spares the compiler.
OTHER_LINKS = [
    Case("beta", "probit"),
    Case("beta_binomial", "cloglog"),
    Case("gaussian", "log", True),
]


def parameters_of(family, values):
    """From the names that users see."""
    if family.takes_ranks:
        cuts = [values[name] for name in family.names]
        return {own.name: gap for own, gap in zip(family.others, np.diff(cuts))}
    if "logit_zero" in values:
        values["zero_odds"] = np.exp(values["logit_zero"])
    elif "zero_prob" in values:
        values["zero_odds"] = values["zero_prob"] / (1 - values["zero_prob"])
    return {own.name: values[own.name] for own in family.others}


@pytest.mark.filterwarnings("ignore:HierarchicalRegression")
@pytest.mark.parametrize("case", CASES + OTHER_LINKS, ids=str)
def test_each_rows_log_likelihood(case):
    X, y = simulate(case, n=24, n_groups=3)
    built = estimator(case, "x").to_pymc(X, y)
    named = built.replace_rvs_by_values(built.deterministics)
    evaluate = pytensor.function(
        built.value_vars,
        [built.logp(built["y"], sum=False)[0], *named],
        mode=PLAIN,
        on_unused_input="ignore",
    )
    rng, shapes = np.random.default_rng(0), {v.name: v.type.shape for v in built.value_vars}
    starts = [np.log(built.rvs_to_initial_values[rv] or 1.0) for rv in built.free_RVs]
    with np.errstate(all="ignore"):
        found, *values = evaluate(
            *(rng.normal(at, 0.2, s) for at, s in zip(starts, shapes.values()))
        )
    values = {each.name: value for each, value in zip(built.deterministics, values)}
    family = get_family(case.family, case.link, range(4) if case.family == "ordinal" else ())
    p = Parameters(values["linear_predictor"], X["n"].to_numpy(), **parameters_of(family, values))
    if family.takes_ranks:  # The family measures eta from the mean of the thresholds.
        p.eta -= np.mean([values[name] for name in family.names])
    if case.censored:
        sides = X["side"].map({"left": -1.0, "none": 0.0, "right": 1.0}).to_numpy()
        family, p = censored(family), p.replace(censored=sides)
    np.testing.assert_allclose(found, family.log_density(1.0 * y, p), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", ["ordinal", "beta", "beta_binomial"])
@pytest.mark.parametrize(("link", "far"), [("logit", 45.0), ("probit", 12.0), ("cloglog", 4.0)])
def test_probabilities_that_round_to_one(name, link, far):
    """PyMC's first guesses lie this far out, and it gives up where the likelihood is zero."""
    family = get_family(name, link, range(4) if name == "ordinal" else ())
    eta, y = np.repeat([-far, far], 4), np.tile(np.arange(4), 2)
    y = (y + 1) / 5 if name == "beta" else y
    p = Parameters(eta, 3, **{own.name: 1.5 for own in family.others})
    tensors = p.map(pt.as_tensor)
    distribution, arguments = family.pymc(pm, family.link.pymc(pt, tensors.eta), tensors)
    with np.errstate(all="ignore"):
        found = pm.logp(distribution.dist(**arguments), y).eval(mode=PLAIN)
    np.testing.assert_allclose(found, family.log_density(y, p), rtol=1e-8, atol=1e-9)
