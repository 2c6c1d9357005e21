"""Between the content and the classes of `skbayes.model` and `skbayes.posterior`.

No other module of this package knows those classes.
"""

from typing import Any

import numpy as np
from scipy import sparse

from skbayes.model.densities import PositivePrior
from skbayes.model.description import Coefficients, GroupPrior, ModelPrior, Shrinkage
from skbayes.model.draws import Draws
from skbayes.model.families import FAMILIES, SOFTMAX, get_family
from skbayes.model.moments import Moments
from skbayes.posterior.posterior import Posterior
from skbayes.storage.consistency import check_terms
from skbayes.storage.design import read_design, sizes, write_design
from skbayes.storage.schema import Content, pick, require, require_known
from skbayes.storage.values import each, read_value, write_value

_TRAINING = ("y_mean", "y_sd", "whole_outcomes", "fingerprint", "weight_kind", "class_weights")
_MOMENTS = ("total", "mean", "root", "weight_norm", "whole_weights", "whole_outcomes")
_COEFFICIENTS = ("names", "intercept", "centre", "named", "pools", "multiplier")


def write_posterior(posterior: Posterior) -> Content:
    """Return the content's ``design``, ``model``, ``sampling`` and ``training``."""
    prior, draws, classes = posterior.prior, posterior.draws, posterior.classes
    return {
        "design": write_design(posterior.design),
        "model": {
            "family": prior.family.name,
            "link": prior.family.link,
            "parameters": [{"name": n, "terms": t} for n, t in _write_terms(prior, draws).items()],
            "classes": classes if classes is None or classes.dtype != object else classes.tolist(),
            "rare_means": "median_variance" if posterior.steady_rare_means else "all_draws",
        },
        "sampling": pick(posterior, "seed", "prior_only")
        | {"n_chains": draws.n_chains, "n_draws": len(draws), "statistics": draws.stats},
        "training": pick(posterior, *_TRAINING)
        | {
            "moments": posterior.moments and pick(posterior.moments, *_MOMENTS),
            "design_arguments": each(write_value, posterior.design_arguments),
            "prior_arguments": each(write_value, prior.arguments),
        },
    }


def _write_terms(prior: ModelPrior, draws: Draws) -> dict[str, list[Content]]:
    terms: dict[str, list[Content]] = {"mu": []}
    for k, (output, span) in enumerate(zip(prior.outputs, prior.spans)):
        mix = None if output.mix is None else pick(output.mix, "data", "indices", "indptr")
        terms.setdefault("mu" if k < prior.n_means else "sigma", []).append(
            {"kind": "coefficients", "class": k if prior.n_means > 1 else None}
            | pick(output, *_COEFFICIENTS)
            | each(write_value, pick(output, "given", "scaled"))
            | {"widened": list(map(prior.widenings.get, output.names))}
            | {"mix": mix, "draws": draws.coefficients[span]}
        )
    for group, root, effects in zip(prior.groups, draws.factors, draws.effects):
        terms["mu"].append(
            {"kind": "group", "class": group.output if prior.n_means > 1 else None}
            | pick(group, "grouping", "blocks", "second_moments")
            | {"given": write_value(group.sd_given), "scaled": list(map(_write_positive, group.sd))}
            | {"widened": list(map(prior.widenings.get, group.sd_names))}
            | {"names": group.effects, "correlation": write_value(group.cor)}
            | {"uncentre": group.to_user, "root": root, "effects": effects}
        )
    if joint := prior.shrinkage:
        terms["mu"].append(
            {"kind": "horseshoe", "draws": draws.shrinkage, **pick(joint, "positions", "units")}
            | each(_write_positive, {"global": joint.tau, "local": joint.local, "slab": joint.slab})
        )
    for name, given, scaled, values in (
        ("sigma", prior.sigma_given, prior.sigma, draws.sigma),
        (str(prior.family.aux_name), None, prior.aux, draws.aux),
    ):
        if scaled is not None:
            priors = {"given": write_value(given), "scaled": _write_positive(scaled)}
            terms[name] = [{"kind": "constant", **priors, "draws": values}]
    return terms


