import os

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from skbayes.datasets import load_penguins

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For pytest's workers, which already fill the CPUs.
matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=8,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def penguins():
    return load_penguins(dropna=True)
