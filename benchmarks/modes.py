"""Check that fits find every mode that matters, in the right shares: ``python -m benchmarks.modes``.

Names of generators as arguments run only those. The reference climbs each problem's own density
from 24 random starts and from four of the fit's draws, and then integrates it by adaptive importance
sampling around all the peaks.
"""

import sys
import warnings
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats
from sklearn.exceptions import ConvergenceWarning

from benchmarks.common import publish
from benchmarks.mode_problems import KINDS, Problem

Z = 4.5
_N_STARTS, _ROUNDS = 28, (3000, 3000, 6000, 20000)
_LEVELS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])


def find_peaks(log_density, starts):
    """The distinct local maxima that BFGS reaches, with covariances."""
    peaks = []
    for start in starts:
        centre, unit = start, _widths(log_density, start)
        for _ in range(2):
            axes = 1e-4 * np.diag(unit)

            def cost(u, centre=centre, unit=unit, axes=axes):
                values = log_density(centre + unit * u + np.vstack([0 * u, axes, -axes]))
                ahead, behind = values[1:].reshape(2, -1)
                return -values[0], np.nan_to_num((behind - ahead) / 2e-4, posinf=0, neginf=0)

            found = optimize.minimize(cost, 0 * start, jac=True, options={"gtol": 1e-2})
            centre, covariance = centre + unit * found.x, found.hess_inv * unit * unit[:, None]
            unit = _widths(log_density, centre)
        is_new = all((np.abs(centre - other) > np.minimum(unit, u)).any() for other, u, *_ in peaks)
        if is_new and np.isfinite(found.fun):
            peaks.append((centre, unit, covariance, -found.fun))
    best = max(peak[-1] + np.log(peak[1]).sum() for peak in peaks)
    return [(c, cov) for c, u, cov, value in peaks if value + np.log(u).sum() > best - 40], len(
        peaks
    )


def _widths(log_density, point):
    """How far each coordinate can move alone before the density changes by a factor of about e."""
    steps = np.geomspace(1e-9, 10, 41)
    moves = (steps[:, None, None] * np.eye(len(point))).reshape(-1, len(point))
    values = log_density(np.vstack([point, point + moves, point - moves]))
    change = np.abs(values[1:] - values[0]).reshape(2, len(steps), -1).max(axis=0)
    return steps[np.maximum(np.logical_and.accumulate(change < 1).sum(axis=0) - 1, 0)]


def integrate(log_density, peaks, rng):
    """Weighted draws from a mixture of t distributions that adapts to the density, and its shares."""
    parts = [(c, spread**2 * cov) for c, cov in peaks for spread in (1, 3)]
    if len(peaks) > 1:  # For whatever lies between the peaks.
        centres = np.array([c for c, _ in peaks])
        parts.append((centres.mean(axis=0), np.cov(centres.T) + sum(cov for _, cov in peaks)))
    shares = np.full(len(parts), 1 / len(parts))
    for size in _ROUNDS:
        units = [np.sqrt(cov.diagonal()) for _, cov in parts]
        tails = [
            stats.multivariate_t(c / u, cov / u / u[:, None], 3)
            for (c, cov), u in zip(parts, units)
        ]
        counts = np.maximum(2, size * shares).astype(int)
        points = np.vstack([t.rvs(n, rng) * u for t, u, n in zip(tails, units, counts)])
        terms = np.array([t.logpdf(points / u) - np.log(u).sum() for t, u in zip(tails, units)])
        terms += np.log(counts)[:, None]
        values = np.concatenate([log_density(part) for part in np.array_split(points, size // 250)])
        weights = special.softmax(values - special.logsumexp(terms, axis=0))
        own = special.softmax(terms, axis=0) * weights
        shares = 0.7 * own.sum(axis=1) + 0.3 / len(parts)
        for k, w in enumerate(own):
            if w.sum() > 1e-9 and w.sum() ** 2 / (w @ w) > 40:
                fitted = np.cov(points.T, aweights=w)
                parts[k] = w @ points / w.sum(), 0.6 * fitted + 0.2 * parts[k][1]
    return points, weights, own.sum(axis=1)[: 2 * len(peaks)].reshape(-1, 2).sum(axis=1)


@dataclass
class Outcome:
    """The largest gap between the two CDFs, in their joint Monte Carlo standard errors, and more."""

    gap: float
    warned: bool
    n_peaks: int
    second_share: float
    sampler: str
    reference_size: float


def check(problem: Problem, seed: int) -> Outcome:
    """Fit at default settings, and compare each parameter's CDF with the reference at seven points."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = problem.model.set_params(random_state=seed).fit(problem.table)
    prior, rng = model.prior_summary().to_dict(), np.random.default_rng([seed, 1])

    def log_density(points):
        return np.nan_to_num(
            problem.log_density(points, prior), nan=-1e300, posinf=-1e300, neginf=-1e300
        )

    draws, summary, gaps = model.posterior_draws(), model.summary(), []
    starts = np.array([problem.start(rng) for _ in range(_N_STARTS)])
    for name, (j, transform) in problem.compared.items():
        starts[:4, j] = transform(draws[name].to_numpy()[:: len(draws) // 4])
    with np.errstate(all="ignore"):
        peaks, n_peaks = find_peaks(log_density, starts)
        points, weights, shares = integrate(log_density, peaks, rng)
    for name, (j, transform) in problem.compared.items():
        cuts = np.quantile(points[:, j], _LEVELS, weights=weights, method="inverted_cdf")
        below = points[:, j] <= cuts[:, None]
        expected, found = (
            below @ weights,
            (transform(draws[name].to_numpy()) <= cuts[:, None]).mean(axis=1),
        )
        variance = (below - expected[:, None]) ** 2 @ weights**2
        variance += _LEVELS * (1 - _LEVELS) / summary.loc[name, ["ess_bulk", "ess_tail"]].min()
        gaps.append(np.max(np.abs(found - expected) / np.sqrt(variance)))
    warned = any(issubclass(w.category, ConvergenceWarning) for w in caught)
    second = np.sort(np.append(shares, 0.0))[-2]
    return Outcome(max(gaps), warned, n_peaks, second, model.sampler_, 1 / (weights @ weights))


def _row(name: str, outcomes: list[Outcome]) -> dict:
    quiet = [o.gap for o in outcomes if not o.warned]
    return {
        "Kind": name,
        "Problems": len(outcomes),
        "Several modes": sum(o.n_peaks > 1 for o in outcomes),
        "Second above 2%": sum(bool(o.second_share > 0.02) for o in outcomes),
        "Warnings": len(outcomes) - len(quiet),
        "Silent misses": sum(bool(gap > Z) for gap in quiet),
        "Largest gap": max(quiet, default=np.nan),
    }


def main(names: list[str]) -> int:
    rows, every = [], []
    for generate, count in KINDS.items():
        if names and generate.__name__ not in names:
            continue
        outcomes = [check(generate(np.random.default_rng(seed)), seed) for seed in range(count)]
        for seed, outcome in enumerate(outcomes):
            if outcome.warned or outcome.gap > Z:
                print(generate.__name__, seed, outcome, flush=True)
        rows.append(_row(generate.__name__.replace("_", " "), outcomes))
        every += outcomes
    rows.append(total := _row("all", every))
    size = np.min([o.reference_size for o in every])
    publish("modes", rows, f"Each reference has at least {size:,.0f} effective draws.", not names)
    return int(total["Silent misses"] > 0 or total["Warnings"] >= 0.05 * len(every))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
