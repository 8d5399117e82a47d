import pytest
from simulation_support import write_furniture

pytest.importorskip("mitsuba")


@pytest.fixture(scope="session")
def furniture(tmp_path_factory):
    return write_furniture(tmp_path_factory.mktemp("furniture"))
