"""Draw parameters from priors and data from them, with SciPy alone.

This shares no mathematics with the package: it reads only the numbers in the prior objects.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import interpolate, linalg, special, stats

from benchmarks import simulator_outcomes as laws
from skbayes import priors

CLASSES = 3
_AUX_NAMES = {
    "student_t": "nu",
    "negative_binomial": "dispersion",
    "gamma": "shape",
    "weibull": "shape",
    "beta": "precision",
    "beta_binomial": "precision",
}


def _pattern(of: str) -> str:
    """What makes the name of a coefficient in the formula of a parameter."""
    return "logit_zero({})" if of == "zero" else f"log_{of}({{}})"


def _kind(of: str) -> str:
    """How the estimator's arguments call a parameter, as in `aux_formula` and `prior_aux`."""
    return of if of in ("sigma", "zero") else "aux"


@dataclass
class Group:
    """A group term. Levels are dealt out in turn, or at random if `crossed`.

    It is in the main formula, or else in that of the parameter named by `of`, such as "sigma" or "zero".
    """

    name: str
    n_levels: int
    effects: tuple[str, ...] = ("Intercept",)
    correlated: bool = True
    crossed: bool = False
    of: str | None = None

    @property
    def term(self) -> str:
        """The term in lme4 notation."""
        slopes = [effect for effect in self.effects if effect != "Intercept"]
        left = " + ".join(["1" if "Intercept" in self.effects else "0", *slopes])
        return f"({left} {'|' if self.correlated else '||'} {self.name})"


