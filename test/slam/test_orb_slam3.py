"""The tracker on the real ORB-SLAM3."""

import gzip

import numpy as np
import pytest
from slam_support import CAMERA, papered_room, walk

from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.slam.tracker import State, Tracker
from support import Scene

ROOM = papered_room()
FLOOR = Floor.from_mounting(1.0, 0.25)
START_NS = 1_700_000_000_123_456_789


def show(tracker, index, pose, camera=CAMERA, dark=False, **known):
    image, depth, _, _ = ROOM.render(camera, pose)
    return tracker.track(image * (not dark), depth, camera, START_NS + index * 100_000_001, **known)


def test_a_walk_is_followed_in_a_level_map(vocabulary):
    with Tracker(vocabulary) as tracker:
        live = [show(tracker, index, walk(index), floor=FLOOR).pose for index in range(8)]
        final = tracker.trajectory()
    np.testing.assert_allclose(live, [walk(index) for index in range(8)], atol=0.02)
    assert list(final) == [START_NS + index * 100_000_001 for index in range(8)]
    np.testing.assert_allclose(list(final.values()), live, atol=0.02)


def test_a_turn_on_the_spot_is_not_taken_for_a_drive(vocabulary):
    with Tracker(vocabulary) as tracker:
        poses = [show(tracker, index, Scene.pose(0.6, yaw=0.1 * index), floor=FLOOR).pose for index in range(18)]
    assert max(np.linalg.norm(pose[:2, 3]) for pose in poses) < 0.06


@pytest.mark.parametrize("has_wheels", [False, True])
def test_darkness_gives_no_pose_and_only_wheels_bridge_it(vocabulary, has_wheels):
    with Tracker(vocabulary) as tracker:
        tracks = [
            show(tracker, n, walk(n), dark=2 <= n < 6, floor=FLOOR, odometry=walk(n) if has_wheels else None)
            for n in range(8)
        ]
    assert [(track.state, track.pose) for track in tracks[2:6]] == [(State.LOST, None)] * 4
    assert tracks[6].state == (State.TRACKING if has_wheels else State.RESTARTED)
    np.testing.assert_allclose(tracks[6].pose, walk(6 if has_wheels else 1), atol=0.02)


def test_unknown_depth_gives_no_pose(vocabulary):
    image, depth, _, _ = ROOM.render(CAMERA, walk(0))
    with Tracker(vocabulary) as tracker:
        assert tracker.trajectory() == {}
        assert {tracker.track(image, depth * np.nan, CAMERA, n * 10**8).state for n in range(4)} == {State.STARTING}
        assert tracker.trajectory() == {}


@pytest.mark.parametrize("size", [(160, 120), (180, 320)])
def test_small_and_upright_images_do_not_crash_it(vocabulary, size):
    with Tracker(vocabulary) as tracker:
        tracks = [show(tracker, index, walk(index), Camera.centred(*size, 130)) for index in range(2)]
    assert State.LOST not in {track.state for track in tracks}


def test_a_tiny_image_and_a_second_camera_are_refused(vocabulary):
    with Tracker(vocabulary) as tracker:
        with pytest.raises(PsdError, match="64x48 is too small"):
            show(tracker, 0, walk(0), CAMERA.resized(64, 48))
        show(tracker, 0, walk(0))
        with pytest.raises(PsdError, match="intrinsics changed"):
            show(tracker, 1, walk(1), CAMERA.resized(160, 120))


def test_a_crash_is_an_error_of_the_caller_and_not_its_end(vocabulary):
    with Tracker(vocabulary) as tracker:
        show(tracker, 0, walk(0))
        tracker._orb._process.kill()
        with pytest.raises(PsdError, match="ORB-SLAM3 crashed"):
            show(tracker, 1, walk(1))


def test_a_vocabulary_that_is_still_packed_or_missing_is_named(vocabulary, tmp_path):
    (tmp_path / "ORBvoc.txt.tar.gz").write_bytes(gzip.compress(vocabulary.read_bytes()))
    with pytest.raises(PsdError, match=r"tar\.gz: this is not an ORB vocabulary"):
        Tracker(tmp_path / "ORBvoc.txt.tar.gz")
    with pytest.raises(PsdError, match=r"absent\.txt: No such file"):
        Tracker(tmp_path / "absent.txt")


def test_the_gpl_library_stays_out_of_the_callers_process(vocabulary, run_python):
    code = f"import sys, psd_perception.slam.tracker as t; t.Tracker({str(vocabulary)!r}).close(); print(*sys.modules)"
    assert "pyorbslam3" not in run_python(code)
