"""The flat arrays from which the one compiled density computes any model.

A *position* holds the hyperparameters, the whitened coefficients and each grouping's whitened
effects. The *values* hold, in the same places, the hyperparameters, the basis coefficients and the
effects, and after them the coefficients of the stored columns. A grouping's effects lie effect by
effect, so that loops over its levels are contiguous.
"""

from typing import Any, NamedTuple

import numpy as np

from skbayes.support.types import Array

BLOCK_ROWS = 512
N_PLANES, N_VECTORS = 12, 10

PREDICTOR = np.dtype(
    [
        ("start", np.int64),  # Its first coefficient among the values.
        ("n_dense", np.int64),
        ("column", np.int64),  # Its first row of `Observed.columns`.
        ("sparse_row", np.int64),  # Its first row in the sparse pool, or -1.
        ("n_sparse", np.int64),  # The rows of its transpose, which follows it there.
    ]
)
TERM = np.dtype(
    [
        ("start", np.int64),  # Its first effect among the values.
        ("n_levels", np.int64),
        ("n_effects", np.int64),
        ("predictor", np.int64),
        ("column", np.int64),  # Its first row of `Observed.columns`.
        ("sd", np.int64),  # Its first log sd and its first angle, among the hyperparameters.
        ("angle", np.int64),
        ("n_angles", np.int64),
        ("coupling_row", np.int64),  # Its first row in the sparse pool, or -1.
        ("noise_row", np.int64),  # The same for how the noise scales its levels' information.
        ("pseudo_data", np.int64),  # Where its part of `Coordinates.pseudo_data` starts.
        ("planes", np.int64),  # Where its part of `Scratch.planes` starts.
    ]
)
BLOCK = np.dtype(
    [
        ("start", np.int64),  # Its first coefficient in `Coordinates.order`.
        ("width", np.int64),
        ("rank", np.int64),
        ("n_earlier", np.int64),  # How many coefficients just before it it is conditioned on.
        ("scale", np.int64),  # Its log scale, among the hyperparameters.
        ("pseudo_data", np.int64),
        ("centre", np.float64),  # That log scale in the approximation.
        ("dilation", np.float64),
    ]
)


class Pool(NamedTuple):
    """Sparse matrices stacked as one CSR matrix whose columns are the values.

    It starts with the map from basis coefficients to those of the stored columns.
    """

    starts: Array
    columns: Array
    entries: Array


class Observed(NamedTuple):
    """The data."""

    by_row: Array  # y, trials (or the sides of censoring) and weights, then each linear predictor's offset.
    columns: Array  # (n_columns, n_rows): the dense predictors, and the group terms' columns.
    codes: Array  # (n_terms, n_rows)
    tally: Array  # The values of y that the normalizer sees, and their weights.
    predictors: Array


class Priors(NamedTuple):
    """The constants of the prior densities."""

    positive: Array  # (n_positive, 8)
    location: Array  # (n_coefficients, 6)
    pairs: Array  # (n_angles, 3): row, column and shape.
    shifts: Array  # What each of the family's constant parameters exceeds.
    noise: int  # The position of the one that the variance of y goes with, or -1,
    noise_power: float  # and to what power.
    tau: int  # The position of a horseshoe's global scale if its prior follows the noise, or -1.
    anchor: int  # Where among the values the log of that noise stands,
    log_unit: float  # and the log of its unit.


class Coordinates(NamedTuple):
    """The map from a position to the values."""

    centre: Array  # The hyperparameters and coefficients at the mode.
    order: Array  # The free coefficients, which are whitened, the shrunk ones, and each block's.
    whitening: Array  # (n_coefficients, n_free): how each direction moves the free coefficients.
    shares: Array  # (n_free, n_positive + 2): see `density._stretch`.
    terms: Array  # In the order in which they are conditioned on one another.
    pseudo_data: Array  # For each term, see `effects._views`. For each block, `learnt._views`.
    blocks: Array  # The coefficients of each learnt scale, likewise in order.


class Shrunk(NamedTuple):
    """The coefficients with a horseshoe prior. Their log local scales end the position."""

    tau: int  # The position of log tau, which the log slab scale follows.
    first_unit: int  # The position of the first of these coefficients, whitened.
    constants: Array  # The prior of a local scale.
    units: Array
    information: Array
    scores: Array


class Program(NamedTuple):
    """A model's arrays, and pointers to the compiled units that read them."""

    observed: Observed
    priors: Priors
    coordinates: Coordinates
    shrunk: Shrunk
    pool: Pool
    family_loop: Any
    log_likelihood: Any
    forward: Any
    backward: Any
    learnt: Any


class Scratch(NamedTuple):
    """One chain's working memory."""

    adjoint: Array  # The gradient in the values.
    etas: Array  # (n_predictors + 2, BLOCK_ROWS)
    constants: Array  # Rows for the family's constants, their gradient, a spare, and any `anchor`.
    planes: Array
    small: Array  # (3, max_effects, max_effects)
    vectors: Array  # (N_VECTORS, n_hyperparameters + n_coefficients)
    scores: Array  # (n_predictors, n_rows), if any linear predictor is sparse.
