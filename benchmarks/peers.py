"""Fit a `Job` with each library: 4 chains of 1,000 draws, on all cores, in a warm process."""

import logging
import os
import re
import shutil
import subprocess
import tempfile
import time
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import formulaic
import numpy as np
import pandas as pd

from benchmarks.jobs import Job
from skbayes import priors
from skbayes.samplers.diagnostics import chain_statistics

logging.disable(logging.INFO)
CORES = os.cpu_count() or 1
_WARM_RSTANARM = """
    suppressMessages(library(rstanarm))
    invisible(stan_glm(mpg ~ wt, data = mtcars, refresh = 0, iter = 200, chains = 1))
"""


@dataclass
class Fit:
    """The time of a fit, its smallest bulk ESS over all parameters, and its slopes' means and sds."""

    seconds: float
    ess: float
    slopes: dict[str, float]
    sds: dict[str, float] = field(default_factory=dict)

    @property
    def speed(self) -> float:
        """Effective draws a second."""
        return self.ess / self.seconds


def smallest_ess(arrays: list[Any]) -> float:
    """Take arrays of shape (n_chains, n_draws, ...)."""
    flat = [np.asarray(a).reshape(*a.shape[:2], -1).transpose(2, 0, 1) for a in arrays]
    return float(
        min(chain_statistics(np.ascontiguousarray(a))["ess_bulk"].min() for a in flat if a.size)
    )


def fit_skbayes(job: Job, data: pd.DataFrame, seed: int) -> Fit:
    """Time the whole `fit`, from the data frame, with its convergence check."""
    model = job.estimator().set_params(random_state=seed)
    start = time.perf_counter()
    model.fit(data)
    elapsed = time.perf_counter() - start
    groups = dict.fromkeys(group.name for group in model.posterior_.spec.groups)
    tables = [model.posterior_draws(), *map(model.group_draws, groups)]
    ess = smallest_ess([table.to_numpy().reshape(4, 1000, -1) for table in tables])
    return Fit(elapsed, ess, dict(tables[0].mean()), dict(tables[0].std()))


def _spelt_out(job: Job, data: pd.DataFrame) -> tuple[str, str]:
    response, right = job.formula.split(" ~ ")
    return response, " + ".join(data.columns.drop(response)) if right == "." else right


def bambi_model(job: Job, data: pd.DataFrame) -> Any:
    """The job in Bambi, with its default priors. Bambi's group effects are never correlated."""
    import bambi

    response, right = _spelt_out(job, data)
    if "trials" in job.options:
        response = f"p({response}, {job.options['trials']})"
    elif "censored" in job.options:
        response = f"censored({response}, {job.options['censored']})"
    elif job.family == "ordinal":
        data = data.assign(**{response: pd.Categorical(data[response], ordered=True)})
    # Bambi's alpha is the negative binomial's dispersion and the gamma's shape; psi is 1 - zero_prob.
    names = {"sigma_formula": "sigma", "aux_formula": "alpha", "zero_formula": "psi"}
    extra = [f"{name} ~ {job.options[key]}" for key, name in names.items() if key in job.options]
    laplace = isinstance(job.options.get("prior_coef"), priors.Laplace)
    # A smooth becomes as many splines with fixed priors, which is an easier model.
    formulas = [f"{response} ~ {right}", *extra]
    for x in set(re.findall(r"\bs\((\w+)\)", " ".join(formulas))):
        splines = formulaic.model_matrix(f"0 + bs({x}, df=20)", data)
        names = [f"{x}_{k}" for k in range(splines.shape[1])]
        data = data.assign(**dict(zip(names, splines.to_numpy().T)))
        formulas = [text.replace(f"s({x})", " + ".join(names)) for text in formulas]
    return bambi.Model(
        bambi.Formula(*formulas),
        data,
        family={"student_t": "t", "ordinal": "cumulative"}.get(
            job.family, job.family.replace("negative_binomial", "negativebinomial")
        ),
        link=job.options.get("link", "log" if job.family == "gamma" else None),
        priors={"common": bambi.Prior("Laplace", mu=0, b=1)} if laplace else None,
        noncentered=not job.centred,
    )


def sample_bambi(model: Any, seed: int) -> Any:
    """Sample with nutpie."""
    with warnings.catch_warnings(action="ignore"):
        return model.fit(
            chains=4,
            cores=CORES,
            inference_method="nutpie",
            random_seed=seed,
            progressbar=False,
            compute_convergence_checks=False,
        )


def fit_bambi(job: Job, data: pd.DataFrame, seed: int) -> Fit:
    """Time Bambi's model building, compiling and sampling."""
    start = time.perf_counter()
    posterior = sample_bambi(bambi_model(job, data), seed).posterior
    elapsed = time.perf_counter() - start
    return Fit(elapsed, smallest_ess([v.values for v in posterior.data_vars.values()]), {})


