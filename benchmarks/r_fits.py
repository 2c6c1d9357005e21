"""Fit a `Job` by maximum likelihood in R, and put our posterior beside it.

glmmTMB must be 1.1.10 or later. There `dispformula` takes group terms, and models the log of our
`sigma`, `dispersion`, `shape` or `precision`; `ziformula` models the logit of our `zero_prob`.
"""

import re
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.jobs import Job

# In standard errors. A median is not a mode, and maximum likelihood underestimates spreads, so the
# gap is not zero even for an exact posterior.
LIMIT = 1.0
_SPREADS = ("sigma", "dispersion", "shape", "precision")
_GLMMTMB = {
    "gaussian": ("gaussian", "identity"),
    "bernoulli": ("binomial", "logit"),
    "binomial": ("binomial", "logit"),
    "beta_binomial": ("betabinomial", "logit"),
    "negative_binomial": ("nbinom2", "log"),
    "gamma": ("Gamma", "log"),
    "zero_inflated_poisson": ("poisson", "log"),
    "zero_inflated_negative_binomial": ("nbinom2", "log"),
    "hurdle_poisson": ("truncated_poisson", "log"),
    "hurdle_negative_binomial": ("truncated_nbinom2", "log"),
    "hurdle_gamma": ("ziGamma", "log"),
}
_FROM_GLMMTMB = """
    read <- function(fit) {
        stopifnot(fit$fit$convergence == 0, fit$sdr$pdHess)
        cbind(fit$sdr$par.fixed, sqrt(diag(fit$sdr$cov.fixed)))
    }
"""


@dataclass
class Recipe:
    """R code: `call` fits the table `d`, and `read` turns its `fit` into the matrix `found`.

    That has estimates and standard errors, on the scales and in the order of `our_draws`.
    """

    package: str
    function: str
    call: str
    read: str


def spread_formula(job: Job) -> str | None:
    """The formula for the noise, if there is one."""
    return job.options.get("sigma_formula", job.options.get("aux_formula"))


def _glmmtmb(job: Job) -> Recipe:
    formula, (family, link) = job.formula, _GLMMTMB[job.family]
    if trials := job.options.get("trials"):
        formula = re.sub(r"^\w+", rf"cbind(\g<0>, {trials} - \g<0>)", formula)
    zeros = job.options.get("zero_formula", int(job.family.startswith(("zero", "hurdle"))))
    call = f"""glmmTMB(
        {formula}, data = d, ziformula = ~ {zeros}, dispformula = ~ {spread_formula(job) or 1},
        family = {family}(link = "{job.options.get("link", link)}"))"""
    return Recipe("glmmTMB", "glmmTMB", call, f"{_FROM_GLMMTMB}\nfound <- read(fit)")


def _two_parts(job: Job) -> Recipe:
    """A lognormal hurdle, whose likelihood factorises. glmmTMB's own lognormal is another model."""
    response, right = job.formula.split(" ~ ")
    call = f"""list(
        glmmTMB(log({response}) ~ {right}, data = d[d${response} > 0, ]),
        glmmTMB({response} == 0 ~ {job.options.get("zero_formula", 1)}, data = d, family = binomial))"""
    read = f"""{_FROM_GLMMTMB}
        amounts <- read(fit[[1]])
        zeros <- read(fit[[2]])
        rownames(zeros) <- paste0(rownames(zeros), "zi")
        found <- rbind(amounts, zeros)
        kinds <- c("beta", "betazi", "betadisp", "theta", "thetazi")
        found <- found[order(match(rownames(found), kinds)), ]
    """
    return Recipe("glmmTMB", "glmmTMB", call, read)


def _ordinal(job: Job) -> Recipe:
    function = "clmm" if "|" in job.formula else "clm"
    formula = re.sub(r"^\w+", r"ordered(\g<0>)", job.formula)
    call = f'{function}({formula}, data = d, link = "{job.options.get("link", "logit")}")'
    # With one varying intercept, clmm optimises the log of its sd.
    read = """
        estimates <- if (inherits(fit, "clmm")) c(coef(fit), log(unlist(fit$ST))) else coef(fit)
        if (inherits(fit, "clmm")) stopifnot(all.equal(unname(estimates), unname(fit$optRes$par)))
        found <- cbind(estimates, sqrt(diag(vcov(fit))))
        place <- rep(c(2, 1, 3), c(length(fit$alpha), length(fit$beta), length(fit$ST)))
        found <- found[order(place), ]
    """
    return Recipe("ordinal", function, call, read)


