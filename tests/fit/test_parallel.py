"""Workers and threads change the time of a fit, and nothing else."""

import os
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from oracles import noisy_problem
from threadpoolctl import threadpool_info

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper

NEW = noisy_problem(50, seed=1)[0]


@pytest.mark.parametrize("backend", ["loky", "threading"])
@pytest.mark.parametrize(
    ("kernel", "classes", "m"),
    [("linear", 2, 500), ("linear", 3, 500), ("rbf", 3, 200), ("rbf", 3, 2300)],
)
def test_n_jobs_does_not_change_the_model(kernel, classes, m, backend):
    X, y = noisy_problem(m, classes=classes)
    expected = Proper(kernel=kernel, gamma=0.3).fit(X, y).decision_function(NEW)
    with joblib.parallel_config(backend=backend):
        model = Proper(kernel=kernel, gamma=0.3, n_jobs=2).fit(X, y)
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-7)


def test_workers_do_not_oversubscribe_blas(tmp_path, monkeypatch):
    for name in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    parent = os.getpid()

    def kernel(A, B):
        note = tmp_path / str(os.getpid())
        if os.getpid() != parent and not note.exists():
            note.write_text(str(max(pool["num_threads"] for pool in threadpool_info())))
        return A @ B.T

    Proper(1, kernel=kernel, n_jobs=2, cache_size=0.01).fit(
        *noisy_problem(60, classes=3)
    )
    threads = [int(note.read_text()) for note in tmp_path.iterdir()]
    assert threads
    assert max(threads) <= max(joblib.cpu_count() // 2, 1)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_predict_from_many_threads(kernel):
    X, y = noisy_problem(200, classes=3)
    model = Proper(kernel=kernel).fit(X, y)
    batches = [X[start:] * 1.1 for start in range(32)]
    for method in model.predict, model.decision_function:
        with ThreadPoolExecutor(8) as pool:
            for got, batch in zip(pool.map(method, batches), batches, strict=True):
                np.testing.assert_allclose(got, method(batch), atol=1e-12)
