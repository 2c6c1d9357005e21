"""The text of each estimator argument, written once and given to the classes that take it."""

import inspect
import re
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_ARGUMENTS = """
formula : str, optional
    The predictors, in Wilkinson and lme4 notation, such as ``"x + s(z) + city"``. An array's
    columns are ``x0, x1, ...``. By default, every column of X that has no other role, under a ridge.
family : {families}, default={family}
    The distribution of the outcome.
link : str, optional
    For a probability, "logit" (the default), "probit" or "cloglog". For "gaussian", "identity"
    (the default) or "log". "student_t" has the identity, and the other families the log.
order : list, optional
    All the classes, from lowest to highest. By default, that of an ordered categorical y, or of
    numbers. Any other y needs it.
classes : list, optional
    All the classes, where the training rows may lack some. By default, those in y.
group_by : str, int or list of them, optional
    The grouping column(s), by name or position. Each adds a term ``(1 + varying | column)``.
varying : str, int or list of them, optional
    The columns whose slopes vary by group too.
trials : str or int, optional
    For the binomial and beta-binomial families, the column of X that holds the number of trials; y
    is the number of successes. By default each row is one trial.
censored : str or int, optional
    For a continuous family, the column of X that marks outcomes known only to lie beyond y: True
    or "right" for above, "left" for below, and False or "none" for y itself. It is never a predictor,
    and only `fit` and the scores read it.
sigma_formula : str, optional
    A formula for log sigma, with any terms that `formula` may have. Known standard errors are
    ``"0 + offset(log(se))"``.
aux_formula : str, optional
    The same for the log of `dispersion`, `shape` or `precision`.
zero_formula : str, optional
    The same for the logit of `zero_prob`, in a zero-inflated or hurdle family.
fit_intercept : bool, default=True
    False is the same as ``0 +`` in the formula.
center_predictors : bool, default=True
    Whether `prior_intercept` is for the intercept at the predictors' means, or at zero. Reported
    values are always at zero.
prior_intercept : prior, optional
    By default ``Normal(m, 2.5, autoscale=True)``, where m is the mean of y, or the link of the
    pooled rate. In an ordinal model it is the prior of minus the mean of the thresholds.
prior_coef : prior or dict, optional
    One prior for all coefficients, or a dict by coefficient or term. By default ``Ridge()`` with
    no formula or with ``s(.)``, and otherwise a weak normal. Both make predictions independent of the
    predictors' units, origins and reference levels. A weak default is widened where it would overrule
    the data: see `prior_summary`.
prior_sigma : prior or dict, optional
    By default ``Exponential(1, autoscale=True)``. With `sigma_formula`, the prior of that model's
    coefficients.
prior_aux : prior, optional
    For `nu`, `dispersion`, `shape` or `precision`, or for each gap between thresholds. By default
    ``nu - 2`` is ``Gamma(2, 0.1)``, a gap has a weak gamma prior, and ``Exponential(1)`` is the
    prior of one over the Weibull's shape, and of one over the square root of the others. With
    `aux_formula`, the prior of that formula's coefficients.
prior_zero : prior or dict, optional
    For `zero_prob`, by default ``Beta(1, 1)``. With `zero_formula`, the prior of that formula's
    coefficients.
prior_group_sd : prior or dict, optional
    One prior for the group sds of all formulas, or a dict with keys such as ``"sd(x|g)"``, ``"x"``
    or ``"g"``. By default ``Exponential(1, autoscale=True)``.
prior_group_cor : LKJ, optional
    By default ``LKJ(2)``. A correlated term with only default priors has them with its slopes
    centred.
prior_scale : float, default=1.0
    Multiplies the scale of every coefficient prior: the one number to tune in a grid.
handle_unknown : {{"warn", "prior", "error"}}, default="warn"
    A predictor level with no training rows is predicted as one of the fitted levels, not knowing
    which. "warn" names it, "prior" is silent, and "error" refuses it.
weight_kind : {{"auto", "frequency", "relative"}}, default="auto"
    What `sample_weight` means, in `fit` and in this model's scores. A frequency of 3 is three
    copies of the row. Relative weights, such as survey or recency weights, are scaled to sum to
    Kish's effective size, ``sum(w)**2 / sum(w**2)``. "auto" takes whole numbers for frequencies,
    and so the exposures of Poisson rates (w times y is whole); any others are relative.
class_weight : dict or "balanced", optional
    A positive relative weight for each label, 1 by default; "balanced" gives every class the same
    total. It multiplies `sample_weight` in `fit`, and does not weight the scores.
prior_only : bool, default=False
    Ignore the likelihood, so that every method and plot shows the prior.
draws : int, default=1000
    Kept draws in each chain.
chains : int, default=4
    The number of chains.
tune : int, optional
    Warm-up transitions in each chain, for the samplers that need any.
target_accept : float, optional
    The acceptance rate that a Hamiltonian sampler aims for. Higher means smaller steps.
engine : {{"auto", "pymc"}}, default="auto"
    The fastest sampler that is right for the model, or PyMC's NUTS on the same model.
n_jobs : int, optional
    Threads. By default, the CPUs that this process may use. Results do not depend on it.
random_state : int, RandomState or Generator, optional
    Pass an integer for the same draws every time.
verbose : "auto" or bool, default="auto"
    "auto" shows a progress bar once a fit has run for 2 s, on a terminal or in a notebook.
"""

