import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from psd_perception.data.recordings.opening import open_source
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from support import write_bag

CAMERA = Camera.centred(160, 120, 130)
IMAGES = np.random.default_rng(0).integers(1, 256, (40, 120, 160, 3), np.uint8)  # more than two of MCAP's chunks
KINDS = [("sqlite3", "none"), ("sqlite3", "message"), ("mcap", "none"), ("mcap", "storage")]


def record(folder, storage, compression="none", numbers=range(40)):
    """The one file of a bag that has no metadata."""
    messages = [("/camera_info", 1, CAMERA), *(("/image", 1 + number, IMAGES[number]) for number in numbers)]
    (write_bag(folder, messages, storage, compression) / "metadata.yaml").unlink()
    return next(folder.iterdir())


def count_of_intact_frames(location):
    source = open_source(str(location))
    captures = list(source)
    assert len(captures) == source.count
    for number, capture in enumerate(captures):
        assert np.array_equal(capture.image, IMAGES[number])
        assert (capture.stamp_ns, capture.calibration.camera(160, 120)) == ((1 + number) * 10**9, CAMERA)
    return len(captures)


@pytest.mark.parametrize(("storage", "compression"), KINDS)
def test_a_bag_without_metadata_is_read_up_to_where_it_is_cut(tmp_path, storage, compression, caplog):
    file = record(tmp_path / "drive", storage, compression)
    assert count_of_intact_frames(file.parent) == 40
    assert "not closed by its recorder" in caplog.text
    content = file.read_bytes()
    for kept in (0.9, 0.63, 0.5):
        cut = content[: int(len(content) * kept)]
        file.write_bytes(cut)
        # A compressed chunk of 19 frames is lost whole.
        least = int(40 * kept) // 19 * 19 if compression == "storage" else int(40 * kept) - 3
        assert count_of_intact_frames(file.parent) == count_of_intact_frames(file) >= least
        assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], cut)


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_the_files_of_a_split_bag_are_read_in_order_though_the_last_is_empty(tmp_path, storage):
    (tmp_path / "drive").mkdir()
    for index, numbers in ((9, range(3)), (10, range(3, 5))):
        part = record(tmp_path / str(index), storage, numbers=numbers)
        part.rename(tmp_path / "drive" / f"drive_{index}{part.suffix}")
    for name in (f"drive_11{part.suffix}", "metadata.yaml"):
        (tmp_path / "drive" / name).touch()
    assert count_of_intact_frames(tmp_path / "drive") == 5


def test_messages_that_are_still_in_the_write_ahead_log_are_read(tmp_path):
    file, later = record(tmp_path / "a", "sqlite3", numbers=[0]), record(tmp_path / "b", "sqlite3", numbers=[1])
    with closing(sqlite3.connect(file)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute("ATTACH ? AS later", [str(later)])
        recorder.execute("INSERT INTO messages SELECT NULL, topic_id, timestamp, data FROM later.messages WHERE id = 2")
        recorder.commit()
        shutil.copytree(file.parent, tmp_path / "killed")
    assert count_of_intact_frames(tmp_path / "killed") == 2


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a_0.db3"], "no whole message"),
        (["a_0.mcap"], "not an MCAP file"),
        (["a_0.db3.zstd", "a_1.db3"], "unpack a_0.db3.zstd"),
    ],
)
def test_what_cannot_be_recovered_is_named(tmp_path, names, cause):
    for name in names:
        (tmp_path / name).write_text("something else")
    with pytest.raises(PsdError, match=cause):
        open_source(str(tmp_path))
