"""Draws in the container of the installed ArviZ."""

from typing import Any

import numpy as np

from skbayes.design.classes import positions_in
from skbayes.model.names import storable_name
from skbayes.posterior.posterior import Posterior
from skbayes.posterior.predictive import Predictive
from skbayes.posterior.summaries import effects_by_term
from skbayes.support.types import Array


def to_arviz(
    posterior: Posterior,
    predictive: Predictive | None = None,
    y: Any = None,
    weights: Array | None = None,
) -> Any:
    """Export the draws, and with `predictive` the data, log likelihood and predictive draws too."""
    import arviz
    import xarray

    draws = posterior.draws
    shape = (draws.n_chains, len(draws) // draws.n_chains)
    sample_coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}

    def by_chain(values: Array, *dims: str) -> tuple[tuple[str, ...], Array]:
        return ("chain", "draw", *dims), values.reshape(*shape, *values.shape[1:]).copy()

    variables: dict[str, Any] = {}
    coords: dict[str, Any] = dict(sample_coords)
    for name, values in zip(*draws.table(posterior.spec)):
        variables[storable_name(name, variables)] = by_chain(values)
    for group in dict.fromkeys(group.name for group in posterior.spec.groups):
        labels, terms = effects_by_term(posterior, group)
        dim = storable_name(group, variables | coords)
        coords[dim] = labels
        for term, values in terms.items():
            variables[storable_name(f"{term}|{group}", variables)] = by_chain(values.T, dim)
    groups = {"posterior": xarray.Dataset(variables, coords)}
    stats = {"diverging": np.zeros(len(draws), dtype=bool), **draws.stats}
    groups["sample_stats"] = xarray.Dataset(
        {k: by_chain(v) for k, v in stats.items()}, sample_coords
    )

    if predictive is not None:
        name = storable_name(posterior.design.response or "y", {"row"})
        rows = {"row": np.arange(len(predictive))}
        outcomes = predictive.sample(random_state=posterior.seed)
        if posterior.classes is not None:
            outcomes = positions_in(posterior.classes, outcomes)
        groups["posterior_predictive"] = xarray.Dataset(
            {name: by_chain(outcomes, "row")}, sample_coords | rows
        )
        if y is not None:
            observed = predictive.outcomes(y).astype(outcomes.dtype)
            log_likelihood = by_chain(predictive.log_likelihood(y), "row")
            groups["observed_data"] = xarray.Dataset({name: ("row", observed)}, rows)
            groups["log_likelihood"] = xarray.Dataset({name: log_likelihood}, sample_coords | rows)
        if weights is not None:
            groups["constant_data"] = xarray.Dataset({"sample_weight": ("row", weights)}, rows)
    if posterior.prior_only:
        groups |= {
            k.replace("posterior", "prior"): v for k, v in groups.items() if "posterior" in k
        }
    for dataset in groups.values():
        dataset.attrs.update(inference_library="skbayes")
    tree = xarray.DataTree.from_dict(groups)
    return arviz.from_datatree(tree) if arviz.__version__.startswith("0.") else tree
