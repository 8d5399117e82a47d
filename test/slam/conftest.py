import pytest
from slam_support import write_vocabulary


@pytest.fixture(scope="session")
def vocabulary(tmp_path_factory):
    pytest.importorskip("pyorbslam3")
    return write_vocabulary(tmp_path_factory.mktemp("slam") / "vocabulary.txt")
