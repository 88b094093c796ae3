"""Workers and threads change the time of a fit, and nothing else."""

import os
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from oracles import noisy_problem
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn._core.search.sample import Sample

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


def tasks_run(client):
    return sum(
        client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    )


# Dask's own start-up and shut-down leave warnings behind.
@pytest.mark.filterwarnings("ignore")
def test_dask_workers_fit_the_same_model_from_data_sent_once(monkeypatch):
    sent = []
    monkeypatch.setattr(
        Sample,
        "__getstate__",
        lambda it: (it.problem.labels.max() == 7 and sent.append(1)) or vars(it),
        raising=False,
    )
    cases = [
        (Proper(2), *noisy_problem(400, classes=8)),
        (Proper(), *noisy_problem(400)),
        (GridSearchCV(Proper(), {"t": [1, 3]}, cv=2), *noisy_problem(200)),
    ]
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        LocalCluster(n_workers=1, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        for model, X, y in cases:
            expected, before = model.fit(X, y).decision_function(NEW), tasks_run(client)
            with joblib.parallel_config(backend="dask"):
                model.fit(X, y)
            np.testing.assert_allclose(
                model.decision_function(NEW), expected, atol=1e-9
            )
            assert tasks_run(client) >= before + 2
    assert 1 <= len(sent) <= 4  # once for each stage, and not for each of 8 classes