@dataclass
class Smooth:
    """A smooth of a column that is also a plain term, in the main formula or in that `of` a parameter."""

    column: str
    k: int
    sd: Any
    period: float | None = None
    of: str | None = None

    @property
    def term(self) -> str:
        """The term as a formula has it."""
        return f"s({self.column}, k={self.k}{f', period={self.period}' if self.period else ''})"

    @property
    def sd_name(self) -> str:
        """The name of its sd."""
        return f"sd({_pattern(self.of).format(self.term)})" if self.of else f"sd({self.term})"

    def curve(self, x: Any, rng: np.random.Generator) -> Any:
        """Draw its values for an sd of 1. All but the last two of `x` are training rows."""
        if self.period:
            waves = np.arange(1, self.k // 2 + 1)
            angles = 2 * np.pi * np.outer(x, waves) / self.period
            a, b = rng.normal(size=(2, len(waves))) / waves**2 / np.sqrt((waves**-4.0).sum())
            return np.cos(angles) @ a + np.sin(angles) @ b
        knots = np.quantile(x[:-2], np.linspace(0, 1, self.k))
        if self.of:
            ranks = interpolate.PchipInterpolator(knots, np.arange(self.k))
            x, knots = ranks(np.clip(x, knots[0], knots[-1])), np.arange(self.k)
        fine = np.linspace(knots[:-1], knots[1:], 101)
        bends = interpolate.CubicSpline(knots, np.eye(self.k), bc_type="natural")(fine, 2)
        penalty = np.trapezoid(
            bends[..., None] * bends[..., None, :], fine[..., None, None], axis=0
        )
        covariance = linalg.pinvh(penalty.sum(axis=0), rtol=1e-11)
        values = rng.multivariate_normal(
            np.zeros(self.k), covariance / covariance.diagonal().mean()
        )
        spline = interpolate.CubicSpline(knots, values, bc_type="natural")
        nearest = np.clip(x, knots[0], knots[-1])
        return spline(nearest) + spline(nearest, 1) * (x - nearest)


@dataclass
class Case:
    """A model with fixed priors, and the size of its data. `options` go to the estimator.

    A `sigma_formula`, `aux_formula` or `zero_formula` is "1" or "x0" there, and takes its terms from
    `groups`. Outcomes are censored below `left` and above `right`: each is a range, from which every
    row draws a limit of its own.
    """

    name: str
    family: str
    n_rows: int
    options: dict[str, Any] = field(default_factory=dict)
    groups: tuple[Group, ...] = ()
    n_columns: int = 1
    smooths: tuple[Smooth, ...] = ()
    left: tuple[float, float] | None = None
    right: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        fixed = {"prior_intercept": priors.Normal(0.5, 1), "prior_coef": priors.Normal(0, 0.7)}
        if self.base in ("gaussian", "student_t", "lognormal"):
            fixed["prior_sigma"] = priors.Exponential(1)
        if self.groups:
            fixed |= {"prior_group_sd": priors.HalfNormal(1), "prior_group_cor": priors.LKJ(2)}
        self.options = fixed | self.options

    @property
    def base(self) -> str:
        """The family without its extra zeros."""
        return self.family.removeprefix("zero_inflated_").removeprefix("hurdle_")

    @property
    def formula(self) -> str:
        """The model in lme4 notation."""
        terms = [f"x{k}" for k in range(self.n_columns)]
        terms += ["offset(shift)"] * (self.family != "multiclass")  # It cancels in the softmax.
        return " + ".join(
            [*terms, *(own.term for own in (*self.smooths, *self.groups) if not own.of)]
        )

    @property
    def arguments(self) -> dict[str, Any]:
        """The options, with the smooths and group terms written into their formulas and priors."""
        arguments = self.options | ({"censored": "side"} if self.left or self.right else {})
        for own in (own for own in (*self.smooths, *self.groups) if own.of):
            arguments[f"{_kind(own.of)}_formula"] += f" + {own.term}"
        for smooth in self.smooths:
            name = f"prior_{_kind(smooth.of)}" if smooth.of else "prior_coef"
            if not isinstance(prior := arguments[name], dict):
                keys = (
                    ["Intercept", "x0"] if smooth.of else [f"x{k}" for k in range(self.n_columns)]
                )
                arguments[name] = dict.fromkeys(keys, prior)
            arguments[name][smooth.sd_name] = smooth.sd
        return arguments


def draw(prior: Any, rng: np.random.Generator, size: Any = None) -> Any:
    """Draw from a prior of one parameter."""
    p = vars(prior)
    match type(prior).__name__:
        case "OnVariance":
            return np.sqrt(draw(prior.prior, rng, size))
        case "Normal" | "HalfNormal":
            distribution = stats.norm(p.get("loc", 0), p["scale"])
        case "StudentT" | "HalfStudentT" | "Cauchy" | "HalfCauchy":
            distribution = stats.t(p.get("df", 1), p.get("loc", 0), p["scale"])
        case "Laplace":
            distribution = stats.laplace(p["loc"], p["scale"])
        case "Exponential" | "Gamma":
            distribution = stats.gamma(p.get("shape", 1), scale=1 / p["rate"])
        case "Beta":
            distribution = stats.beta(p["a"], p["b"])
        case _:
            distribution = stats.invgamma(p["shape"], scale=p["scale"])
    values = distribution.rvs(size, rng)
    return np.abs(values) if type(prior).__name__.startswith("Half") else values


class World:
    """One draw of all parameters, with training rows `X` and then two more rows in `everything`.

    The first extra row is in groups that were seen, and the second in new ones. `truth` holds the
    population-level parameters by name, and `first_effects` the effects of each grouping's level 0.
    """

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        self.case, self.rng, self.truth, self.first_effects = case, rng, {}, {}
        n = case.n_rows
        columns = 1 + 0.7 * (rng.normal(size=(n + 2, case.n_columns)) + rng.normal(size=(n + 2, 1)))
        table = (
            pd.DataFrame(columns)
            .add_prefix("x")
            .assign(shift=0.3 * rng.normal(size=n + 2), n=rng.integers(1, 20, n + 2))
        )
        for group in case.groups:
            codes = np.arange(n) % group.n_levels
            table[group.name] = [
                *(rng.permutation(codes) if group.crossed else codes),
                0,
                group.n_levels,
            ]
        self.everything, self.X = table, table[:n]
        labels = [f"[{k}]" for k in range(CLASSES)] if case.family == "multiclass" else [""]
        self.eta = np.array([self._linear_predictor(label) for label in labels])
        for name in ["Intercept", *table.columns[: case.n_columns]] if len(labels) > 1 else ():
            mean = np.mean([self.truth[name + label] for label in labels])
            self.truth |= {name + label: self.truth[name + label] - mean for label in labels}
        self.distribution = self._distribution()

    def _linear_predictor(self, label: str) -> Any:
        case, table, options = self.case, self.everything, self.case.options
        names = [f"x{k}" for k in range(case.n_columns)]
        if isinstance(prior := options["prior_coef"], priors.Horseshoe):
            tau = draw(priors.HalfCauchy(prior.global_scale), self.rng)
            slab = prior.slab_scale * np.sqrt(prior.slab_df / self.rng.chisquare(prior.slab_df))
            local = draw(priors.HalfStudentT(prior.df, 1), self.rng, len(names))
            slopes = self.rng.normal(
                0, tau * np.sqrt(slab**2 * local**2 / (slab**2 + tau**2 * local**2))
            )
            self.truth |= {"global_shrinkage": tau, "slab_scale": slab}
        elif isinstance(prior, priors.Ridge):
            df = 1 if case.family in ("gaussian", "student_t", "gamma") else 4
            scale = self.truth.setdefault(
                "ridge_scale", draw(priors.HalfStudentT(df, prior.scale), self.rng)
            )
            slopes = self.rng.normal(0, scale, len(names))
        else:
            slopes = draw(prior, self.rng, len(names))
        intercept = draw(options["prior_intercept"], self.rng)
        if options.get("center_predictors", True):
            intercept -= self.X[names].mean().to_numpy() @ slopes
        self.truth |= {
            name + label: value
            for name, value in zip(["Intercept", *names[:4]], [intercept, *slopes])
        }
        eta = intercept + table[names].to_numpy() @ slopes + table["shift"].to_numpy()
        return (
            eta + self._smooths(None, "Intercept" + label) + self._group_terms(None, "{}" + label)
        )

    def _smooths(self, of: str | None, intercept: str) -> Any:
        """Each row's sum of one formula's smooths, centred. Their means move the `intercept`."""
        total = np.zeros(len(self.everything))
        for smooth in (smooth for smooth in self.case.smooths if smooth.of == of):
            sd = self.truth[smooth.sd_name] = draw(smooth.sd, self.rng)
            total += sd * smooth.curve(self.everything[smooth.column].to_numpy(), self.rng)
        self.truth[intercept] -= total[:-2].mean()
        return total - total[:-2].mean()

    def _group_terms(self, of: str | None, pattern: str) -> Any:
        """Each row's sum of one formula's group terms. `pattern` makes an effect's name."""
        table, total = self.everything.assign(Intercept=1.0), 0.0
        for group in (group for group in self.case.groups if group.of == of):
            effects = self._effects(group, pattern)[table[group.name]]
            total += (effects * table[list(group.effects)].to_numpy()).sum(axis=1)
        return total

    def _modelled(self, name: str) -> Any:
        """Each row's linear predictor of a parameter that has a formula."""
        options, pattern, x = self.case.options, _pattern(name), self.everything["x0"].to_numpy()
        formula, prior = options[f"{_kind(name)}_formula"], options[f"prior_{_kind(name)}"]
        level, slope = draw(prior, self.rng, 2)
        if formula == "x0":
            self.truth[pattern.format("x0")] = slope
        else:
            slope = 0.0
        intercept = self.truth[pattern.format("Intercept")] = level - slope * self.X["x0"].mean()
        curves = self._smooths(name, pattern.format("Intercept"))
        return intercept + slope * x + curves + self._group_terms(name, pattern)

    def _effects(self, group: Group, pattern: str) -> Any:
        size, names = len(group.effects), [pattern.format(effect) for effect in group.effects]
        sds, cor = draw(self.case.options["prior_group_sd"], self.rng, size), np.eye(size)
        if group.correlated and size > 1:
            # The correlation matrix of this Wishart distribution is LKJ(eta).
            cor = stats.wishart(2 * self.case.options["prior_group_cor"].eta + size - 1, cor).rvs(
                random_state=self.rng
            )
            cor /= np.sqrt(np.outer(cor.diagonal(), cor.diagonal()))
            self.truth |= {
                f"cor({names[j]},{names[i]}|{group.name})": cor[i, j]
                for i in range(size)
                for j in range(i)
            }
        effects = self.rng.multivariate_normal(np.zeros(size), cor, group.n_levels + 1) * sds
        self.truth |= {f"sd({name}|{group.name})": sd for name, sd in zip(names, sds)}
        self.first_effects |= {(group.name, name): value for name, value in zip(names, effects[0])}
        return effects

    def _sigma(self) -> Any:
        options = self.case.options
        if "sigma_formula" in options:
            return np.exp(self._modelled("sigma"))
        if "prior_sigma" in options:
            self.truth["sigma"] = draw(options["prior_sigma"], self.rng)
        return self.truth.get("sigma")

    def _aux(self) -> Any:
        options, name = self.case.options, _AUX_NAMES.get(self.case.base)
        if name is None:
            return None
        if "aux_formula" in options:
            return np.exp(self._modelled(name))
        power = -1 if self.case.base == "weibull" else -2
        default = 2 + self.rng.gamma(2, 10) if name == "nu" else self.rng.exponential() ** power
        self.truth[name] = (
            draw(options["prior_aux"], self.rng) if "prior_aux" in options else default
        )
        return self.truth[name]

    def _zero(self) -> Any:
        options = self.case.options
        if "zero_formula" in options:
            return special.expit(self._modelled("zero"))
        self.truth["zero_prob"] = (
            draw(options["prior_zero"], self.rng) if "prior_zero" in options else self.rng.random()
        )
        return self.truth["zero_prob"]

    def _ordinal(self) -> Any:
        """The intercept stands for minus the thresholds' mean, and is not itself reported."""
        options, intercept = self.case.options, self.truth.pop("Intercept")
        gaps = draw(options["prior_aux"], self.rng, len(options["order"]) - 2)
        steps = np.cumsum([0, *gaps])
        thresholds = steps - steps.mean() - intercept
        for (low, high), value in zip(pairwise(options["order"]), thresholds):
            self.truth[f"threshold[{low}|{high}]"] = value
        return laws.ordinal(self.eta[0] - intercept, thresholds, options.get("link"))

    def _distribution(self) -> Any:
        case = self.case
        if case.family == "multiclass":
            return laws.Categorical(special.softmax(self.eta, axis=0))
        if case.family == "ordinal":
            return self._ordinal()
        link, trials = case.options.get("link"), self.everything["n"]
        base = laws.plain(case.base, self.eta[0], link, self._sigma(), self._aux(), trials)
        if case.base == case.family:
            return base
        with_zeros = laws.Hurdle if case.family.startswith("hurdle") else laws.ZeroInflated
        return with_zeros(base, self._zero())

    def outcomes(self) -> tuple[Any, float]:
        """Draw y for `everything`; also return the training rows' log likelihood.

        Only training rows are censored, and `X` gains the column `side` that says how.
        """
        case, distribution = self.case, self.distribution
        y = distribution.rvs(random_state=self.rng)
        if not (case.left or case.right):
            return y, float(laws.log_density(distribution, y)[:-2].sum())
        lower = self.rng.uniform(*case.left, len(y)) if case.left else -np.inf
        upper = self.rng.uniform(*case.right, len(y)) if case.right else np.inf
        beyond, seen = [y < lower, y > upper], np.clip(y, lower, upper)
        self.X = self.X.assign(side=np.select(beyond, ["left", "right"], "none")[:-2])
        tails = [distribution.logcdf(seen), distribution.logsf(seen)]
        terms = np.select(beyond, tails, distribution.logpdf(seen))
        return np.append(seen[:-2], y[-2:]), float(terms[:-2].sum())
