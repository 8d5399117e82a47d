"""The camera's pose from a recording's odometry, by the lookup that the node shares."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from psd_perception.data.calibration import Intrinsics
from psd_perception.data.frame import Frame
from psd_perception.data.messages.odometry import OdometryTopic
from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.recording import Recording
from psd_perception.data.recordings.transforms import TransformTree
from psd_perception.data.robot import NotKnownThenError, Odometry
from psd_perception.errors import PsdError
from psd_perception.geometry.rigid import to_pose
from support import Scene, texture

SECOND = 10**9
MOUNTING = Scene.pose(height=0.3, pitch=0.2)


def on_circle(seconds):
    """A base that drives at 0.5 m/s and turns at 0.5 rad/s, 50 m from where its odometry began."""
    angle, pose = seconds / 2, np.eye(4)
    pose[:3, :3], pose[:2, 3] = cv2.Rodrigues(np.array([0, 0, angle]))[0], (50 + np.sin(angle), -np.cos(angle))
    return pose


def message(pose, child="base"):
    position, turn = (SimpleNamespace(**dict(zip("xyzw", part, strict=False))) for part in (pose[:3], pose[3:]))
    inner = SimpleNamespace(position=position, orientation=turn)
    return SimpleNamespace(child_frame_id=child, pose=SimpleNamespace(pose=inner), twist=None)


def driven(kind, mounted=True):
    """Poses at 20 Hz from 1 s to 2 s."""
    tree, topic = TransformTree(), OdometryTopic()
    if mounted:
        tree.add("base", "lens", to_pose(MOUNTING))
    for step in range(20, 41):
        stamp_ns, pose = step * SECOND // 20, to_pose(on_circle(step / 20))
        topic.add(stamp_ns, message(pose))
        if kind == "tf":
            tree.add("odom", "base", pose, stamp_ns)
    return Odometry(tree, "odom") if kind == "tf" else Odometry(tree, topic=topic)


@pytest.mark.parametrize("kind", ["tf", "topic"])
def test_the_pose_is_interpolated_and_predicted_a_little(kind):
    odometry = driven(kind)
    for seconds in (1, 1.52, 2, 2.08):
        pose = odometry.at("lens", round(seconds * SECOND))
        np.testing.assert_allclose(pose, on_circle(seconds) @ MOUNTING, atol=2e-4)
    for seconds in (0, 0.5, 2.2):
        with pytest.raises(NotKnownThenError):
            odometry.at("lens", round(seconds * SECOND))
    assert not odometry.assumes_mounting("lens")


def test_without_tf_the_camera_faces_forward_from_the_bodys_origin():
    odometry = driven("topic", mounted=False)
    pose = odometry.at("lens", SECOND, camera_pitch=0.2)
    np.testing.assert_allclose(pose[:3, :3], (on_circle(1) @ MOUNTING)[:3, :3], atol=1e-6)
    np.testing.assert_allclose(pose[:3, 3], on_circle(1)[:3, 3])
    assert "no TF joins 'lens' to the odometry's 'base'" in odometry.assumes_mounting("lens")


def test_the_poses_of_a_lost_odometry_are_left_out():
    odometry = driven("topic")
    for lost in ([0.0] * 7, [np.nan] * 7):
        odometry.topic.add(SECOND + 1, message(lost))
    np.testing.assert_allclose(odometry.at("lens", SECOND + 2), on_circle(1) @ MOUNTING, atol=1e-6)


def test_a_frame_on_the_robot_is_not_odometry():
    with pytest.raises(PsdError, match="'lens' is fixed to 'base'"):
        Odometry(driven("tf").transforms, "base").at("lens", SECOND)


@pytest.fixture
def tum_folder(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), texture(12, 16))
    (tmp_path / "rgb.txt").write_text("1.05 a.png\n5 a.png\n")
    for name, start in (("groundtruth", 0), ("odometry", 3)):
        lines = [[seconds, *to_pose(on_circle(start + seconds) @ MOUNTING)] for seconds in (1, 1.1)]
        np.savetxt(tmp_path / f"{name}.txt", lines, header="timestamp tx ty tz qx qy qz qw")
    return tmp_path


def poses(folder, **options):
    return [each.frame.odometry for each in Recording(open_source(str(folder)), Intrinsics(), True, **options)]


@pytest.mark.parametrize(("frame", "start"), [("world", 0), ("odom", 3)])
def test_a_tum_folder_has_true_poses_and_odometry(tum_folder, frame, start):
    known, unknown = poses(tum_folder, odom_frame=frame)
    np.testing.assert_allclose(known, on_circle(start + 1.05) @ MOUNTING, atol=1e-3)
    assert unknown is None


def test_a_wrong_name_lists_the_frames(tum_folder):
    with pytest.raises(PsdError, match=r"'odometry'.*camera_optical_frame, odom, world"):
        poses(tum_folder, odom_frame="odometry")


def test_odometry_on_another_clock_is_reported(tum_folder, caplog):
    (tum_folder / "rgb.txt").write_text("100 a.png\n")
    assert poses(tum_folder, odom_frame="odom") == [None]
    assert "no image had odometry: the newest pose is 98.90 s older" in caplog.text


@pytest.mark.parametrize(
    ("pose", "cause"),
    [
        (np.eye(4).tolist(), "but got list"),
        (np.zeros(7), r"not \(7,\)"),
        (np.full((4, 4), np.nan), "give None"),
        (MOUNTING.T, "transposed"),
        (np.diag([2, 2, 2, 1]), "scales"),
        (np.diag([1, 1, -1, 1]), "mirrors"),
    ],
)
def test_a_frame_refuses_what_is_no_pose(pose, cause):
    with pytest.raises(PsdError, match=cause):
        Frame(texture(12, 16), odometry=pose)
