"""Zeros, ranks, shares and censored times at default priors, against maximum likelihood in R.

`benchmarks.against_r` has the models, and `benchmarks.r_fits.fit_in_r` gives these numbers, with
glmmTMB 1.1.14, ordinal 2025.12.29, survival 3.8.12 and betareg 3.2.6.
"""

import numpy as np
import pandas as pd
import pytest

from benchmarks.against_r import MODELS
from benchmarks.r_fits import LIMIT, is_of_groups, our_draws
from tests.helpers import read

# Estimates and standard errors. Positive parameters are on the log scale, and zero_prob is a logit.
PUBLISHED = {
    "Salamanders, zero-inflated Poisson, zero formula": {
        "Intercept": (1.536, 0.122),
        "mined[T.yes]": (-1.271, 0.27),
        "spp[T.DF]": (-0.5103, 0.126),
        "spp[T.DM]": (-0.3564, 0.117),
        "spp[T.EC-A]": (-1.191, 0.193),
        "spp[T.EC-L]": (0.04035, 0.105),
        "spp[T.GP]": (-0.6254, 0.126),
        "spp[T.PR]": (-1.895, 0.23),
        "logit_zero(Intercept)": (-1.055, 0.165),
        "logit_zero(mined[T.yes])": (1.845, 0.314),
        "sd(Intercept|site)": (-1.098, 0.322),
    },
    "Salamanders, hurdle Poisson": {
        "Intercept": (1.553, 0.0998),
        "mined[T.yes]": (-1.014, 0.187),
        "spp[T.DF]": (-0.5591, 0.13),
        "spp[T.DM]": (-0.3806, 0.12),
        "spp[T.EC-A]": (-0.8006, 0.185),
        "spp[T.EC-L]": (0.04158, 0.105),
        "spp[T.GP]": (-0.6051, 0.13),
        "spp[T.PR]": (-1.126, 0.266),
        "zero_prob": (0.4093, 0.0805),
        "sd(Intercept|site)": (-1.467, 0.271),
    },
    "cbpp, beta-binomial": {
        "Intercept": (-1.319, 0.233),
        "period[T.p2]": (-0.9689, 0.406),
        "period[T.p3]": (-1.251, 0.457),
        "period[T.p4]": (-1.473, 0.511),
        "precision": (2.383, 0.406),
    },
    "wine, ordinal, judges": {
        "temp[T.warm]": (3.063, 0.595),
        "contact[T.yes]": (1.835, 0.513),
        "threshold[1|2]": (-1.624, 0.682),
        "threshold[2|3]": (1.513, 0.604),
        "threshold[3|4]": (4.229, 0.809),
        "threshold[4|5]": (6.089, 0.972),
        "sd(Intercept|judge)": (0.1232, 0.353),
    },
    "veteran, Weibull": {
        "Intercept": (2.353, 0.689),
        "trt": (-0.2362, 0.185),
        "celltype[T.large]": (0.7227, 0.27),
        "celltype[T.smallcell]": (0.2966, 0.246),
        "celltype[T.squamous]": (1.12, 0.252),
        "karno": (0.03001, 0.00473),
        "age": (0.006301, 0.00848),
        "shape": (0.07452, 0.0663),
    },
    "Affairs, tobit": {
        "Intercept": (8.174, 2.74),
        "age": (-0.1793, 0.0791),
        "yearsmarried": (0.5541, 0.135),
        "religiousness": (-1.686, 0.404),
        "occupation": (0.3261, 0.254),
        "rating": (-2.285, 0.408),
        "sigma": (2.11, 0.0671),
    },
    "GasolineYield, beta": {
        "Intercept": (-2.695, 0.763),
        "gravity": (0.004541, 0.00714),
        "pressure": (0.03041, 0.0281),
        "temp10": (-0.01104, 0.00226),
        "temp": (0.01057, 0.000515),
        "precision": (5.514, 0.25),
    },
}
# A standard error takes the sites' sd as known, which this intercept's is too sensitive to. This is
# its sd over glmmTMB's fits with the sites' sd held at 0.025, 0.075, ..., 1.175, each weighted by
# its Laplace approximation to the marginal likelihood.
INTEGRATED = {"Salamanders, zero-inflated Poisson, zero formula": {"Intercept": 0.157}}


@pytest.mark.parametrize("name", PUBLISHED)
def test_medians_and_sds_are_near_maximum_likelihood(name):
    job, source = next(job for job in MODELS if job.name == name), name.split(",")[0]
    if source in ("Salamanders", "cbpp"):
        read(source)  # Skips if the tables are missing.
    draws = our_draws(job.estimator().set_params(random_state=0).fit(job.data()))
    theirs = pd.DataFrame(PUBLISHED[name], index=["estimate", "se"]).T
    assert list(draws) == list(theirs.index)
    np.testing.assert_array_less(abs(draws.median() - theirs["estimate"]) / theirs["se"], LIMIT)
    # The log of a group's sd is too skewed for a standard error to describe its posterior. The
    # others' standard errors are asymptotic, and these tables have as few as 32 rows or 9 groups.
    coefficients = [column for column in draws if not is_of_groups(column)]
    sds = pd.Series(dict(theirs["se"]) | INTEGRATED.get(name, {}))
    np.testing.assert_allclose(draws[coefficients].std(), sds[coefficients], rtol=0.2)