_INTERCEPT = "intercept_ : {}\n    The posterior mean of the intercept at zero."
_CLASSES = "classes_ : ndarray of shape (n_classes,)\n    The sorted labels."
_ATTRIBUTES = """
coef_ : ndarray of shape {coef_shape}
    Posterior means. With no formula and numeric X, one for each column of X, and 0 for a column
    of groups or trials. If there are as many as X has columns, entry j belongs to column j; where
    the counts agree only by accident, reading this raises AttributeError. `summary` has them all.
{level}
coef_names_ : ndarray of shape (n_coefficients,)
    The name of each entry of `coef_`.
{own}
n_features_in_ : int
    The number of columns of X in `fit`.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if they were all strings.
sampler_ : str
    Which sampler ran.
diagnostics_ : dict
    `converged`, `max_r_hat`, `min_ess_bulk`, `min_ess_tail`, `n_divergences`, `n_repairs`, and
    the names that were `poorly_sampled`.
"""


def documented(cls: Class) -> Class:
    """Put the Parameters and Attributes sections in front of the class's Examples."""
    arguments = inspect.signature(cls).parameters
    families: list[str] = getattr(cls, "_families", list)()
    default = f'"{arguments["family"].default}"' if families else ""
    quoted = ", ".join(f'"{name}"' for name in families)
    text = _ARGUMENTS.format(families="{" + quoted + "}", family=default)
    entries = {entry.split()[0]: entry for entry in re.split(r"\n(?=\S)", text.strip())}
    parameters = "\n".join(entries[name] for name in arguments)
    if families:
        own = "sigma_ : float\n    The posterior mean of sigma, if the model has a constant one."
        shapes = {"coef_shape": "(n_coefficients,)", "level": _INTERCEPT.format("float")}
    elif "order" in arguments:
        own = (
            _CLASSES
            + "\norder_ : ndarray of shape (n_classes,)\n    The labels from lowest to highest."
        )
        level = "thresholds_ : ndarray of shape (n_classes - 1,)\n    Their posterior means."
        shapes = {"coef_shape": "(1, n_coefficients)", "level": level}
    else:
        own = _CLASSES
        shapes = {
            "coef_shape": "(1, n_coefficients) or (n_classes, n_coefficients)",
            "level": _INTERCEPT.format("ndarray of shape (1,) or (n_classes,)"),
        }
    attributes = _ATTRIBUTES.format(own=own, **shapes)
    sections = f"Parameters\n----------\n{parameters}\n\nAttributes\n----------{attributes}\n"
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "").replace("Examples\n", sections + "Examples\n")
    return cls
