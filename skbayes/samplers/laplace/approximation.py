"""Climb to a mode of the posterior, and approximate it there."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skbayes.model.data import Model
from skbayes.model.densities import location_log_density, location_precision, positive_log_density
from skbayes.samplers.laplace.blocks import Blocks
from skbayes.samplers.laplace.likelihood import Derivatives, Likelihood
from skbayes.samplers.laplace.optimize import find_mode
from skbayes.samplers.laplace.propriety import flat_positions, improper
from skbayes.samplers.laplace.quadratic import Point, Quadratic, inverse_root, products_by_level
from skbayes.samplers.laplace.subspace import is_wide
from skbayes.samplers.modes.starts import Start, mean_groups, starting_point
from skbayes.support.messages import listing
from skbayes.support.slices import blocks
from skbayes.support.types import Array

_MAX_STEPS, _NARROW = 80, 50
_WILD = 56.0  # A range of log information that leaves y too few digits.
_EXACT = 1e-9  # A noise this small beside y is lost in a learnt scale's pseudo-data.
_NUDGE, _BLOCK_CELLS = 1e-4, 2**17
_SD_MOVES = np.linspace(-2.5, 2.5, 101)[:, None]


@dataclass
class Laplace:
    """A point near the centre of the posterior, and the Gaussian approximation there.

    ``t_root @ t_root.T`` is a rough covariance of the hyperparameters. `following`, of shape
    (n_coefficients, n_constants), is how the coefficients' mean moves with the constants among them.
    """

    point: Point
    quadratic: Quadratic
    t_root: Array
    following: Array


def approximate(
    model: Model, start: Start | None = None, tolerance: float | None = None
) -> Laplace:
    """Alternate Newton steps on the coefficients and effects with updates of the scales."""
    found = climb_unless(model, start or Start(starting_point(model)), lambda _: False, tolerance)
    assert found is not None
    return found


def climb_unless(
    model: Model, start: Start, is_known: Callable[[Point], bool], tolerance: float | None = None
) -> Laplace | None:
    """Like `approximate`, but give up on reaching a point that `is_known`."""
    with np.errstate(all="ignore"):
        return _Fitter(model, start.point).run(start.n_held, is_known, tolerance)


class _Fitter:
    def __init__(self, model: Model, start: Point) -> None:
        self.model, self.likelihood = model, Likelihood(model)
        self.hyper = model.spec.hyper
        self.point = replace(start, t=start.t.copy())
        for k, term in enumerate(model.spec.learnt, self.hyper.learnt.start):
            size = np.sqrt(np.mean((start.theta[term.positions] / term.units) ** 2))
            self.point.t[k] = max(start.t[k], np.log(size + 1e-300))  # Or it would undo the start.
        self.t_root = 0.3 * np.eye(self.hyper.size)
        self.etas = self.likelihood.at(start.theta, start.effects)
        self.following = np.zeros((len(start.theta), self.hyper.n_constants))
        self.allowances: dict[int, Array] = {}

    def run(
        self, n_held: int, is_known: Callable[[Point], bool], tolerance: float | None
    ) -> Laplace | None:
        spec = self.model.spec
        has_flat = bool(flat_positions(spec.predictors[0]))
        # Warm-up refines a fit with many scales, so that may stop early.
        has_many_scales = spec.groups or spec.shrinkage or len(spec.learnt) > 1
        is_rough = (has_many_scales or is_wide(self.model)) and not has_flat
        n_steps, tolerance = (15, tolerance or 1.0) if is_rough else (_MAX_STEPS, tolerance or 1e-3)
        if spec.noise_is_modelled:  # A step lowers log sigma by a half at most.
            n_steps = _MAX_STEPS
        moved = np.inf if self.hyper.size else 0.0
        for step in range(_MAX_STEPS):
            if (step or not n_held) and is_known(self.point):
                return None
            derivatives = self.likelihood.derivatives(self.etas, self.point.t[:, None])
            if spec.noise_is_modelled:
                self.allow_for_the_mean(derivatives)
            quadratic = Quadratic(
                self.model, self.point, self.hyper.roots(self.point.t), derivatives
            )
            is_done = (quadratic.decrement < tolerance and moved < 0.15) or step >= n_held + n_steps
            if is_done and (has_flat or not self.is_on_plateau(quadratic)):
                break
            scans = self.scan_learnt_scales(quadratic)
            self.climb(quadratic)
            if step >= n_held or quadratic.decrement < 1 or spec.is_conjugate:
                moved = self.update_scales(quadratic, scans)
        if has_flat and not spec.family.is_linear:
            self.check_separation(quadratic)
        self.check_noise()
        return Laplace(self.point, quadratic, self.t_root, self.following)

    def allow_for_the_mean(self, derivatives: Derivatives) -> None:
        """Add to the noise's scores what the mean's terms take out of each residual, as REML does.

        Otherwise the noise of a row that they can fit exactly would run to zero.
        """
        spec, data, information = self.model.spec, self.model.data, derivatives.information[0, 0]
        variances = []  # Of each term's part of a row's linear predictor.
        basis = data.bases[0]
        precision = location_precision(self.point.theta, spec.densities_given(self.point.t))
        is_dense = basis.transform is None and not is_wide(self.model)
        if basis.width and (is_dense or basis.width <= _NARROW):
            root = inverse_root(basis.cross(information, basis) + np.diag(precision[spec.spans[0]]))
            variances.append((basis.times(root) ** 2).sum(axis=1))
        for k, root in zip(mean_groups(spec), self.hyper.roots(self.point.t)):
            columns, codes = data.group_columns[k] @ root, data.codes[k]
            within = products_by_level(columns, information, codes, spec.groups[k].n_levels)
            covariance = np.linalg.inv(within + np.eye(len(root)))[codes]
            variances.append(np.einsum("ni,nij,nj->n", columns, covariance, columns))
        odds = sum(1 / np.maximum(1 - information * each, 1e-12) - 1 for each in variances)
        leverage = np.minimum(odds / (1 + odds), data.weights)
        for k, parameter in enumerate(spec.modelled, spec.n_means):
            self.allowances[k] = -0.5 * parameter.information_power * leverage
            derivatives.scores[k] += self.allowances[k]

    def check_noise(self) -> None:
        """Raise if the noise of some rows has run below the digits of the others', or of y."""
        spec, data = self.model.spec, self.model.data
        if spec.learnt and spec.family.has_noise_in_y:
            p = self.likelihood.parameters(self.etas, self.point.t[:, None])
            if np.max(spec.family.spread(p)) < _EXACT * data.y.std():
                raise np.linalg.LinAlgError("The noise runs to zero.")
        for k, parameter in enumerate(spec.modelled, spec.n_means):
            if np.ptp((self.etas[k] - data.offsets[k]) * parameter.information_power) > _WILD:
                raise np.linalg.LinAlgError("The noise of some rows runs to zero.")

    def is_on_plateau(self, quadratic: Quadratic) -> bool:
        """Whether the step gains nothing and yet moves some row far.

        A row with a far-out predictor hides the other rows in this way until it is fitted to many
        digits. Separation looks the same and is common in wide models, which are spared the steps.
        """
        spec = self.model.spec
        if spec.family.is_linear or len(spec.predictors[0]) > _NARROW:
            return False
        steps = zip(self.model.data.bases, spec.spans)
        return any(
            np.abs(basis.times(quadratic.theta_step[span])).max() > 0.4 for basis, span in steps
        )

    def objective(self, point: Point, etas: list[Array], quadratic: Quadratic) -> float:
        value = self.likelihood.kernel(etas, self.point.t[:, None])[0]
        value += sum(allowance @ etas[k][0] for k, allowance in self.allowances.items())
        densities = self.model.spec.densities_given(point.t)
        value += location_log_density(point.theta, densities)[0].sum()
        if (scales := self.model.spec.shrinkage) is not None:
            value -= 0.5 * ((point.theta[scales.positions] / point.shrunk_sds) ** 2).sum()
        return value - 0.5 * sum(
            np.vdot(b @ p, b) for b, p in zip(point.effects, quadratic.precisions)
        )

    def climb(self, quadratic: Quadratic) -> None:
        """Take the Newton step, halved until it gains."""
        start, before = self.point, self.objective(self.point, self.etas, quadratic)
        for share in 0.5 ** np.arange(40):
            effects = [b + share * step for b, step in zip(start.effects, quadratic.effect_steps)]
            point = replace(
                start, theta=start.theta + share * quadratic.theta_step, effects=effects
            )
            etas = self.likelihood.at(point.theta, point.effects)
            gain = self.objective(point, etas, quadratic) - before
            if np.inf > gain >= 0.1 * share * quadratic.decrement - 1e-13 * abs(before):
                self.point, self.etas = point, etas
                return

    def scan_learnt_scales(self, quadratic: Quadratic) -> list[tuple[Array, Array]]:
        """`Block.scan` for each, with the others as they are."""
        blocks, t = Blocks(self.point, quadratic), self.point.t[self.hyper.learnt]
        terms = enumerate(self.model.spec.learnt)
        return [blocks.marginal(k).scan(t[k], term.prior) for k, term in terms]

    def update_scales(self, quadratic: Quadratic, scans: list[tuple[Array, Array]]) -> float:
        """Update each scale, allowing for the degrees of freedom used (MacKay 1992).

        Returns the largest move, in rough posterior sds.
        """
        spec, hyper, t = self.model.spec, self.hyper, self.point.t
        before = t.copy()
        used = quadratic.root.shape[1] - quadratic.prior_precision @ (quadratic.root**2).sum(axis=1)
        for group, sds, effects, within, precision in zip(
            spec.groups, hyper.sds, self.point.effects, quadratic.within, quadratic.precisions
        ):
            degrees = np.einsum("gij,gji->i", np.linalg.inv(within + precision), within)
            grid = t[sds] + _SD_MOVES
            values = positive_log_density(grid, hyper.densities[sds].T)[0] - degrees * grid
            values -= 0.5 * (effects**2).sum(axis=0) * np.exp(-2 * grid)
            t[sds] += _SD_MOVES[np.nan_to_num(values, nan=-np.inf).argmax(axis=0), 0]
            self.t_root[sds, sds] = np.diag(1 / np.sqrt(2 + degrees**2 * 2 / len(effects)))
            used += degrees.sum() * (spec.roles[group.predictor] != "zero")
        # Smooths that can stand in for one another would overshoot if all went the whole way.
        for k, (grid, weights) in enumerate(scans, hyper.learnt.start):
            peak, near = grid[weights.argmax()], np.abs(grid - grid[weights.argmax()]) < 2
            centre = np.average(grid, weights=weights * near)
            self.t_root[k, k] = max(np.sqrt(weights @ (near * (grid - peak) ** 2)), 0.02)
            t[k] += np.clip((centre - t[k]) * (1.0 if len(scans) == 1 else 0.7), -2.5, 2.5)
        if hyper.n_constants:
            self.update_constants(quadratic, min(used, 0.95 * self.model.data.weights.sum()))
        sd = np.sqrt((self.t_root**2).sum(axis=1))
        return float(np.max(np.abs(t - before) / np.maximum(sd, 0.02), initial=0.0))

    def update_constants(self, quadratic: Quadratic, n_used: float) -> None:
        """Climb in the constants. Coupled coefficients follow, or the two would only creep in turns."""
        hyper, likelihood, spec = self.hyper, self.likelihood, self.model.spec
        n, theta, bases = hyper.n_constants, self.point.theta, self.model.data.bases
        start, moves = self.point.t[:n].copy(), []
        n_steps = 1 if spec.groups and spec.family.is_coupled else 2
        if spec.family.is_coupled:
            if not (spec.groups and self.following.any()):  # With groups, a rough one will do.
                self.following = self.response_to_constants(quadratic)
            moves = [basis.times(self.following[span]) for basis, span in zip(bases, spec.spans)]
        pull = quadratic.prior_precision[:, None] * self.following
        gap = theta - spec.coefficient_densities[0]

        def etas_at(shifts: Array) -> list[Array]:
            return [eta + (move @ shifts).T for eta, move in zip(self.etas, moves)] or self.etas

        def log_density(points: Array) -> Array:
            shifts = points - start[:, None]
            parts = blocks(points.shape[1], _BLOCK_CELLS / len(self.model.data.y))
            value = np.concatenate(
                [likelihood.kernel(etas_at(shifts[:, own]), points[:, own]) for own in parts]
            )
            value += positive_log_density(points.T, hyper.densities[:n].T)[0].sum(axis=1)
            value -= (
                (gap @ pull + 0.5 * shifts.T @ (self.following.T @ pull)) * shifts.T @ np.ones(n)
            )
            value += likelihood.normalizer(points)
            return value + n_used * hyper.noise_power / 2 * points[hyper.noise or 0]

        self.point.t[:n], self.t_root[:n, :n] = find_mode(log_density, start, n_steps)
        shift = self.point.t[:n] - start
        self.etas = etas_at(shift[:, None])
        self.point = replace(self.point, theta=theta + self.following @ shift)

    def response_to_constants(self, quadratic: Quadratic) -> Array:
        """The derivatives in the constants of the best coefficients, with any effects held."""
        spec, data, t = self.model.spec, self.model.data, self.point.t[:, None]
        points = t + _NUDGE * np.eye(len(t), self.hyper.n_constants + 1, 1)
        products = []
        for part in blocks(points.shape[1], _BLOCK_CELLS / len(data.y)):
            etas = [eta.repeat(part.stop - part.start, axis=0) for eta in self.etas]
            p = self.likelihood.parameters(etas, points[:, part])
            scores = zip(data.bases, spec.family.derivatives(data.y, p, spec.modelled)[0])
            products.append(
                np.vstack([b.transposed_times((s * data.weights).T) for b, s in scores])
            )
        gradients = np.hstack(products)
        cross = (gradients[:, 1:] - gradients[:, :1]) / _NUDGE
        root = quadratic.root_given_effects()
        return np.nan_to_num(root @ (root.T @ cross))

    def check_separation(self, quadratic: Quadratic) -> None:
        """Under separation each Newton step moves some rows a whole unit and gains nothing."""
        spec, basis = self.model.spec, self.model.data.bases[0]
        flat = flat_positions(spec.predictors[0])
        step = np.zeros(len(self.point.theta))
        step[flat] = quadratic.theta_step[flat]
        if not np.abs(basis.times(step)).max() < 0.5:
            sizes = np.abs(step) * np.sqrt(basis.cross(self.model.data.weights, basis).diagonal())
            names = np.array(spec.coefficient_names)[~(sizes < 0.1 * sizes.max())].tolist()
            raise improper(
                f"the outcome is perfectly separated, or all zeros, along {listing(names)}, so the "
                "likelihood never falls in that direction"
            )
