"""The one way from rows, or from their moments, to a posterior."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from skbayes.design.design import Design
from skbayes.model.build import build_specification
from skbayes.model.families import Family
from skbayes.model.moments import Moments
from skbayes.model.scaling.settings import PriorSettings
from skbayes.model.specification import Specification
from skbayes.model.training import Training, summarise_outcome
from skbayes.posterior.fingerprint import fingerprint, fingerprint_of_moments
from skbayes.posterior.posterior import Posterior
from skbayes.samplers import dispatch
from skbayes.samplers.gaussian import exact
from skbayes.samplers.request import Request
from skbayes.support.seeds import draw_seed
from skbayes.support.types import Array


class Fit(NamedTuple):
    """All that an estimator learns."""

    posterior: Posterior
    sampler: str
    diagnostics: dict[str, Any]


@dataclass
class Problem:
    """What is to be fitted.

    Attributes
    ----------
    moments, running : Moments
        Those of the rows under the weights that count, and under the weights as they were given.
    training : Training or None
        The rows themselves, unless they came in batches.
    classes : ndarray or None
        A classifier's labels, in the order of their codes.
    original : (Family, ndarray) or None
        The user's family and outcomes, where `family` and the rows only stand in for them.
    """

    design: Design
    family: Family
    weight_kind: str
    moments: Moments
    running: Moments
    training: Training | None = None
    classes: Array | None = None
    class_weights: Array | None = None
    original: tuple[Family, Array] | None = None

    @property
    def fingerprint(self) -> Array:
        """The sums by which these rows are recognised."""
        if self.training is None:
            return fingerprint_of_moments(self.moments)
        return fingerprint(self.training, self.family)

    def specification(self, estimator: Any) -> Specification:
        """Scale the estimator's priors."""
        labels = None if self.classes is None else self.classes.tolist()
        settings = prior_settings(estimator)
        return build_specification(
            self.design, self.family, settings, self.moments, self.training, labels
        )

    def fit(self, estimator: Any, request: Request) -> Fit:
        """Draw from the posterior under the estimator's priors."""
        training, moments = self.training, self.moments
        result = dispatch.sample(self.specification(estimator), moments, training, request)
        spec, summary = result.spec, (training or moments).outcome_summary()
        y = None if training is None else training.y
        if training is not None and self.original is not None:
            spec, y = replace(spec, family=self.original[0]), self.original[1]
            summary = summarise_outcome(y, training.weights)
        posterior = Posterior(
            self.design,
            spec,
            result.draws,
            self.classes,
            request.seed,
            request.prior_only,
            self.fingerprint,
            self.running if result.sampler == exact.NAME and spec.family.is_normal else None,
            *summary,
            weight_kind=self.weight_kind,
            class_weights=self.class_weights,
            whole_outcomes=self.running.whole_outcomes,
            design_arguments=design_arguments(estimator),
            steady_rare_means=True,
        )
        if y is not None and not self.family.discrete:
            posterior.keep_examples(y)
        return Fit(posterior, result.sampler, result.diagnostics)


def design_arguments(estimator: Any) -> dict[str, Any]:
    """Gather the arguments that shape the design of a model that can be fitted in batches."""
    names = ("formula", "fit_intercept", "handle_unknown")
    return {name: getattr(estimator, name) for name in names}


def prior_settings(estimator: Any) -> PriorSettings:
    """Gather the estimator's arguments about priors."""
    names = (field.name for field in fields(PriorSettings) if hasattr(estimator, field.name))
    return PriorSettings(**{name: getattr(estimator, name) for name in names})


def sampling_request(estimator: Any, seed: int | None = None) -> Request:
    """Gather the estimator's arguments about sampling, and draw the seed."""
    arguments = {f.name: getattr(estimator, f.name) for f in fields(Request) if f.name != "seed"}
    return Request(**arguments, seed=draw_seed(estimator.random_state if seed is None else seed))
