"""Check that the terms of a model's content fit its design and one another."""

from typing import Any

from skbayes.storage.schema import Content, require


def check_terms(
    content: Content, roles: list[str], family: Any, sizes: dict[Any, tuple[int, int]]
) -> None:
    """Raise unless every list and array has the shape that the family and the design's `sizes` imply."""
    model, sampling = content["model"], content["sampling"]
    n_draws, n_chains = sampling["n_draws"], sampling["n_chains"]
    require(n_chains > 0 and n_draws > 0 and not n_draws % n_chains, "the chains")
    require(sampling["seed"] >= 0, "the seed")
    n_classes = 2 if model["classes"] is None else len(model["classes"])
    require(family.takes_ranks or (n_classes > 2) == family.takes_labels, "the classes")
    require(
        n_classes > 1 and (model["classes"] is not None or not family.takes_ranks), "the classes"
    )
    anchor = model["anchor"]
    require(
        anchor is None or (anchor.shape, anchor.dtype.kind) == ((n_classes - 1,), "f"), "the ranks"
    )
    require(all(f["role"] in roles for f in content["design"]["formulas"]), "the formulas")
    for role, parameter in zip(roles, model["parameters"]):
        terms = parameter["terms"]
        classes: list[Any] = list(range(n_classes)) if family.takes_labels else [None]
        if role in sizes:
            found = [term["class"] for term in terms if term["kind"] == "coefficients"]
            require(found == classes and all(t["kind"] != "constant" for t in terms), "the terms")
        else:
            require([term["kind"] for term in terms] == ["constant"], "the terms")
        for term in terms:
            own = content["design"]["groupings"][term["grouping"]] if "grouping" in term else {}
            require(own.get("role", role) == role, "the groups")
            require(term.get("class", classes[0]) in classes, "the classes")
            for key, shape in _shapes(term, role, sizes, len(classes), n_draws).items():
                require(term[key].shape == shape and term[key].dtype.kind == "f", f"the {key}")


def _shapes(term: Content, role: str, sizes: Any, n_classes: int, n_draws: int) -> Content:
    """Check a term's lists, and return the shapes of its arrays of floats."""
    if term["kind"] == "constant":
        return {"draws": (n_draws,)}
    if term["kind"] == "learnt_scale":
        width = n_classes * sum(sum(size) for key, size in sizes.items() if isinstance(key, str))
        require(set(term["positions"]) <= set(range(width)), "the priors")
        return {"draws": (n_draws,), "units": term["positions"].shape}
    if term["kind"] == "horseshoe":
        require(set(term["positions"]) <= set(range(n_classes * sum(sizes[role]))), "the priors")
        return {"draws": (2, n_draws), "units": term["positions"].shape}
    if term["kind"] == "group":
        (n_levels, size), positions = sizes[term["grouping"]], set().union(*term["blocks"])
        shapes: Content = {"effects": (n_levels, size, n_draws), "root": (size, size, n_draws)}
        shapes |= dict.fromkeys(("uncentre", "second_moments"), (size, size))
    else:
        (intercept, n_columns), size = sizes[role], sum(sizes[role])
        positions = {*term["named"], *term["hidden"]}
        require(term["intercept"] == intercept, "the intercept")
        require(term["pools"] is None or term["pools"].shape == (size,), "the priors")
        shapes = {"centre": (n_columns,), "draws": (size, n_draws)}
    lengths = {len(term[key]) for key in ("names", "given", "scaled", "widened")}
    require(lengths == {size} and positions <= set(range(size)), "the priors")
    return shapes
