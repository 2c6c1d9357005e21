"""Default priors against the estimates and standard errors of glmmTMB 1.1.14 on R 4.5.3.

`benchmarks.against_glmmtmb` has the models, and `benchmarks.r_fits.fit_in_r` gives these numbers.
"""

import numpy as np
import pandas as pd
import pytest

from benchmarks.against_glmmtmb import MODELS
from benchmarks.r_fits import LIMIT, our_draws
from tests.helpers import read

# The groups' sds are on the log scale.
PUBLISHED = {
    "cbpp, cloglog, groups": {
        "Intercept": (-1.532, 0.211),
        "period[T.p2]": (-0.913, 0.284),
        "period[T.p3]": (-1.031, 0.306),
        "period[T.p4]": (-1.479, 0.408),
        "sd(Intercept|herd)": (-0.5346, 0.275),
    },
    "roaches, dispersion": {
        "Intercept": (2.818, 0.215),
        "hundreds": (1.244, 0.233),
        "treatment": (-0.7095, 0.239),
        "senior": (-0.3435, 0.307),
        "log_dispersion(Intercept)": (-1.067, 0.149),
        "log_dispersion(treatment)": (-0.06551, 0.193),
        "log_dispersion(senior)": (-0.6707, 0.223),
    },
    "Owls, groups in dispersion": {
        "Intercept": (0.6842, 0.0644),
        "FoodTreatment[T.Satiated]": (-0.4281, 0.115),
        "log_dispersion(Intercept)": (0.5019, 0.202),
        "log_dispersion(FoodTreatment[T.Satiated])": (-1.605, 0.176),
        "sd(Intercept|Nest)": (-1.656, 0.365),
        "sd(log_dispersion(Intercept)|Nest)": (-0.187, 0.194),
    },
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_medians_and_sds_are_near_maximum_likelihood(name):
    job = next(job for job in MODELS if job.name == name)
    read(name.split(",")[0])  # Skips if the tables are missing.
    draws = our_draws(job.estimator().set_params(random_state=0).fit(job.data()))
    theirs = pd.DataFrame(PUBLISHED[name], index=["estimate", "se"]).T
    assert list(draws) == list(theirs.index)
    np.testing.assert_array_less(abs(draws.median() - theirs["estimate"]) / theirs["se"], LIMIT)
    # The log of a group's sd is too skewed for a standard error to describe its posterior.
    coefficients = [column for column in draws if "|" not in column]
    np.testing.assert_allclose(draws[coefficients].std(), theirs["se"][coefficients], rtol=0.15)
