"""Imports, threads, processes, interrupts, memory and progress."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_info

from benchmarks.common import ROOT
from skbayes import metrics, save
from skbayes.priors import Horseshoe
from skbayes.support import progress
from skbayes.support.parallel import count_threads
from tests.helpers import estimator, simulate

X, y = simulate("poisson")


def run_python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result


def test_import_and_the_common_fits_load_nothing_heavy_and_print_nothing():
    result = run_python("""
import sys, skbayes
penguins = skbayes.datasets.load_penguins(dropna=True)
skbayes.HierarchicalRegression("body_mass_g ~ sex + (1 | species)").fit(penguins).summary()
skbayes.BayesianLogisticRegression("sex ~ body_mass_g").fit(penguins)
heavy = ("numba", "pymc", "arviz", "arviz_stats", "matplotlib", "dask")
print([name for name in heavy if name in sys.modules])
""")
    assert (result.stdout, result.stderr) == ("[]\n", "")


CROSS_VALIDATE = """
from sklearn.model_selection import cross_val_score
from skbayes import BayesianLogisticRegression, datasets, metrics, priors
penguins = datasets.load_penguins(dropna=True)
model = BayesianLogisticRegression("body_mass_g", prior_coef=priors.Horseshoe(), random_state=0)
options = dict(cv=2, n_jobs=2, scoring=metrics.SCORERS["elpd"], error_score="raise")
print(cross_val_score(model, penguins, penguins["sex"], **options))
"""


def test_workers_share_an_empty_compile_cache_and_manage_with_none(tmp_path):
    first = run_python(CROSS_VALIDATE, NUMBA_CACHE_DIR=str(tmp_path))
    assert list(tmp_path.rglob("*.nbi"))
    # As on a read-only install with no home folder, the only place allowed cannot be written.
    nowhere = {
        "NUMBA_CACHE_DIR": os.devnull + "/cache",
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    assert run_python(CROSS_VALIDATE, **nowhere).stdout == first.stdout


def fit_coefficients(seed):
    return estimator("poisson", "x + (1 | g)", random_state=seed).fit(X, y).coef_


def test_fits_on_several_threads_and_in_a_daemonic_worker():
    before, expected = threadpool_info(), [fit_coefficients(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(fit_coefficients, range(4))), expected)
    assert threadpool_info()[: len(before)] == before
    with multiprocessing.get_context("spawn").Pool(1) as daemons:
        np.testing.assert_array_equal(daemons.apply(fit_coefficients, (0,)), expected[0])


def test_a_joblib_worker_uses_only_its_share_of_the_cpus(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert (
        Parallel(2)(delayed(count_threads)(None) for _ in range(2))
        == [max(1, cpu_count() // 2)] * 2
    )


@pytest.mark.parametrize(
    ("formula", "options"), [("x + (1 | g)", {}), ("x + z", {"prior_coef": Horseshoe()})]
)
def test_an_interrupt_stops_the_compiled_chains(formula, options):
    model = estimator("binary", formula, **options).fit(X, y > 1)
    coefficients, handler = model.coef_, signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(tune=10**8).fit(X, y > 1)  # Left alone, this would run for hours.
    signal.signal(signal.SIGALRM, handler)
    time.sleep(0.5)
    used = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - used < 0.1
    assert model.coef_ is coefficients


def test_memory_levels_off_over_many_fits():
    def fit_many(n):
        for seed in range(n):
            estimator("gaussian", f"x + I(z + {seed % 20})").fit(X, y).predict(X)
            if seed % 50 == 0:
                fit_coefficients(seed)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    fit_coefficients(0)
    tracemalloc.start()
    settled, later = fit_many(50), fit_many(450)
    tracemalloc.stop()
    assert later - settled < 3e5  # One model's draws take 1.3e5 bytes.


def test_progress_appears_only_for_someone_watching(capsys, monkeypatch):
    def work(verbose):
        model = estimator("poisson", "x + (1 | g)", verbose=verbose).fit(X, y)
        metrics.loo(model, X, y)
        metrics.prediction_summary_cv(model, X, y, cv=2)
        return capsys.readouterr().err

    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    assert work("auto") == ""
    assert "Sampling" in work(True)
    estimator("poisson", "x", verbose=True).fit(X, y)
    assert "100%" in capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = work("auto")
    assert all(
        text in shown for text in ("Compiling", "Sampling", "Leaving rows out", "Cross-validating")
    )
    assert work(False) == ""
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work, "auto").result() == ""
    monkeypatch.setattr(progress, "DELAY_SECONDS", 1000)
    assert work("auto").strip() == ""


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400], ids=oct)
def test_saving_keeps_permissions_and_never_shows_more(mode, tmp_path, monkeypatch):
    def spy(descriptor, new_mode, fchmod=os.fchmod):
        first_modes.append(os.fstat(descriptor).st_mode)
        fchmod(descriptor, new_mode)

    model, first_modes = estimator("gaussian", "x").fit(X, y), []
    path, ordinary = tmp_path / "model.skbayes", tmp_path / "ordinary"
    ordinary.touch()
    save(model, path)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(mode)
    monkeypatch.setattr(os, "fchmod", spy)
    save(model, path)
    assert path.stat().st_mode & 0o777 == mode
    assert [first & 0o077 for first in first_modes] == [0]
