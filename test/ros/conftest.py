import pytest

from ros_support import Probe


@pytest.fixture
def probe():
    probe = Probe()
    yield probe
    probe.close()
