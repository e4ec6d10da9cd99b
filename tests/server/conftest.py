import pytest
from serving import PIPELINE, Served


@pytest.fixture(scope="module")
def shared(lasting_project):
    """One server for the tests of a file, since starting one takes a second."""
    lasting_project.pipeline(PIPELINE)
    served = Served(lasting_project)
    yield served
    served.stop()
