import pytest

from ros_support import Probe


@pytest.fixture
def probe():
    with Probe() as probe:
        yield probe