def read_posterior(content: Content) -> Posterior:
    """Invert `write_posterior`, for content that follows the schema."""
    model, sampling, training = content["model"], content["sampling"], content["training"]
    require_known(model["family"], [*FAMILIES, SOFTMAX.name], "family")
    family, design = get_family(model["family"]), read_design(content["design"])
    require_known(model["link"], [family.link], f"{family.name} link")
    names = ["mu", *["sigma"] * family.has_sigma, *filter(None, [family.aux_name])]
    require([parameter["name"] for parameter in model["parameters"]] == names, "the family")
    check_terms(content, sizes(design))

    prior = ModelPrior(family.name, [], [], None, None, None, None)
    prior.arguments = each(read_value, training["prior_arguments"])
    draws = Draws(sampling["n_chains"], np.zeros(0), stats=dict(sampling["statistics"]))
    terms = [(p["name"], term) for p in model["parameters"] for term in p["terms"]]
    for name, term in terms:
        _read_term(name, term, prior, draws, design.groups)
    draws.coefficients = np.vstack([t["draws"] for _, t in terms if t["kind"] == "coefficients"])
    classes = model["classes"]
    return Posterior(
        design,
        prior,
        draws,
        np.array(classes, dtype=object) if isinstance(classes, list) else classes,
        moments=training["moments"] and Moments(**training["moments"]),
        design_arguments=each(read_value, training["design_arguments"]),
        steady_rare_means=model["rare_means"] == "median_variance",
        **pick(sampling, "seed", "prior_only") | pick(training, *_TRAINING),
    )


def _read_term(name: str, term: Content, prior: ModelPrior, draws: Draws, groupings: Any) -> None:
    """Add one term of the parameter `name` to `prior` and `draws`."""
    kind, names = term["kind"], term.get("names", [])
    owners = {"constant": [name], "coefficients": ["mu", "sigma"]}.get(kind, ["mu"])
    require_known(name, owners, f"{kind} term for")
    if kind == "coefficients":
        mix = None
        if term["mix"] is not None:
            parts = tuple(pick(term["mix"], "data", "indices", "indptr").values())
            mix = sparse.csr_array(parts, shape=term["centre"].shape * 2)
            mix.check_format(full_check=True)
        priors = each(read_value, pick(term, "given", "scaled"))
        prior.outputs.append(Coefficients(mix=mix, **priors, **pick(term, *_COEFFICIENTS)))
    elif kind == "group":
        place = (groupings[term["grouping"]].name, term["grouping"], term["class"] or 0)
        sds = (read_value(term["given"]), list(map(_read_positive, term["scaled"])))
        cor = (term["blocks"], read_value(term["correlation"]))
        columns = (term["uncentre"], term["second_moments"])
        prior.groups.append(GroupPrior(*place, len(term["effects"]), names, *sds, *cor, *columns))
        draws.factors.append(term["root"])
        draws.effects.append(term["effects"])
        names = prior.groups[-1].sd_names
    elif kind == "horseshoe":
        scales = (_read_positive(term[key]) for key in ("global", "local", "slab"))
        prior.shrinkage = Shrinkage(term["positions"], term["units"], *scales)
        draws.shrinkage = term["draws"]
    elif name == "sigma":
        prior.sigma, prior.sigma_given = _read_positive(term["scaled"]), read_value(term["given"])
        draws.sigma = term["draws"]
    else:
        prior.aux, draws.aux = _read_positive(term["scaled"]), term["draws"]
    prior.widenings |= {n: times for n, times in zip(names, term.get("widened", ())) if times}


def _write_positive(positive: PositivePrior) -> Content:
    return {"prior": write_value(positive.prior), **pick(positive, "power", "shift")}


def _read_positive(record: Content) -> PositivePrior:
    return PositivePrior(read_value(record["prior"]), record["power"], record["shift"])
