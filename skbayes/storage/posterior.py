"""Between the content and the classes of `skbayes.model` and `skbayes.posterior`.

No other module of this package knows those classes.
"""

import numpy as np
from scipy import sparse

from skbayes.design.design import Design
from skbayes.model.densities import PositivePrior
from skbayes.model.draws import Draws
from skbayes.model.families import FAMILIES, get_family
from skbayes.model.moments import Moments
from skbayes.model.specification import Specification
from skbayes.model.terms import Coefficients, Constant, GroupEffects, LearntScale, Shrinkage, Term
from skbayes.model.ties import Ties
from skbayes.posterior.posterior import Posterior
from skbayes.storage.consistency import check_terms
from skbayes.storage.design import read_design, sizes, write_design
from skbayes.storage.schema import Content, pick, require, require_known
from skbayes.storage.values import each, read_value, write_value
from skbayes.support.types import Array

_TRAINING = ("y_mean", "y_sd", "whole_outcomes", "fingerprint", "weight_kind", "class_weights")
_MOMENTS = ("total", "mean", "weight_norm", "whole_weights", "whole_outcomes")
_COEFFICIENTS = ("names", "intercept", "centre", "named", "pools", "multiplier", "hidden")


def write_posterior(posterior: Posterior) -> Content:
    """Return the content's ``design``, ``model``, ``sampling`` and ``training``."""
    spec, draws, classes = posterior.spec, posterior.draws, posterior.classes
    parameters = [
        {
            "name": name,
            "terms": [_write_term(t, spec, draws, spec.family.takes_labels) for t in own],
        }
        for name, own in spec.terms.items()
    ]
    return {
        "design": write_design(posterior.design),
        "model": {
            "family": spec.family.name,
            "link": spec.family.link.name,
            "parameters": parameters,
            "classes": classes if classes is None or classes.dtype != object else classes.tolist(),
            "anchor": spec.family.anchor,
            "rare_means": "median_variance" if posterior.steady_rare_means else "all_draws",
        },
        "sampling": pick(posterior, "seed", "prior_only")
        | {"n_chains": draws.n_chains, "n_draws": len(draws), "statistics": draws.stats},
        "training": pick(posterior, *_TRAINING)
        | {
            "moments": posterior.moments and _write_moments(posterior.moments),
            "design_arguments": each(write_value, posterior.design_arguments),
            "prior_arguments": each(write_value, spec.arguments),
        },
    }


def _write_term(term: Term, spec: Specification, draws: Draws, is_by_class: bool) -> Content:
    match term:
        case Constant():
            record = {"kind": "constant", "draws": draws[term.name]}
            if isinstance(term, LearntScale):
                record |= {"kind": "learnt_scale", **pick(term, "name", "positions", "units")}
            return record | {
                "given": write_value(term.given),
                "scaled": _write_positive(term.prior),
            }
        case Coefficients():
            mix = None if term.mix is None else pick(term.mix, "data", "indices", "indptr")
            position = [own.key for own in spec.predictors].index(term.key)
            return (
                {"kind": "coefficients", "class": position if is_by_class else None}
                | pick(term, *_COEFFICIENTS)
                | each(write_value, pick(term, "given", "scaled"))
                | {"widened": list(map(spec.widenings.get, term.names))}
                | {"mix": mix, "draws": draws[term.key]}
            )
        case GroupEffects():
            return (
                {"kind": "group", "class": term.predictor if is_by_class else None}
                | pick(term, "grouping", "blocks", "second_moments")
                | {
                    "given": write_value(term.sd_given),
                    "scaled": list(map(_write_positive, term.sd)),
                }
                | {"widened": list(map(spec.widenings.get, term.sd_names))}
                | {"names": term.effects, "correlation": write_value(term.cor)}
                | {
                    "uncentre": term.to_user,
                    "root": draws[term.root_key],
                    "effects": draws[term.key],
                }
            )
        case Shrinkage():
            scales = np.array([draws[name] for name in term.positives()])
            return {
                "kind": "horseshoe",
                "draws": scales,
                **pick(term, "positions", "units", "noise_unit"),
            } | each(_write_positive, {"global": term.tau, "local": term.local, "slab": term.slab})
    raise NotImplementedError(f"The model file has no form for a {type(term).__name__} term.")


