"""The documented limits: a clear refusal past each, and bounded memory below."""

import subprocess
import sys

import numpy as np
import pytest
from oracles import noisy_problem, peak_bytes

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.datasets import make_polyhedron

UNDER_A_CAP = """
import resource
import numpy as np
from scipy import sparse
from polyhedral_sklearn import ProperPolyhedralClassifier as Proper

def wide(rows, columns):
    steps = np.arange(rows + 1)
    return sparse.csr_matrix((np.ones(rows), steps[:-1], steps), (rows, columns))

model = Proper().fit([[0], [1]], [0, 1])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
for X, y in [
    (np.zeros((50_000, 1)), np.arange(50_000)),
    (wide(2, 2**40), [0, 1]),
    (wide(100, 2**25), np.arange(100)),
    (wide(2, 2**27), [0, 1]),
]:
    try:
        model.fit(X, y)
    except (ValueError, MemoryError) as error:
        print("ValueError" if isinstance(error, ValueError) else "MemoryError", error)
print(model.predict([[0], [1]]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
def test_refusals_under_a_memory_cap():
    run = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True, check=True
    )
    classes, columns, coefficients, memory, survivor = run.stdout.splitlines()
    assert classes == "ValueError y has 50,000 classes; the limit is 10,000."
    assert columns.startswith("ValueError X has 1,099,511,627,776 columns; the limit")
    assert coefficients.startswith("ValueError coef_ would need")
    assert memory.startswith("MemoryError")
    assert survivor == "[0 1]"


def peak_megabytes(model, X, y):
    return peak_bytes(lambda: model.fit(X, y)) / 2**20


def test_kernel_fit_needs_no_square_matrix():
    X, y = noisy_problem(6000)
    model = Proper(gamma=1, kernel="rbf", cache_size=5)
    assert peak_megabytes(model, X, y) < 50  # the whole matrix would take 275


def test_linear_fit_needs_at_most_three_times_X():
    X, y = make_polyhedron(200_000, 20, n_faces=5, margin=0.02, random_state=0)
    assert peak_megabytes(Proper(5, 0.02), X, y) < 3 * X.nbytes / 2**20


def test_smallest_gamma_tells_a_thin_gap_from_none(cls):
    X = np.array([[0, -1], [0, 1], [-1, 0], [5e-6, 0]])
    assert (
        cls(gamma=1e-6, inside="positive").fit(X, [1, 1, 1, 0]).status_ == "consistent"
    )
    X[3, 0] = -5e-6
    assert cls(gamma=1e-6, inside="positive").fit(X, [1, 1, 1, 0]).status_ == "refuted"
