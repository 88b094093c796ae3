import gc

import pytest
from oracles import BOTH


def pytest_collection_finish():
    # Otherwise every full collection walks through all the libraries just imported.
    gc.freeze()


@pytest.fixture(params=BOTH, ids=["proper", "improper"])
def cls(request):
    return request.param
