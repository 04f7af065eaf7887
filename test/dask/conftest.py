import dask
import pytest
from support import start_cluster


@pytest.fixture(scope="session")
def cluster():
    with start_cluster(memory_limit="2GB") as client:
        yield client


@pytest.fixture
def client(cluster):
    """Two worker processes, which all tests share."""
    with cluster.as_current():
        yield cluster


@pytest.fixture
def in_process():
    """Tasks run in the test's own thread. That is quicker, and lets a test watch them."""
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        yield