def _survreg(job: Job) -> Recipe:
    (response, right), side = job.formula.split(" ~ "), job.options["censored"]
    ends = [f'ifelse({side} == "{word}", NA, {response})' for word in ("left", "right")]
    outcome = f'Surv({", ".join(ends)}, type = "interval2")'
    # The Weibull's shape is the reciprocal of survreg's scale.
    scale = f"{'-' * (job.family == 'weibull')}log(fit$scale)"
    return Recipe(
        "survival",
        "survreg",
        f'survreg({outcome} ~ {right}, data = d, dist = "{job.family}")',
        f"found <- cbind(c(coef(fit), {scale}), sqrt(diag(vcov(fit))))",
    )


def betareg(job: Job, kind: str = "ML") -> Recipe:
    """A beta regression by maximum likelihood, or with its bias corrected if `kind` is "BC"."""
    return Recipe(
        "betareg",
        "betareg" if kind == "ML" else f"betareg, {kind}",
        f'betareg({job.formula} | 1, data = d, link.phi = "log", type = "{kind}")',
        "stopifnot(fit$converged)\nfound <- cbind(coef(fit), sqrt(diag(vcov(fit))))",
    )


def recipe_for(job: Job) -> Recipe:
    """The usual way to fit a job in R."""
    if "censored" in job.options:
        return _survreg(job)
    own = {"ordinal": _ordinal, "beta": betareg, "hurdle_lognormal": _two_parts}
    return own.get(job.family, _glmmtmb)(job)


def _run_r(data: pd.DataFrame, code: str, package: str) -> pd.Series:
    from benchmarks import peers  # It turns logging off, which the tests must not inherit.

    return peers.run_r(data, code, setup=f"library({package})")


def r_version(package: str) -> str:
    """The installed version of an R package."""
    code = f'result <- unlist(packageVersion("{package}"))'
    return ".".join(map(str, _run_r(pd.DataFrame({"x": [0]}), code, package)))


def fit_in_r(recipe: Recipe, data: pd.DataFrame, repeats: int = 1) -> tuple[pd.DataFrame, float]:
    """The `estimate` and `se` of every parameter, and the seconds of the quickest of the fits."""
    code = f"""
        Sys.setlocale("LC_COLLATE", "C")
        best <- Inf
        for (again in seq_len({repeats})) {{
            start <- Sys.time()
            fit <- {recipe.call}
            best <- min(best, as.numeric(Sys.time() - start, units = "secs"))
        }}
        {recipe.read}
        result <- c(best, found)
    """
    best, *found = _run_r(data, code, recipe.package)
    return pd.DataFrame(np.reshape(found, (2, -1)).T, columns=["estimate", "se"]), best


def fit_ours(job: Job, data: pd.DataFrame, repeats: int = 1) -> tuple[Any, list[str], float]:
    """The fit with seed 0, the warnings of all the seeds, and the seconds of the quickest."""
    models, times = [], []
    with warnings.catch_warnings(record=True, action="always") as caught:
        for seed in range(repeats):
            start = time.perf_counter()
            models.append(job.estimator().set_params(random_state=seed).fit(data))
            times.append(time.perf_counter() - start)
    return models[0], [str(warning.message) for warning in caught], min(times)


def is_of_groups(name: str) -> bool:
    """Whether a parameter is an sd or a correlation of group effects."""
    return name.startswith(("sd(", "cor("))


def _place(name: str) -> tuple[bool, int]:
    if re.search(r"\b(logit_zero\(|zero_prob$)", name):
        return is_of_groups(name), 1
    spread = name in _SPREADS or re.search(rf"\b(log_({'|'.join(_SPREADS)})\(|threshold\[)", name)
    return is_of_groups(name), 2 if spread else 0


def our_draws(model: Any) -> pd.DataFrame:
    """The draws as glmmTMB lists its parameters: the coefficients, then the groups' scales.

    In each part the mean comes first, then the zeros, then the spread or the thresholds. Positive
    parameters are logged, `zero_prob` is a logit, and a correlation r is r / sqrt(1 - r^2).
    """
    draws = model.posterior_draws()
    for name in draws:
        if name.startswith("sd(") or name in _SPREADS:
            draws[name] = np.log(draws[name])
        elif name.startswith("cor("):
            draws[name] = np.tan(np.arcsin(draws[name]))
        elif name == "zero_prob":
            draws[name] = special.logit(draws[name])
    return draws[sorted(draws, key=_place)]


def agreement(model: Any, theirs: pd.DataFrame) -> tuple[dict[str, Any], bool]:
    """The cells that compare a posterior with R's estimates, and whether all gaps are in the limit."""
    draws = our_draws(model)
    theirs = theirs.set_axis(draws.columns)
    gaps = abs(draws.median() - theirs["estimate"]) / theirs["se"]
    ratios = (draws.std() / theirs["se"])[[not is_of_groups(name) for name in draws]]
    cells = {
        "Largest gap": round(gaps.max(), 2),
        "In": f"`{gaps.idxmax()}`",
        "Sd over standard error": f"{ratios.min():.2f} to {ratios.max():.2f}",
    }
    return cells, bool((gaps < LIMIT).all())
