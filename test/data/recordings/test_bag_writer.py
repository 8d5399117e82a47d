import numpy as np
import pytest

from psd_perception.data.recordings.bag_writer import BagWriter
from psd_perception.data.recordings.opening import open_source
from psd_perception.errors import PsdError
from support import disk_of

IMAGE = np.zeros((240, 320, 3), np.uint8)


def write_frames(path, count, then=None):
    with BagWriter(path) as bag:
        for stamp_ns in range(1, count + 1):
            bag.write("/image", stamp_ns, bag.messages(stamp_ns, "camera").image(IMAGE, "rgb8"))
        if then:
            raise then


# SQLite holds 2 MB in memory, so a short bag meets the end of the disk only when it is closed.
@pytest.mark.parametrize(("size", "frames"), [(1000, 1), (100_000, 2), (1_000_000, 30)], ids=["open", "close", "write"])
def test_a_full_disk_is_a_clear_error_and_leaves_nothing(tmp_path, size, frames):
    with pytest.raises(PsdError, match=r"cannot write the bag .*drive.*is the disk full"), disk_of(size):
        write_frames(tmp_path / "drive", frames)
    assert not list(tmp_path.iterdir())


def test_an_interrupted_bag_keeps_what_it_has(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write_frames(tmp_path / "drive", 3, then=KeyboardInterrupt)
    source = open_source(str(tmp_path / "drive"))
    assert source.count == len(list(source)) == 3