def read_posterior(content: Content) -> Posterior:
    """Invert `write_posterior`, for content that follows the schema."""
    model, sampling, training = content["model"], content["sampling"], content["training"]
    require_known(model["family"], FAMILIES, "family")
    links = [link.name for link in FAMILIES[model["family"]].links]
    require_known(model["link"], links, f"{model['family']} link")
    classes = model["classes"]
    classes = np.array(classes, dtype=object) if isinstance(classes, list) else classes
    ranks = [] if classes is None else classes.tolist()
    family = get_family(model["family"], model["link"], ranks, model["anchor"])
    design = read_design(content["design"])
    roles = {"mu": "mean"} | {parameter.name: parameter.role for parameter in family.others}
    require([parameter["name"] for parameter in model["parameters"]] == list(roles), "the family")
    check_terms(content, list(roles.values()), family, sizes(design))

    spec = Specification(family, {}, arguments=each(read_value, training["prior_arguments"]))
    draws = Draws(sampling["n_chains"], {}, dict(sampling["statistics"]))
    labels = {"mu": "mu"} | {own.name: own.label for own in family.others if own.link}
    for parameter in model["parameters"]:
        name, n_earlier = parameter["name"], len(spec.of_kind(Coefficients))
        spec.terms[name] = []
        for record in parameter["terms"]:
            term, arrays = _read_term(record, name, labels, n_earlier, design)
            spec.terms[name].append(term)
            draws.arrays.update(zip(term.shapes(), arrays, strict=True))
            pairs = zip((entry.name for entry in term.prior_entries()), record.get("widened", ()))
            spec.widenings |= {owner: times for owner, times in pairs if times}
    return Posterior(
        design,
        spec,
        draws,
        classes,
        moments=training["moments"] and _read_moments(training["moments"]),
        design_arguments=each(read_value, training["design_arguments"]),
        steady_rare_means=model["rare_means"] == "median_variance",
        **pick(sampling, "seed", "prior_only") | pick(training, *_TRAINING),
    )


def _read_term(
    record: Content, name: str, labels: dict[str, str], n_earlier: int, design: Design
) -> tuple[Term, list[Array]]:
    """A term of the parameter `name`, after `n_earlier` linear predictors, and its arrays of draws."""
    kind, position = record["kind"], record.get("class")
    if kind in ("constant", "learnt_scale"):
        priors = read_value(record["given"]), _read_positive(record["scaled"])
        if kind == "constant":
            return Constant(name, *priors), [record["draws"]]
        return LearntScale(record["name"], *priors, record["positions"], record["units"]), [
            record["draws"]
        ]
    require_known(name, ["mu"] if kind == "horseshoe" else labels, f"{kind} term for")
    key = labels[name] + ("" if position is None else f"[{position}]")
    if kind == "coefficients":
        mix = None
        if record["mix"] is not None:
            parts = tuple(pick(record["mix"], "data", "indices", "indptr").values())
            mix = sparse.csr_array(parts, shape=record["centre"].shape * 2)
            mix.check_format(full_check=True)
        fields = each(read_value, pick(record, "given", "scaled")) | pick(record, *_COEFFICIENTS)
        return Coefficients(key, mix=mix, **fields), [record["draws"]]
    if kind == "group":
        grouping, arrays = record["grouping"], [record["effects"], record["root"]]
        predictor, n_levels = n_earlier + (position or 0), len(record["effects"])
        place = (design.groups[grouping].name, grouping, predictor, n_levels)
        scaled = list(map(_read_positive, record["scaled"]))
        sds = (record["names"], read_value(record["given"]), scaled)
        rest = (read_value(record["correlation"]), record["uncentre"], record["second_moments"])
        return GroupEffects(f"{key}|{grouping}", *place, *sds, record["blocks"], *rest), arrays
    tau, local, slab = (_read_positive(record[key]) for key in ("global", "local", "slab"))
    term = Shrinkage(record["positions"], record["units"], tau, local, slab, record["noise_unit"])
    return term, list(record["draws"])


def _write_moments(moments: Moments) -> Content:
    ties = moments.ties and pick(moments.ties, "values", "shares")
    return pick(moments, *_MOMENTS) | {"root": moments.dense_root, "ties": ties}


def _read_moments(record: Content) -> Moments:
    ties = record["ties"] and Ties(**record["ties"])
    return Moments(**pick(record, *_MOMENTS, "root"), ties=ties)


def _write_positive(positive: PositivePrior) -> Content:
    return {"prior": write_value(positive.prior), **pick(positive, "power", "shift")}


def _read_positive(record: Content) -> PositivePrior:
    return PositivePrior(read_value(record["prior"]), record["power"], record["shift"])