def has_rstanarm() -> bool:
    """Whether `Rscript` is on the path and can load rstanarm."""
    command = ["Rscript", "-e", "library(rstanarm)"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def run_r(data: pd.DataFrame, code: str, setup: str = _WARM_RSTANARM) -> pd.Series:
    """Run `setup` and `code` in R with the table as `d`; `code` leaves a named vector in `result`."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "data.csv"), index=False)
        script = f"""
            {setup}
            d <- read.csv("data.csv")
            {code}
            write.csv(data.frame(value = result), "result.csv")
        """
        Path(folder, "run.R").write_text(script)
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True, capture_output=True)
        return pd.read_csv(Path(folder, "result.csv"), index_col=0)["value"]


def fit_rstanarm(job: Job, data: pd.DataFrame, seed: int) -> Fit:
    """Time rstanarm with its quickest usual settings: adapt_delta 0.8, and QR where it applies."""
    prior, right = job.options.get("prior_coef"), _spelt_out(job, data)[1]
    if isinstance(prior, priors.Horseshoe):
        scale = (prior.par_ratio or 0) / len(data) ** 0.5
        choices = [f"prior = hs(global_scale = {scale}, slab_scale = 2)"]
    elif prior or not re.search(r"\+(?! \()|C\(", right):
        choices = ["prior = laplace(0, 1), " * bool(prior) + "adapt_delta = 0.8"]
    elif job.family == "gaussian" and "|" not in right:
        # A plain linear model runs from its sufficient statistics, so other settings are cheap to try.
        choices = ["QR = TRUE, adapt_delta = 0.8", "QR = TRUE", "QR = FALSE, adapt_delta = 0.8"]
    else:
        choices = ["QR = TRUE, adapt_delta = 0.8"]
    fits = [_stan_fit(job, data, seed, settings) for settings in choices]
    # QR moves the priors, so the slopes are from the last setting, which goes without it if any does.
    return replace(max(fits, key=lambda fit: fit.speed), slopes=fits[-1].slopes)


def _stan_fit(job: Job, data: pd.DataFrame, seed: int, settings: str) -> Fit:
    response, right = _spelt_out(job, data)
    if job.family == "binomial":
        response = f"cbind({response}, {job.options['trials']} - {response})"
    names = {"bernoulli": "binomial", "negative_binomial": "neg_binomial_2"}
    function, settings = (
        ("stan_glmer", settings) if "|" in right else ("stan_glm", f"{settings}, mean_PPD = FALSE")
    )
    found = run_r(
        data,
        f"""
        time <- system.time(fit <- {function}(
            {response} ~ {right.replace("C(", "factor(")}, data = d,
            family = {names.get(job.family, job.family)}, {settings},
            cores = {CORES if "|" in right or len(data) > 1000 else 1}, refresh = 0, seed = {seed}))
        ess <- min(apply(as.array(fit), 3, posterior::ess_bulk))
        result <- c(.seconds = time[["elapsed"]], .ess = ess, colMeans(as.matrix(fit)))
        """,
    )
    return Fit(
        found[".seconds"], found[".ess"], {name: found[name] for name in data if name in found}
    )


def fit_by_hand(job: Job, data: pd.DataFrame, seed: int) -> Fit:
    """Time nutpie on a standardised PyMC model with varying intercepts, leaving out the compiling."""
    import nutpie
    import pymc as pm

    response, right = _spelt_out(job, data)
    fixed = re.sub(r" \+ \(1\|\w+\)", "", right)
    matrix = (
        data.drop(columns=response)
        if job.formula.endswith(".")
        else formulaic.model_matrix(fixed, data).iloc[:, 1:]
    )
    X, y = matrix.to_numpy(float), data[response].to_numpy()
    sds = X.std(axis=0)
    X = (X - X.mean(axis=0)) / sds
    unit = y.std() if job.family == "gaussian" else 1.0
    with pm.Model() as model:
        eta = pm.Normal("intercept", 0, 2.5)
        if prior := job.options.get("prior_coef"):
            spread = pm.HalfCauchy("tau", prior.par_ratio / len(y) ** 0.5) * pm.HalfCauchy(
                "local", 1, shape=len(sds)
            )
            slab = pm.InverseGamma("slab", 2, 8)
            scale = (
                spread * pm.math.sqrt(slab / (slab + spread**2)) * (1 if prior.autoscale else sds)
            )
            eta += X @ pm.Deterministic("beta", scale * pm.Normal("z", shape=len(sds)))
        elif len(sds):
            eta += X @ pm.Normal("beta", 0, 2.5, shape=len(sds))
        for group in re.findall(r"\(1\|(\w+)\)", right):
            codes, levels = pd.factorize(data[group])
            sd = pm.Exponential(f"sd_{group}", 1)
            if job.centred:
                eta += pm.Normal(group, 0, sd, shape=len(levels))[codes]
            else:
                eta += pm.Deterministic(group, sd * pm.Normal(f"z_{group}", shape=len(levels)))[
                    codes
                ]
        if job.family == "gaussian":
            pm.Normal("y", eta, pm.Exponential("sigma", 1), observed=(y - y.mean()) / unit)
        elif job.family == "binomial":
            pm.Binomial("y", n=data[job.options["trials"]].to_numpy(), logit_p=eta, observed=y)
        else:
            pm.Bernoulli("y", logit_p=eta, observed=y)
    with warnings.catch_warnings(action="ignore"):
        compiled = nutpie.compile_pymc_model(model)
        start = time.perf_counter()
        trace = nutpie.sample(
            compiled,
            chains=4,
            cores=CORES,
            seed=seed + 1,
            progress_bar=False,
            save_warmup=False,
            target_accept=0.95 if prior else 0.8,
        )
    elapsed = time.perf_counter() - start
    kept = {
        k: v.values
        for k, v in trace.posterior.data_vars.items()
        if not re.match(r"z$|z_|local|.*__$", k)
    }
    slopes = dict(zip(matrix, kept["beta"].mean(axis=(0, 1)) * unit / sds)) if len(sds) else {}
    return Fit(elapsed, smallest_ess(list(kept.values())), slopes)


PEERS = {"Bambi": fit_bambi, "rstanarm": fit_rstanarm, "PyMC by hand": fit_by_hand}
