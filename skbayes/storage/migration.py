"""Rewrite older content as the current version has it, with its behaviours as explicit options.

Format 1 wrapped every record in an object whose one key was the name of a class.
"""

import re
from typing import Any

import numpy as np

from skbayes.design.expression import Expression, parse_tree
from skbayes.storage.schema import Content, pick, require

# Each family's link, and the name of the parameter that format 1 called aux.
_FAMILIES = {
    "gaussian": ("identity", None),
    "student_t": ("identity", "nu"),
    "poisson": ("log", None),
    "negative_binomial": ("log", "dispersion"),
    "gamma": ("log", "shape"),
    "binomial": ("logit", None),
    "softmax": ("logit", None),
}
_RECORDS = {"Posterior", "Draws", "Moments", "Design", "Layout", "Block", "Factor", "Expression"}
_RECORDS |= {"Grouping", "ModelPrior", "Coefficients", "GroupPrior", "Shrinkage", "PositivePrior"}
_CONTAINERS = {"tuple": "tuple", "dict": "dict", "labels": "objects"}


def from_format_1(content: Content) -> Content:
    """Return the content of format 2 that gives the same answers."""
    old = _unwrap(content["posterior"])
    prior, draws, moments = old["prior"], old["draws"], old["moments"]
    named = {k: dict(_unwrap(content[k], True)["items"]) for k in ("arguments", "diagnostics")}
    named["arguments"]["weight_kind"] = "frequency"
    unrecorded = {"weight_norm": None, "whole_weights": True, "whole_outcomes": False, "ties": None}
    return {
        "version": 2,
        "estimator": {"name": content["estimator"], **named}
        | pick(content, "sampler", "has_feature_names"),
        "design": _design(old["design"]),
        "model": {"family": prior["family_name"], "link": _FAMILIES[prior["family_name"]][0]}
        | {"parameters": [{"name": n, "terms": t} for n, t in _terms(prior, draws).items()]}
        | {"classes": old["classes"], "anchor": None, "rare_means": "all_draws"},
        "sampling": {"n_chains": draws["n_chains"], "n_draws": draws["coefficients"].shape[1]}
        | {"statistics": dict(draws["stats"]), **pick(old, "seed", "prior_only")},
        "training": pick(old, "y_mean", "y_sd", "fingerprint")
        | {"weight_kind": "frequency", "whole_outcomes": False}
        | dict.fromkeys(("class_weights", "design_arguments", "prior_arguments"))
        | {"moments": moments and moments | unrecorded},
    }


def _unwrap(value: Any, keep_containers: bool = False) -> Any:
    """Drop the names of classes. Tuples become lists, and dicts lists of pairs, unless kept."""
    if not isinstance(value, dict):
        return [_unwrap(v, keep_containers) for v in value] if isinstance(value, list) else value
    ((tag, body),) = value.items()
    if tag == "square_csr":
        return dict(zip(("data", "indices", "indptr"), body))
    if tag in _CONTAINERS:
        items = _unwrap(body, keep_containers)
        return {"kind": _CONTAINERS[tag], "items": items} if keep_containers else items
    prior = {} if tag in _RECORDS else {"kind": re.sub("(?<=[a-z])(?=[A-Z])", "_", tag).lower()}
    return prior | {key: _unwrap(part) for key, part in body.items()}


