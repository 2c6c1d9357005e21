"""Refuse flat priors that leave the posterior improper."""

import numpy as np

from skbayes import priors
from skbayes.model.data import Model
from skbayes.model.moments import compute_moments
from skbayes.model.terms import Coefficients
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


def flat_positions(term: Coefficients) -> list[int]:
    """The coefficients with a flat prior."""
    return [k for k, prior in enumerate(term.scaled) if isinstance(prior, priors.Flat)]


def check_flat_columns(term: Coefficients, root: Array) -> None:
    """Raise if the columns with flat priors are collinear. `root` is from `basis_root`."""
    if not (flat := flat_positions(term)):
        return
    columns = np.vstack([root[:, flat], np.zeros((max(0, len(flat) - len(root)), len(flat)))])
    norms = np.linalg.norm(columns, axis=0)
    _, sizes, directions = np.linalg.svd(
        columns / np.where(norms > 0, norms, 1), full_matrices=False
    )
    free = np.abs(directions[sizes < _RANK_TOLERANCE]).max(axis=0, initial=0.0) > 1e-6
    if free.any():
        names = [term.names[k] for k in np.array(flat)[free]]
        raise improper(
            f"the data do not determine {listing(names)} (their columns are collinear or "
            "constant, or outnumber the rows)"
        )


def check_flat_priors(model: Model) -> None:
    """Make the checks that need no sampling. Separation is found by the Laplace approximation."""
    spec, data = model.spec, model.data
    for term, basis in zip(spec.predictors, data.bases):
        if not flat_positions(term):
            continue
        if spec.n_means > 1:
            raise improper("with three or more classes, only differences between them are fitted")
        root = compute_moments(basis.columns, data.y, data.weights).uncentred_root()[:, :-1]
        check_flat_columns(term, root if basis.transform is None else root @ basis.transform)
    n_flat = len(flat_positions(spec.predictors[0]))
    for parameter in spec.family.others:
        constant = spec.positives.get(parameter.name)
        own = [entry.scaled for entry in spec.terms[parameter.name][0].prior_entries()]
        if not any(
            isinstance(each, priors.Flat) for each in ([constant.prior] if constant else own)
        ):
            continue
        if parameter.has_limit:
            raise improper(f"the likelihood stays positive as {parameter.name} grows")
        if constant and parameter.is_scale and data.weights.sum() - n_flat <= constant.power:
            raise improper(f"there are too few rows to bound {parameter.name}")
    for group in spec.groups:
        for name, sd in zip(group.sd_names, group.sd):
            if isinstance(sd.prior, priors.Flat) and group.n_levels - min(n_flat, 1) <= sd.power:
                raise improper(f"{group.n_levels} levels are too few to bound {name}")
