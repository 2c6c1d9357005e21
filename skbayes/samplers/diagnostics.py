"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021).

These give ArviZ's numbers for many parameters at once, at a small part of its cost. Each function
takes an array of shape (n_parameters, n_chains, n_draws).
"""

import functools

import numpy as np
from scipy import fft, special

from skbayes.support.slices import blocks
from skbayes.support.types import Array

_SHORT_LAGS = 12


def chain_statistics(values: Array) -> dict[str, Array]:
    """Return `ess_bulk`, `ess_tail` and `r_hat` for each parameter."""
    if values.shape[2] < 4 or not len(values):
        return dict.fromkeys(("ess_bulk", "ess_tail", "r_hat"), np.full(len(values), np.nan))
    parts = [_statistics(values[rows]) for rows in blocks(len(values), 2**16 / values[0].size)]
    return dict(zip(("ess_bulk", "ess_tail", "r_hat"), np.hstack(parts)))


def ess_of_mean(values: Array) -> Array:
    """The effective sample size for the mean of each parameter."""
    return _ess(_split(values)) if values.shape[2] >= 4 else np.full(len(values), np.nan)


def _statistics(values: Array) -> Array:
    halves = _split(values)
    bulk, ordered = _normal_scores(halves)
    size = ordered.shape[1]
    median = ordered[:, size // 2 - 1 : size // 2 + 1].mean(axis=1)
    folded, _ = _normal_scores(np.abs(halves - median[:, None, None]))
    cuts = [ordered[:, int(share * (size - 1)), None, None] for share in (0.05, 0.95)]
    ess = _ess(np.concatenate([bulk, *(halves <= cut for cut in cuts)])).reshape(3, -1)
    return np.array([ess[0], ess[1:].min(axis=0), np.maximum(_r_hat(bulk), _r_hat(folded))])


def _split(values: Array) -> Array:
    half = values.shape[2] // 2
    return np.concatenate([values[..., :half], values[..., -half:]], axis=1)


@functools.lru_cache(maxsize=4)
def _score_of_half_rank(size: int) -> Array:
    return special.ndtri((np.arange(2 * size - 1) / 2 + 1 - 3 / 8) / (size + 1 / 4))


def _normal_scores(values: Array) -> tuple[Array, Array]:
    """Replace values by the normal scores of their ranks, ties averaged. Also return them sorted."""
    flat = values.reshape(len(values), -1)
    size = flat.shape[1]
    order = (np.argsort(flat, axis=1) + size * np.arange(len(flat))[:, None]).ravel()
    ordered = flat.ravel()[order]
    starts_run = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts_run[1:-1])
    starts_run[::size] = True
    edges = np.flatnonzero(starts_run)
    lengths = np.diff(edges)
    scores = np.empty(len(ordered))
    scores[order] = np.repeat(
        _score_of_half_rank(size)[2 * (edges[:-1] % size) + lengths - 1], lengths
    )
    return scores.reshape(values.shape), ordered.reshape(flat.shape)


def _r_hat(halves: Array) -> Array:
    n = halves.shape[2]
    means = halves.mean(axis=2)
    within = (np.einsum("pcd,pcd->pc", halves, halves) - n * means**2).mean(axis=1) / (n - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt((n - 1) / n + means.var(axis=1, ddof=1) / within)


def _ess(halves: Array) -> Array:
    """Geyer's initial monotone sequence. Most chains need few lags, which are quick to sum."""
    n = halves.shape[2]
    means = halves.mean(axis=2, keepdims=True)
    centred, between = halves - means, means[..., 0].var(axis=1, ddof=1)
    n_lags = min(n, _SHORT_LAGS)
    sums = [np.vecdot(centred[..., lag:], centred[..., : n - lag]) for lag in range(n_lags)]
    time, unfinished = _autocorrelation_time(np.mean(sums, axis=2).T / n, between, n)
    if n_lags < n and unfinished.any():
        spectrum = fft.rfft(centred[unfinished], fft.next_fast_len(2 * n, real=True))
        covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1))[:, :n] / n
        time[unfinished] = _autocorrelation_time(covariance, between[unfinished], n)[0]
    size = halves[0].size
    return size / np.maximum(time, 1 / np.log10(size))


def _autocorrelation_time(covariance: Array, between: Array, n: int) -> tuple[Array, Array]:
    """Sum pairs of autocorrelations while they are positive; also say where the lags ran out."""
    variance = covariance[:, :1] + between[:, None]
    constant = variance[:, 0] == 0
    variance[constant] = 1.0
    rho = 1 - (covariance[:, :1] * n / (n - 1) - covariance) / variance
    rho[:, 0] = 1.0
    n_pairs = max(1, min(covariance.shape[1] // 2, (n - 1) // 2))
    pairs = rho[:, 0 : 2 * n_pairs : 2] + rho[:, 1 : 2 * n_pairs : 2]
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    unfinished = kept[:, -1] & ~constant
    kept[:, -1] = False
    total = (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1)
    following = rho[np.arange(len(rho)), 2 * kept.sum(axis=1)]
    return np.where(constant, 1.0, 2 * total - 1 + np.maximum(following, 0)), unfinished
