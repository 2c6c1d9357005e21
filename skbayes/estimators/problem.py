"""From an estimator's arguments and the user's data to what is to be fitted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.base import is_classifier

from skbayes.design.classes import code_classes
from skbayes.design.design import OTHER_ROLES, Design, Formulas, learn_design, resolve_formulas
from skbayes.design.leaks import check_no_leak
from skbayes.design.table import Table
from skbayes.design.target import is_whole, read_numbers, read_target, read_weights
from skbayes.estimators.fitting import Problem, prior_settings
from skbayes.estimators.weights import are_counts, learn_class_weights, settle_kind, weigh
from skbayes.model.families import FAMILIES, Family
from skbayes.model.families.censoring import censored
from skbayes.model.moments import Moments
from skbayes.model.training import Training
from skbayes.support.messages import check_choice, listing
from skbayes.support.types import Array


@dataclass
class Observations:
    """The rows that count, with y unchecked. A row of weight zero is as good as removed."""

    table: Table
    y: Any
    weights: Array | None

    @classmethod
    def read(
        cls, table: Table, y: Any, sample_weight: Any, response: str | None, owner: str
    ) -> "Observations":
        """Line up X, y and the weights."""
        y = read_target(y, table, response, owner)
        weights = read_weights(sample_weight, table.n_rows)
        if weights is None or weights.all():
            return cls(table, y, weights)
        kept = np.flatnonzero(weights)
        return cls(table.take(kept), y[kept], weights[kept])

    def problem(
        self,
        design: Design,
        family: Family,
        with_ties: bool,
        weight_kind: str = "frequency",
        classes: Array | None = None,
        class_weights: Array | None = None,
        n_jobs: int | None = 1,
    ) -> Problem:
        """Encode, check and weigh the rows. A ridge needs them `with_ties`."""
        rows = design.encode(self.table)
        y = read_numbers("y", self.y) if classes is None else code_classes(self.y, classes)
        family.check(y, rows.trials, fitting=True)
        by_class = None if class_weights is None else class_weights[y.astype(np.intp)]
        weights = None
        if self.weights is not None or by_class is not None:
            weights = weigh(self.weights, len(y), weight_kind, by_class).total
        fitted, values = family.stand_in(y)
        if (sides := design.sides(self.table)) is not None:
            fitted = censored(fitted)
        training = Training.of(rows, values, weights, fitted, n_jobs, with_ties)
        training.censored, original = sides, None if fitted is family else (family, y)
        sums = training.moments, self._running_moments(training, y)
        return Problem(
            design, fitted, weight_kind, *sums, training, classes, class_weights, original
        )

    def _running_moments(self, training: Training, y: Array) -> Moments:
        """The moments of `training` under the weights as given, so that batches can be merged."""
        moments, weights = training.moments, self.weights
        if weights is not None:
            moments = moments.reweighted(float(weights.sum()) / moments.total)
        return replace(
            moments,
            weight_norm=float(np.sqrt(moments.total) if weights is None else linalg.norm(weights)),
            whole_weights=weights is None or are_counts(weights),
            whole_outcomes=is_whole(y),
        )


def _applies(family: Family | type[Family]) -> dict[str, bool]:
    """Whether a family takes each of the arguments that only some do."""
    found = {"trials": family.takes_trials, "censored": family.log_tail is not None}
    for role in OTHER_ROLES:
        own = [parameter for parameter in family.others if parameter.role == role]
        found[f"{role}_formula"] = bool(own and own[0].link)
        found[f"prior_{role}"] = bool(own) or (family.takes_ranks and role == "aux")
    return found


def read_formulas(estimator: Any, table: Table) -> Formulas:
    """Check the arguments that shape the model, and resolve them against X."""
    check_choice("fit_intercept", estimator.fit_intercept, (True, False))
    check_choice("handle_unknown", estimator.handle_unknown, ("warn", "prior", "error"))
    family, given = estimator._family(), vars(estimator)
    for name, fits in _applies(family).items():
        if given.get(name) is not None and not fits:
            takers = [other for other, kind in FAMILIES.items() if _applies(kind)[name]]
            own = [other for other, fits in _applies(family).items() if fits]
            raise ValueError(
                f"{name} does not apply to the {family.name} family: leave it as None. It is for "
                f"{listing(takers, 10)}." + f" This family takes {listing(own)}." * bool(own)
            )
    formulas = resolve_formulas(
        table,
        estimator.formula,
        {role: text for role in OTHER_ROLES if (text := given.get(f"{role}_formula")) is not None},
        **{name: given.get(name) for name in ("group_by", "varying", "trials", "censored")},
        fit_intercept=bool(estimator.fit_intercept),
    )
    for role, formula in formulas.by_role.items():
        if formula.groups and "group_by" not in given:
            shown = [
                "family",
                *(f"{role}_formula" for role in OTHER_ROLES),
                "link",
                "trials",
                "censored",
            ]
            arguments = ", ".join(f"{name}={given[name]!r}" for name in shown if given.get(name))
            raise ValueError(
                f"{type(estimator).__name__} takes no group terms, but "
                f"{'the formula' if role == 'mean' else f'{role}_formula'} has one. Use "
                f"HierarchicalRegression({estimator.formula!r}, {arguments})."
            )
    return formulas


def describe_problem(estimator: Any, table: Table, y: Any, sample_weight: Any) -> Problem:
    """Read everything that `fit` is given."""
    formulas, family = read_formulas(estimator, table), estimator._family()
    response, classes, class_weights = formulas.mean.response, None, None
    y_is_known = not (y is None and estimator.prior_only and response not in table.names)
    if not y_is_known:  # The priors are scaled as for a linear predictor of level 0 and spread 1.
        classes = estimator._learn_classes(None) if is_classifier(estimator) else None
        y = np.full(table.n_rows, family.support.inverse(0.0) if classes is None else classes[0])
    seen = Observations.read(table, y, sample_weight, response, type(estimator).__name__)
    if y_is_known:
        estimator._check_table(seen.table, formulas)
    kind = settle_kind(estimator.weight_kind, seen.weights, family, seen.y)
    copies = None if kind == "relative" else seen.weights
    design = learn_design(
        formulas,
        seen.table,
        copies,
        estimator.handle_unknown,
        family.is_chance,
    )
    if y_is_known:
        check_no_leak(seen.table, formulas.predictors, seen.y)
    if y_is_known and is_classifier(estimator):
        classes = estimator._learn_classes(seen.y)
        if (chosen := estimator.class_weight) is not None:
            codes = code_classes(seen.y, classes)
            class_weights = learn_class_weights(chosen, classes, codes, seen.weights)
    if classes is not None:
        family = estimator._family(classes.tolist())
    with_ties = prior_settings(estimator).has_ridge(design.mean)
    problem = seen.problem(
        design, family, with_ties, kind, classes, class_weights, estimator.n_jobs
    )
    assert problem.training is not None
    if y_is_known and (sides := problem.training.censored) is not None and not np.ptp(sides):
        raise ValueError(
            f"Every row is {'right' if sides[0] > 0 else 'left'}-censored by {design.censored!r}, "
            "so nothing bounds the outcome on that side. True marks a censored row, not an event."
        )
    return replace(problem, training=replace(problem.training, y_is_known=y_is_known))
