import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.source import Unreadable
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from support import texture, write_bag, write_image

IMAGE, CAMERA = texture(48, 64), Camera.centred(64, 48, 50)


def test_a_folder_plays_in_natural_order_with_unique_names(tmp_path):
    for name in ("10.png", "2.PNG", "1.jpg", "1.png", "._2.png"):
        write_image(tmp_path / name, IMAGE)
    (tmp_path / "notes.txt").touch()
    assert [capture.name for capture in open_source(str(tmp_path))] == ["1.jpg", "1.png", "2", "10"]


def test_a_bad_file_does_not_end_the_folder(tmp_path):
    (tmp_path / "a.png").write_text("no image")
    write_image(tmp_path / "b.png", IMAGE)
    bad, good = open_source(str(tmp_path))
    assert "a.png" in bad.cause
    np.testing.assert_array_equal(good.image, IMAGE)


def test_a_tum_sequence_keeps_its_times(tmp_path):
    write_image(tmp_path / "rgb/1305031102.175304.png", IMAGE)
    (tmp_path / "rgb.txt").write_text("# colour\r\n1305031102.175304 rgb/1305031102.175304.png\r\n\r\n", "utf-8-sig")
    (capture,) = open_source(str(tmp_path))
    assert (capture.name, capture.stamp_ns) == ("1305031102.175304", 1305031102175304000)


def test_a_video_and_one_that_is_cut_short(tmp_path):
    path = tmp_path / "clip.avi"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 20, (64, 48))
    for _ in range(40):
        video.write(IMAGE[..., ::-1].copy())
    video.release()
    captures = list(open_source(str(path)))
    assert (len(captures), captures[2].name, captures[2].stamp_ns) == (40, "clip_000002", 1_100_000_000)
    assert np.abs(captures[0].image.astype(int) - IMAGE).mean() < 10
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert isinstance(list(open_source(str(path)))[-1], Unreadable)


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_bag_finds_its_colour_topic_and_a_late_camera_info(tmp_path, storage):
    messages = [
        ("/cam/image_raw", 1, IMAGE),
        ("/cam/depth", 1, np.ones((48, 64), "u2")),
        ("/cam/camera_info", 2, CAMERA),
    ]
    bag = write_bag(tmp_path / "drive", messages, storage)
    for location in (bag, next(bag.glob("drive*"))):
        (capture,) = open_source(str(location))
        np.testing.assert_array_equal(capture.image, IMAGE)
        assert (capture.stamp_ns, capture.calibration.camera(64, 48)) == (10**9, CAMERA)


def test_a_bag_with_two_cameras_lists_them(tmp_path):
    jpeg = cv2.imencode(".jpg", IMAGE)[1].tobytes()
    messages = [("/left/image", 1, IMAGE), ("/right/image/compressed", 1, jpeg), ("/right/camera_info", 1, CAMERA)]
    bag = str(write_bag(tmp_path / "stereo", messages))
    with pytest.raises(PsdError, match="/left/image, /right/image/compressed"):
        open_source(bag)
    assert next(iter(open_source(bag, "/right/image/compressed"))).calibration
    assert next(iter(open_source(bag, "/left/image"))).calibration is None


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_truncated_bag_is_one_clear_error(tmp_path, storage):
    bag = write_bag(tmp_path / "drive", [("/image", second, IMAGE) for second in range(20)], storage)
    file = next(bag.glob("drive*"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(PsdError, match=r"cannot read the bag .*drive"):
        list(open_source(str(bag)))


def test_a_bag_of_video_packets_is_refused_by_name(tmp_path):
    with Writer(tmp_path / "drive", version=8) as writer:
        kind = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
        store = get_typestore(Stores.EMPTY)
        store.register(get_types_from_msg("uint8[] data", kind))
        writer.add_connection("/image/ffmpeg", kind, typestore=store)
    with pytest.raises(PsdError, match=r"/image/ffmpeg is H\.264"):
        open_source(str(tmp_path / "drive"))


@pytest.mark.parametrize(
    ("name", "cause"), [("gone", "does not exist"), ("", "holds no images"), ("a.txt", "not a readable")]
)
def test_what_is_no_source_is_refused(tmp_path, name, cause):
    (tmp_path / "a.txt").write_text("text")
    with pytest.raises(PsdError, match=cause):
        open_source(str(tmp_path / name))
