"""The posterior predictive distribution of some rows."""

import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from skbayes.design.classes import code_classes, positions_in
from skbayes.design.table import Table
from skbayes.design.target import as_vector, check_row_order, is_whole, read_numbers, read_response
from skbayes.model.families import Parameters
from skbayes.model.families.censoring import log_likelihood
from skbayes.posterior import moments
from skbayes.posterior.aggregation import Aggregation
from skbayes.posterior.chunk import Chunk
from skbayes.posterior.compression import log_densities, solve
from skbayes.posterior.evaluation import CHUNK_ROWS, Evaluator, PerDraw
from skbayes.posterior.mixture import Mixture
from skbayes.posterior.posterior import Posterior
from skbayes.posterior.rounding import Intervals
from skbayes.support.messages import check_between, check_choice
from skbayes.support.seeds import Stream, draw_seed, generator
from skbayes.support.types import Array, Index

_LARGEST_COUNT = 2.0**62


class Predictive:
    """The predictive distribution of each row of X. `skbayes.predictive` makes one.

    Means, sds, quantiles and densities come from the mixture over the posterior draws, with no
    fresh noise, in blocks of rows. A row's result is the same alone or in any batch.

    A group seen in `fit` uses its own effect. The effect of a new group is integrated over the
    fitted population of groups. A two-class outcome counts as 0 and 1, in the order of `classes_`.
    An ordinal one counts as its rank from 0, in the order of `order_`.

    Attributes
    ----------
    discrete : bool
        Whether the outcome is a count or a label.
    classes : ndarray of shape (n_classes,), or None
        A classifier's sorted labels, which every axis of classes follows.
    n_draws : int
        The number of posterior draws.
    """

    def __init__(
        self,
        posterior: Posterior,
        table: Table,
        group_effects: Any = True,
        n_jobs: int | None = None,
        inputs: Any = None,
    ) -> None:
        self.posterior, self.table, self.n_jobs = posterior, table, n_jobs
        self.inputs = table if inputs is None else inputs  # X before any pipeline step.
        self.rows = posterior.design.encode(table, _kept_groupings(posterior, group_effects))
        posterior.check_levels(self.rows)
        self.family = posterior.spec.family
        self.labels = posterior.classes  # In the order of codes.
        self.classes = None if self.labels is None else np.sort(self.labels)
        self.discrete, self.n_draws = self.family.discrete, len(posterior.draws)
        self.censored = posterior.design.censored  # The column of X, which only scores read.
        self.tail_error = 1e-14  # The absolute error allowed in the far tails of the CDF.
        self.whole_outcomes: bool | None = None  # Known where all of y is, as in folds.

    def replace(self, **changes: Any) -> Self:
        """Return a copy with other values of some attributes."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    @property
    def evaluator(self) -> Evaluator:
        """What walks over the rows."""
        return Evaluator(self.posterior, self.rows, self.n_jobs)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Predictive: {self.family.name}, {len(self)} rows, {self.n_draws} draws>"

    @property
    def is_multiclass(self) -> bool:
        """Whether expected values have an axis of classes: ordinal ones, or three or more."""
        return self.family.has_classes

    @property
    def _class_codes(self) -> Array:
        """The code of each of `classes`."""
        assert self.classes is not None and self.labels is not None
        return positions_in(self.labels, self.classes)

    def mean(self) -> Array:
        """Return the predictive mean.

        Returns
        -------
        ndarray of shape (n_rows,)
            With three or more classes, their probabilities, of shape (n_rows, n_classes).
        """
        if self.classes is not None:
            probabilities = self.probabilities()
            return probabilities if self.is_multiclass else probabilities[:, 1]
        # Under the identity link the mean needs no draws, so chunks can be far larger.
        width = self.rows.mean.layout.starts[-1] + 8
        size = 2**22 / width if self.family.is_linear and self.family.mean_is_mu else CHUNK_ROWS
        means = self.evaluator.map_chunks(lambda chunk, _: moments.mean_and_sd(chunk, False), size)
        return means[:, 0]

    def std(self) -> Array:
        """Return the predictive standard deviation.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.mean_and_std()[1]

    def mean_and_std(self) -> tuple[Array, Array]:
        """Return `mean()` and `std()` from one pass; for ordinal classes, those of the rank.

        Returns
        -------
        mean, std : ndarray of shape (n_rows,)
        """
        self.require_order("standard deviation")
        mean, sd = self.evaluator.map_chunks(lambda chunk, _: moments.mean_and_sd(chunk, True)).T
        return mean, sd

    def probabilities(self) -> Array:
        """Return a classifier's posterior mean probabilities.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        if self.classes is None:
            raise ValueError("Only a classifier has class probabilities: see log_density and cdf.")
        found = self.evaluator.map_chunks(lambda chunk, _: moments.class_probabilities(chunk))
        return found[:, self._class_codes] if self.family.takes_ranks else found

    def quantile(self, q: Any, kind: str = "predictive") -> Array:
        """Return quantiles.

        Parameters
        ----------
        q : float or array-like of shape (n_quantiles,)
            Probabilities strictly between 0 and 1.
        kind : {"predictive", "mean"}, default="predictive"
            Of a new outcome, or of its expected value.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles), or (n_rows,) for one `q`
            With three or more classes, ``kind="mean"`` has an axis of classes after the rows.
        """
        check_choice("kind", kind, ("predictive", "mean"))
        levels = np.ravel(q).tolist()
        if np.ndim(q) > 1 or not levels:
            raise ValueError(f"The quantiles must be a number or a list of numbers, not {q!r}.")
        for level in levels:
            check_between("A quantile", level, 0, 1)
        if kind == "mean":
            found = self.evaluator.reduce_draws(
                lambda p, _: _row_quantiles(self.expected(p), levels)
            )
        else:
            self.require_order("quantile")
            found = self._quantiles(levels)
        return found if np.ndim(q) else found[..., 0]

    def interval(self, prob: float = 0.95, kind: str = "predictive") -> Array:
        """Return equal-tailed intervals.

        Parameters
        ----------
        prob : float, default=0.95
            The probability inside.
        kind : {"predictive", "mean"}, default="predictive"
            Of a new outcome, or of its expected value.

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        check_between("prob", prob, 0, 1)
        return self.quantile([(1 - prob) / 2, (1 + prob) / 2], kind)

    def cdf(self, y: Any) -> Array:
        """Return the probability of an outcome of at most `y`.

        Parameters
        ----------
        y : float, or array-like of shape (n_rows,) or (n_rows, n_points)
            Labels, for a classifier.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_points)
        """
        self.require_order("CDF")
        check_row_order(self.inputs, y=y)
        if np.ndim(y) != 2:
            return self.cdf_at(self.outcomes(y, check=False)[:, None])[:, 0]
        return self.cdf_at(
            np.column_stack([self.outcomes(v, check=False) for v in np.asarray(y).T])
        )

    def cdf_at(self, points: Array) -> Array:
        """Like `cdf`, for a float array of shape (n_rows, n_points) on the scale of `outcomes`."""

        def on_chunk(chunk: Chunk, span: slice) -> Array:
            def task(mixture: Mixture, rows: Array) -> Array:
                return np.column_stack([mixture.cdf(y) for y in points[span][rows].T])

            return solve(chunk, task, points.shape[1], self.tail_error, light=points.shape[1] < 4)

        return self.evaluator.map_chunks(on_chunk, self._cdf_chunk_rows)

    def log_density(self, y: Any) -> Array:
        """Return the log predictive density, or the log probability of a count or label.

        At a hurdle's zero it is the log probability of a zero. For a row that X marks as censored,
        it is that of the tail beyond y.

        Parameters
        ----------
        y : float or array-like of shape (n_rows,)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        outcomes, log_jacobian = self.density_terms(y)
        sides = self.sides(needed=False)

        def on_chunk(chunk: Chunk, span: slice) -> Array:
            return log_densities(chunk, outcomes[span], None if sides is None else sides[span])

        return self.evaluator.map_chunks(on_chunk)[:, 0] + log_jacobian

    def sides(self, needed: bool = True) -> Array | None:
        """Return 1 or -1 for each row that is censored on the right or left, or None if none is.

        X may lack the column that says so, unless it is `needed`.
        """
        if self.censored is None or (self.censored not in self.table.names and not needed):
            return None
        if self.censored not in self.table.names:
            raise ValueError(
                f"To compare predictions with outcomes, X needs the column {self.censored!r}, "
                "which says whether each is censored. If none is, fill it with False."
            )
        return self.posterior.design.sides(self.table)

    def require_exact(self, what: str, rows: Index = slice(None)) -> None:
        """Raise if any of these rows is censored, so that its outcome is unknown."""
        if (sides := self.sides()) is not None and (sides := sides[rows]).any():
            raise ValueError(
                f"{what} needs the outcomes themselves, but {np.count_nonzero(sides):,} of "
                f"{len(sides):,} rows are censored, and leaving those out would bias it. Score with "
                "metrics.elpd or get_scorer('elpd'), which use their tails, and check with "
                "plots.plot_survival."
            )

    def log_score(self, y: Any) -> Array:
        """Return each row's part of elpd.

        This is `log_density`, unless a continuous model scores whole numbers and was fitted to
        whole numbers. Then it is the log probability of y - 1/2 to y + 1/2.

        Parameters
        ----------
        y : float or array-like of shape (n_rows,)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        self.sides()  # Raises if X does not say which rows are censored.
        if (intervals := self.rounding_intervals(y)) is None:
            return self.log_density(y)
        return self.evaluator.map_chunks(
            lambda chunk, span: intervals.take(span).log_predictive(chunk)
        )

    def rounding_intervals(self, y: Any) -> Intervals | None:
        """Return what rounds to each y, on the model's scale, or None where densities are scored.

        The training rows and the scored rows must both be whole. Together they are the same rows
        in every fold of a cross-validation, so all folds are scored alike.
        """
        whole = self._fitted_to_whole() if self.whole_outcomes is None else self.whole_outcomes
        if self.discrete or not whole:
            return None
        if not is_whole(values := self.outcomes(y)):
            return None
        if (sides := self.sides()) is None:
            return self._around(values)
        return self._around(values).with_tails(self.on_model_scale(values), sides)

    def _fitted_to_whole(self) -> bool:
        return self.posterior.whole_outcomes

    def _around(self, y: Array) -> Intervals:
        return Intervals(y - 0.5, y + 0.5, 0.5)

    def log_likelihood(self, y: Any) -> Array:
        """Return the log density of each outcome under each draw.

        Parameters
        ----------
        y : array-like of shape (n_rows,)

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
        """
        return self.evaluator.all_draws(self.log_likelihood_function(y))

    def log_likelihood_function(self, y: Any) -> PerDraw:
        """Return what `log_likelihood` computes on each block, for use with `reduce_draws`."""
        (outcomes, log_jacobian), sides = self.density_terms(y), self.sides(needed=False)

        def compute(p: Parameters, rows: Array) -> Array:
            values = log_likelihood(self.family, outcomes, sides, rows, p)
            return values + log_jacobian[rows, None] if np.ndim(log_jacobian) else values

        return compute

    def sample(self, n_draws: int | None = None, random_state: Any = None) -> Array:
        """Draw outcomes, with parameter and noise uncertainty.

        Parameters
        ----------
        n_draws : int, optional
            By default all the posterior draws, in order. Fewer are a random subset, and more
            start over.
        random_state : int, RandomState or Generator, optional
            Seeds the noise and the subset. Equal seeds pick equal draws in every method.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
            Integers for counts, and labels for a classifier.
        """
        dtype = np.int64 if self.discrete else np.float64
        seed = draw_seed(random_state)
        outcomes = self.evaluator.all_draws(self._sampler(seed), n_draws, seed, dtype)
        return outcomes if self.labels is None else self.labels[outcomes]

    def sample_mean(self, n_draws: int | None = None, random_state: Any = None) -> Array:
        """Return the expected outcome under each draw.

        Parameters
        ----------
        n_draws, random_state
            As for `sample`.

        Returns
        -------
        ndarray of shape (n_draws, n_rows)
            With three or more classes, of shape (n_draws, n_rows, n_classes).
        """
        shape = (len(self._class_codes),) if self.is_multiclass else ()
        return self.evaluator.all_draws(
            lambda p, _: self.expected(p), n_draws, random_state, shape=shape
        )

    def aggregate(
        self,
        by: Any = None,
        weights: Any = None,
        stat: str = "mean",
        kind: str = "mean",
        random_state: Any = None,
    ) -> pd.DataFrame:
        """Return draws of a weighted mean or sum over rows.

        Draw s is the same posterior draw in every call, so a treatment effect is the difference
        of two calls, and poststratification is one call with the cells' sizes as weights.

        Parameters
        ----------
        by : str or array-like of shape (n_rows,), optional
            A label for each row, or the name of the column of X that holds them.
        weights : str or array-like of shape (n_rows,), optional
            A multiplier for each row, or the name of its column.
        stat : {"mean", "sum"}, default="mean"
        kind : {"mean", "predictive"}, default="mean"
            Whether to aggregate expected values, or one simulated outcome a row.
        random_state : int, RandomState or Generator, optional
            Seeds the noise of ``kind="predictive"``.

        Returns
        -------
        DataFrame of shape (n_draws, n_labels)
            Without `by`, one column named `stat`. With three or more classes, a column for each
            label and class.
        """
        check_choice("kind", kind, ("mean", "predictive"))
        classes = self.classes if self.is_multiclass else None
        aggregation = Aggregation(self.inputs, len(self), by, weights, stat, self.n_draws, classes)
        sampler = self._sampler(random_state)

        def values(p: Parameters, rows: Array) -> Array:
            if kind == "mean":
                return self.expected(p)
            drawn = sampler(p, rows)
            return drawn if classes is None else drawn[:, None] == self._class_codes[:, None]

        with np.errstate(over="ignore"):
            for rows, p in self.evaluator.blocks():
                aggregation.add(rows, values(p, rows))
        return aggregation.frame()

    def outcomes(self, y: Any = None, check: bool = True) -> Array:
        """Read observed outcomes as floats, coding labels by their position in `classes`, or by rank.

        Parameters
        ----------
        y : scalar or array-like of shape (n_rows,), optional
            By default, the column on the left side of the formula.
        check : bool, default=True
            Whether to refuse values outside the family's support.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        check_row_order(self.inputs, y=y)
        if np.isscalar(y):
            y = np.full(len(self), y)
        if not check and self.classes is None and y is not None:
            values = np.asarray(as_vector("y", y, len(self)))
            if values.dtype.kind == "f" and not np.isnan(values).any():
                return values.astype(np.float64)  # The CDF takes infinite values too.
        if y is None:
            raw = read_response(self.inputs, self.table, self.posterior.design.response)
        else:
            raw = as_vector("y", y, len(self))
        if self.labels is not None:
            return code_classes(raw, self.labels)
        values = read_numbers("y", raw)
        if check:
            self.family.check(self.on_model_scale(values), self.rows.trials, fitting=False)
        return values

    def on_model_scale(self, y: Array) -> Array:
        """Return outcomes as the estimator sees them."""
        return y

    def density_terms(self, y: Any) -> tuple[Array, Any]:
        """Read outcomes onto the model's scale, and return the log Jacobian of that change too."""
        return self.outcomes(y), 0.0

    def just_below(self, y: Array) -> Array:
        """Return where the CDF is the probability of less than `y`."""
        if self.family.has_atom:
            return np.where(y == 0, -1.0, y)
        return np.ceil(y) - 1 if self.discrete else y

    def take(self, rows: Index) -> Self:
        """Select rows by position, for the methods that read no column of X."""
        return self.replace(rows=self.rows.take(rows))

    def _quantiles(self, levels: list[float]) -> Array:
        def task(mixture: Mixture, rows: Array) -> Array:
            return np.column_stack([mixture.quantile(level) for level in levels])

        def on_chunk(chunk: Chunk, span: slice) -> Array:
            return solve(chunk, task, len(levels), self.tail_error, rough=self.discrete)

        return self.evaluator.map_chunks(on_chunk, self._cdf_chunk_rows)

    @property
    def _cdf_chunk_rows(self) -> float:
        """Large chunks save overhead, but a costly CDF is worth threads even on a few rows."""
        is_costly = any(not parameter.is_scale for parameter in self.family.others)
        return float(np.clip(len(self) / 4, 24 if is_costly else 256, 2 * CHUNK_ROWS))

    def expected(self, p: Parameters) -> Array:
        """The expected values, with rows first and draws last."""
        if self.family.takes_ranks:
            return np.moveaxis(self.family.probabilities(p)[self._class_codes], -2, 0)
        return np.moveaxis(self.family.mean(p), -2, 0)

    def _sampler(self, random_state: Any) -> PerDraw:
        seed = draw_seed(random_state)

        def draw(p: Parameters, rows: Array) -> Array:
            outcomes = self.family.sample(generator(seed, Stream.NOISE, int(rows[0])), p)
            could_overflow = self.discrete and outcomes.dtype == float
            return np.minimum(outcomes, _LARGEST_COUNT) if could_overflow else outcomes

        return draw

    def require_order(self, what: str) -> None:
        """Raise for three or more classes, which have no predictive `what`."""
        if self.family.takes_labels:
            raise ValueError(
                f"Three or more classes have no order, so there is no predictive {what}. Use the "
                "density scores ('elpd', 'mean_log_density'), predict_proba, or kind='mean'."
            )


def _kept_groupings(posterior: Posterior, group_effects: Any) -> list[str] | None:
    """The groupings whose effects count, or None for all."""
    if isinstance(group_effects, str | list | tuple):
        wanted = [group_effects] if isinstance(group_effects, str) else group_effects
        return [posterior.grouping_name(name) for name in wanted]
    check_choice("group_effects", group_effects, (True, False))
    return None if group_effects else []


def _row_quantiles(values: Array, levels: list[float]) -> Array:
    """NumPy's default quantiles over the last axis. Its sort is faster than its partition."""
    values.sort(axis=-1)
    place = np.array(levels) * (values.shape[-1] - 1)
    below, above = values[..., np.floor(place).astype(int)], values[..., np.ceil(place).astype(int)]
    return np.where(below == above, below, below + (above - below) * (place % 1))
