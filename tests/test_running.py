"""Imports, threads, processes, interrupts, memory and progress."""

import gc
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed
from sklearn.preprocessing import FunctionTransformer, PowerTransformer
from threadpoolctl import ThreadpoolController, threadpool_info

from benchmarks.common import ROOT
from skbayes import metrics, save
from skbayes.posterior.target_transform import TargetTransform
from skbayes.priors import Horseshoe
from skbayes.support import progress
from skbayes.support.parallel import count_threads, serial_blas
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


def overlap(work):
    """Run `work(pause)` on two threads, so that the first to reach `pause` is the first to end."""
    arrived, released = ([threading.Event() for _ in range(2)] for _ in range(2))

    def start(k):
        future = pool.submit(work, lambda: (arrived[k].set(), released[k].wait(30)))
        assert arrived[k].wait(30)
        return future

    with ThreadPoolExecutor(2) as pool:
        futures = [start(0), start(1)]
        return [(release.set(), future.result())[1] for release, future in zip(released, futures)]


def test_blas_is_serial_until_the_last_thread_is_done_and_then_free():
    result = run_python(
        "from tests.test_running import check_blas_limits; check_blas_limits()",
        OPENBLAS_NUM_THREADS="2",
    )
    if result.stdout:
        pytest.skip(result.stdout)


def check_blas_limits():
    blas = ThreadpoolController().select(user_api="blas")

    def limits():
        return {library["num_threads"] for library in blas.info()}

    def work(pause):
        with serial_blas():
            pause()
            return limits()

    def limited_by_the_user():
        with blas.limit(limits=1):
            return limits()

    if (before := limits()) <= {1}:
        return print("BLAS has only one thread here")
    work(int)  # The main thread must keep no claim on the limit.
    assert overlap(work) == [{1}, {1}]
    assert limits() == before
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited_by_the_user).result() == {1}


def test_transforms_that_catch_warnings_on_two_threads_leave_the_filters():
    def work(pause):
        def quiet(values):
            with warnings.catch_warnings(action="ignore"):
                pause()
                return values

        TargetTransform([FunctionTransformer(quiet)]).forward(np.ones(3))

    before = list(warnings.filters)
    overlap(work)
    assert warnings.filters == before


def test_a_transforms_own_warning_is_shown():
    def noisy(values):
        warnings.warn("mind the units", stacklevel=1)
        return values

    with pytest.warns(UserWarning, match="mind the units"):
        TargetTransform([FunctionTransformer(noisy)]).forward(np.ones(3))


def test_values_outside_a_power_transforms_range_are_nan_with_no_warning(recwarn):
    power = PowerTransformer().fit(1 / np.linspace(0.01, 1, 50)[:, None])
    assert np.isnan(TargetTransform([power]).inverse(np.array([0, 50.0]))).tolist() == [False, True]
    assert not recwarn


def test_pymc_on_two_threads_uses_nothing_deprecated_and_leaves_the_process(recwarn):
    import pymc  # noqa: F401  Importing it adds filters of its own.

    recwarn.clear()

    def state():
        loggers = map(logging.getLogger, ("pymc", "pymc.sampling.mcmc", "pytensor"))
        return list(warnings.filters), [logger.level for logger in loggers], np.geterr()

    def fit(_):
        return estimator("poisson", "x", engine="pymc", tune=200).fit(X, y).coef_

    before = state()
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(*pool.map(fit, range(2)))
    assert state() == before
    assert not [w.message for w in recwarn if w.category in (FutureWarning, DeprecationWarning)]


@pytest.mark.parametrize(("chains", "at"), [(4, 5), (4, 25), (2, 55), (1, 5)])
def test_an_interrupt_stops_all_of_pymcs_chains(chains, at, monkeypatch):
    def update(bar):
        steps.append(bar)
        if len(steps) == at:
            raise KeyboardInterrupt

    steps = []
    monkeypatch.setattr(progress._NoBar, "update", update)
    with pytest.raises(KeyboardInterrupt):
        estimator("poisson", "x", engine="pymc", chains=chains, tune=20, draws=10).fit(X, y)
    assert len(steps) == at


INTERRUPT_COMPILING = """
import os, signal, time
from numba.core import event
from tests.helpers import estimator, simulate

class Interrupt(event.Listener):
    passes = 0
    def on_start(self, event):
        self.passes += 1
        if self.passes == 100:
            print(time.time(), flush=True)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep({stall})
    def on_end(self, event):
        pass

signal.signal(signal.SIGINT, signal.default_int_handler)
event.register("numba:run_pass", listener := Interrupt())
try:
    estimator("poisson", "x + (1 | g)").fit(*simulate("poisson"))
except KeyboardInterrupt:
    time.sleep({linger})
    print(listener.passes)
"""


def test_an_interrupt_ends_the_process_in_the_middle_of_compiling(tmp_path):
    code = INTERRUPT_COMPILING.format(stall=60, linger=0)  # As in a long call to LLVM.
    interrupted, _ = run_python(code, NUMBA_CACHE_DIR=str(tmp_path)).stdout.split()
    assert time.time() - float(interrupted) < 15


def test_an_interrupt_stops_the_compiler_in_a_process_that_goes_on(tmp_path):
    code = INTERRUPT_COMPILING.format(stall=1, linger=3)
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)).stdout.split()[1] == "100"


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
