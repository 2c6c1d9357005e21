"""What keeps the model space open: no names asked for, and no unknown case let through."""

import ast
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import skbayes
from skbayes import priors
from skbayes.model.densities import PositivePrior, location_constants, sample_prior
from skbayes.model.draws import Draws
from skbayes.model.families import FAMILIES
from skbayes.model.terms import Coefficients, Term
from skbayes.samplers import dispatch
from skbayes.samplers.driver import Sampler, drive
from skbayes.samplers.request import Request
from tests.helpers import estimator, model_of, simulate

PACKAGE = Path(skbayes.__file__).parent


def test_no_code_outside_the_families_compares_their_names():
    names = {*FAMILIES, *(link.name for family in FAMILIES.values() for link in family.links)}
    found = [
        f"{path.name}:{node.lineno}"
        for path in PACKAGE.rglob("*.py")
        if path.parent.name != "families" and path.name != "migration.py"
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Compare | ast.MatchValue)
        and any(
            getattr(part, "value", None) in names
            for part in ast.walk(node)
            if isinstance(part, ast.Constant)
        )
    ]
    assert not found


def test_a_prior_without_its_cases_raises():
    @dataclass(frozen=True)
    class Unknown(priors.Prior):
        scale: float = 1.0

    for use in (
        location_constants,
        lambda prior: PositivePrior(prior).constants(),
        lambda prior: sample_prior(prior, np.random.default_rng(0), 1),
    ):
        with pytest.raises(NotImplementedError, match="Unknown"):
            use(Unknown())


@pytest.mark.parametrize("kind", ["gaussian", "poisson"])
@pytest.mark.parametrize("prior_only", [False, True])
def test_a_term_of_an_unknown_kind_raises(kind, prior_only):
    spec, training = model_of(estimator(kind, "x"), *simulate(kind))
    spec = replace(spec, terms=spec.terms | {"mu": [*spec.terms["mu"], Term()]})
    with pytest.raises(NotImplementedError, match="kind of term"):
        dispatch.sample(spec, training.moments, training, Request(prior_only=prior_only))


class Sticky(Sampler):
    """Repeats each independent draw as often as its thinning is short of 16."""

    name, terms, max_thin = "sticky", (Coefficients,), 16

    @staticmethod
    def accepts(survey):
        return True

    def __init__(self, survey, request, stack):
        self.spec, self.rng = survey.model.spec, request.rng()

    def run(self, n_draws, thin):
        repeats = 1 if thin == 16 else 40
        theta = self.rng.normal(size=(2, 4 * n_draws // repeats)).repeat(repeats, axis=1)
        return Draws.from_basis(self.spec, 4, theta, theta[:0])


def test_the_driver_lengthens_hands_over_or_reports(monkeypatch):
    def run(kind="poisson"):
        survey = dispatch._survey(*model_of(estimator(kind, "x"), *simulate(kind)), 1)
        return drive(Sticky, survey, Request(draws=10))

    result = run()
    assert result.diagnostics["converged"] and result.diagnostics["n_repairs"] == 2
    assert len(result.draws) == result.diagnostics["min_ess_bulk"] == 40
    assert run("gamma") is None  # It has a term that the sampler does not list.
    monkeypatch.setattr(Sticky, "max_thin", 8)
    assert run() is None
    monkeypatch.setattr(Sticky, "hands_over", False)
    assert run().diagnostics["poorly_sampled"]