def _terms(prior: Content, draws: Content) -> dict[str, list[Content]]:
    is_softmax, start = prior["family_name"] == "softmax", 0
    terms: dict[str, list[Content]] = {"mu": []}
    for k, old in enumerate(prior["outputs"]):
        size = len(old["names"])
        terms.setdefault("sigma" if k and not is_softmax else "mu", []).append(
            {"kind": "coefficients", "class": k if is_softmax else None}
            | pick(old, "names", "given", "scaled", "intercept", "centre", "mix")
            | {
                "widened": [None] * size,
                "named": [],
                "pools": None,
                "multiplier": 1.0,
                "hidden": [],
            }
            | {"draws": draws["coefficients"][start : (start := start + size)]}
        )
    require(start == len(draws["coefficients"]), "the draws")
    for old, root, effects in zip(prior["groups"], draws["factors"], draws["effects"], strict=True):
        terms["mu"].append(
            {"kind": "group", "class": old["output"] if is_softmax else None}
            | pick(old, "grouping", "blocks", "second_moments")
            | {"names": old["effects"], "given": old["sd_given"], "scaled": old["sd"]}
            | {"widened": [None] * len(old["sd"]), "correlation": old["cor"]}
            | {"uncentre": old["to_user"], "root": root, "effects": effects}
        )
    if old := prior["shrinkage"]:
        kept = pick(old, "positions", "units", "local", "slab") | {"global": old["tau"]}
        terms["mu"].append(
            {"kind": "horseshoe", "noise_unit": None, **kept, "draws": draws["shrinkage"]}
        )
    aux = str(_FAMILIES[prior["family_name"]][1])
    for name, key, given in (("sigma", "sigma", prior["sigma_given"]), (aux, "aux", None)):
        if prior[key] is not None:
            term = {"kind": "constant", "given": given, "scaled": prior[key], "draws": draws[key]}
            terms.setdefault(name, []).append(term)
    return terms


def _design(old: Content) -> Content:
    options = {"handle_unknown": "error", "empty_levels": "own_prior", "dates": "as_written"}
    return pick(old, "named", "response") | {
        **options,
        "cells": [],
        "zones": [],
        "columns": old["names"],
        "roles": [] if old["trials"] is None else [{"role": "trials", "column": old["trials"]}],
        "formulas": [{"role": r, "layout": _layout(old[r])} for r in ("mean", "sigma") if old[r]],
        "groupings": [
            {"role": "mean", "keys": list(map(_variable, grouping["keys"]))}
            | {"layouts": list(map(_layout, grouping["layouts"]))}
            | pick(grouping, "levels", "correlated")
            for grouping in old["groups"]
        ],
    }


def _layout(old: Content) -> Content:
    return pick(old, "intercept", "spare_level") | {
        "shrunk": False,
        "variables": list(map(_variable, old["factors"])),
        "offsets": list(map(_variable, old["offsets"])),
        "blocks": [pick(b, "term", "reduced") | {"variables": b["factors"]} for b in old["blocks"]],
    }


def _variable(old: Content) -> Content:
    text, is_column = old["source"]["text"], old["source"]["is_column"]
    return (
        pick(old, "name", "levels", "width")
        | {"source": text if is_column else _bracketed(text).text, "is_column": is_column}
        | {"holds": old["kind"], "constants": []}
        | {"transforms": [_transform(_bracketed(c), dict(state)) for c, state in old["state"]]}
    )


def _bracketed(text: str) -> Expression:
    """In format 1, ``&``, ``|`` and ``~`` bound tighter than comparisons."""
    return Expression.of(parse_tree(text, tight_logic=True))


def _transform(call: Expression, old: Content) -> Content:
    """Turn the state that formulaic kept for one call into our own numbers."""
    name = call.text.partition("(")[0]
    options = (call.unwrap(name) or (call, {}))[1]
    if name in ("center", "scale"):
        mean, sd = (np.asarray(old[key]).item() for key in ("center", "scale"))
        new = {"kind": "scale", "mean": mean or 0.0, "sd": 1.0 if sd is None else sd}
    elif name == "poly":
        degree = options.get("degree", 1)
        alpha, beta, squares = np.zeros(degree), np.zeros(degree), np.ones(degree + 1)
        if not options.get("raw"):
            alpha, squares = (np.array(sorted(old[key]))[:, 1] for key in ("alpha", "norms2"))
            beta[1:] = squares[1:-1] / squares[:-2]
        new = {"kind": "polynomials", "alpha": alpha, "beta": beta, "norms": np.sqrt(squares[1:])}
    elif name == "bs":
        new = {"kind": "b_splines", "knots": old["knots"], "degree": int(options.get("degree", 3))}
        new |= {"intercept": bool(options.get("include_intercept")), "range": None}
    else:
        values, rows = np.eye(len(old["knots"])), old["constraints"]
        if rows is not None:
            values = np.linalg.qr(rows.T, mode="complete")[0][:, len(rows) :]
        new = {"kind": "natural_splines", "knots": old["knots"], "values": values, "range": None}
    return {"call": call.text} | {key: np.asarray(value).tolist() for key, value in new.items()}
