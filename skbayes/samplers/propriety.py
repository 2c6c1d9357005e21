"""Refuse flat priors that leave the posterior improper."""

import numpy as np

from skbayes import priors
from skbayes.model.description import Coefficients, Model
from skbayes.model.moments import compute_moments
from skbayes.support.messages import listing
from skbayes.support.types import Array

_RANK_TOLERANCE = 1e-12


class ImproperPosteriorError(ValueError):
    """The flat priors of a model leave it no posterior."""


def improper(cause: str) -> ValueError:
    """The error for a posterior that does not exist."""
    return ImproperPosteriorError(
        f"The posterior is improper: {cause}. Replace Flat() by a proper prior; the default one "
        "is weak."
    )


def flat_positions(output: Coefficients) -> list[int]:
    """The coefficients with a flat prior."""
    return [k for k, prior in enumerate(output.scaled) if isinstance(prior, priors.Flat)]


def check_flat_columns(output: Coefficients, root: Array) -> None:
    """Raise if the columns with flat priors are collinear. `root` is from `basis_root`."""
    if not (flat := flat_positions(output)):
        return
    columns = np.vstack([root[:, flat], np.zeros((max(0, len(flat) - len(root)), len(flat)))])
    norms = np.linalg.norm(columns, axis=0)
    _, sizes, directions = np.linalg.svd(
        columns / np.where(norms > 0, norms, 1), full_matrices=False
    )
    free = np.abs(directions[sizes < _RANK_TOLERANCE]).max(axis=0, initial=0.0) > 1e-6
    if free.any():
        names = [output.names[k] for k in np.array(flat)[free]]
        raise improper(
            f"the data do not determine {listing(names)} (their columns are collinear or "
            "constant, or outnumber the rows)"
        )


def check_flat_priors(model: Model) -> None:
    """Make the checks that need no sampling. Separation is found by the pilot fit."""
    prior, data = model.prior, model.data
    for output, basis in zip(prior.outputs, data.bases):
        if not flat_positions(output):
            continue
        if prior.n_means > 1:
            raise improper("with three or more classes, only differences between them are fitted")
        root = compute_moments(basis.columns, data.y, data.weights).uncentred_root()[:, :-1]
        check_flat_columns(output, root if basis.transform is None else root @ basis.transform)
    unbounded = prior.family.discrete or prior.family.has_sigma
    if prior.aux is not None and isinstance(prior.aux.prior, priors.Flat) and unbounded:
        raise improper(f"the likelihood stays positive as {prior.family.aux_name} grows")
    n_flat, sigma = len(flat_positions(prior.outputs[0])), prior.sigma
    n_spare = data.weights.sum() - n_flat
    if sigma and isinstance(sigma.prior, priors.Flat) and n_spare <= sigma.power:
        raise improper("there are too few rows to bound sigma")
    for group in prior.groups:
        for name, sd in zip(group.sd_names, group.sd):
            if isinstance(sd.prior, priors.Flat) and group.n_levels - min(n_flat, 1) <= sd.power:
                raise improper(f"{group.n_levels} levels are too few to bound {name}")
