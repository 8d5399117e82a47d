"""The floor from TF and ranges carried to the image's time, as the node and the recordings share them."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from psd_perception.data.calibration import Intrinsics
from psd_perception.data.recordings.recording import Recording
from psd_perception.data.recordings.source import Capture, Source
from psd_perception.data.recordings.transforms import TransformTree
from psd_perception.data.robot import NotKnownThenError, floor_at, ranges_at
from psd_perception.errors import PsdError
from psd_perception.geometry.rigid import to_pose
from support import Scene, texture

SECOND = 10**9
BODY_FROM_OPTICAL = Scene.pose(height=0, pitch=0)


def body_pose(pitch=0.0, roll=0.0):
    pose = np.eye(4)
    pose[:3, :3] = cv2.Rodrigues(np.array([0, pitch, 0.0]))[0] @ cv2.Rodrigues(np.array([roll, 0, 0.0]))[0]
    pose[2, 3] = 1
    return pose


def mounted(frame_id, pose):
    tree = TransformTree()
    tree.add("base_link", frame_id, to_pose(pose))
    return tree


@pytest.mark.parametrize(
    ("frame_id", "pitch", "roll"),
    [
        ("camera", 0, 0),
        ("camera", 0.7, 0),
        ("camera", 1.2, 0.1),
        ("camera", -0.7, 0),
        ("optical", 0.3, 0),
        ("camera_link", np.pi / 2, 0),
        ("camera_link", 0.3, np.pi),
    ],
)
def test_a_body_frame_is_refused_however_it_is_pitched(frame_id, pitch, roll):
    with pytest.raises(PsdError, match="not an optical frame"):
        floor_at(mounted(frame_id, body_pose(pitch, roll)), frame_id, 0, "base_link", 0)


@pytest.mark.parametrize(
    ("frame_id", "pitch", "roll"),
    [
        ("camera_link", 0.3, 0),
        ("camera", -1.05, 0),
        ("camera", np.pi / 2, 0),
        ("camera_link", 0.3, np.pi),
        ("camera", 0.3, np.pi / 2),
        ("camera_optical_frame", -0.5, np.pi / 2),
    ],
)
def test_an_optical_frame_may_look_anywhere(frame_id, pitch, roll):
    pose = body_pose(pitch, roll) @ BODY_FROM_OPTICAL
    floor = floor_at(mounted(frame_id, pose), frame_id, 0, "base_link", 0.05)
    np.testing.assert_allclose([*floor.up, floor.camera_height], [*pose[2, :3], 1.05], atol=1e-6)


def cloud(frame_id, point):
    fields = [SimpleNamespace(name=name, offset=4 * i, datatype=7) for i, name in enumerate("xyz")]
    layout = {"height": 1, "width": 1, "point_step": 12, "row_step": 12, "is_bigendian": False}
    header = SimpleNamespace(frame_id=frame_id)
    return SimpleNamespace(**layout, header=header, fields=fields, data=np.float32(point).tobytes())


def driving(fixed_frame):
    """At half a metre a second, for two seconds."""
    tree = mounted("lens", Scene.pose(pitch=0))
    for step in range(21):
        tree.add(fixed_frame, "base_link", [step / 20, 0, 0, 0, 0, 0, 1], step * SECOND // 10)
    return tree


@pytest.mark.parametrize("fixed_frame", ["odom", "robot1/odom_combined", "camera_init"])
def test_an_old_cloud_is_carried_by_the_robots_motion(fixed_frame):
    tree = driving(fixed_frame)
    tree.add("map", "elsewhere", [0, 0, 0, 0, 0, 0, 1])
    for message in (cloud("base_link", [3, 0, 1]), cloud(fixed_frame, [3.25, 0, 1])):
        np.testing.assert_allclose(ranges_at(tree, "lens", 2 * SECOND, message, SECOND // 2), [[0, 0, 2.25]], atol=1e-6)


def test_without_odometry_only_a_fresh_cloud_is_used():
    panning, message = TransformTree(), cloud("base_link", [3, 0, 1])
    for step in range(21):
        panning.add("base_link", "lens", to_pose(Scene.pose(pitch=0)), step * SECOND // 10)
    for tree in (mounted("lens", Scene.pose(pitch=0)), panning):
        np.testing.assert_allclose(ranges_at(tree, "lens", SECOND, message, SECOND * 9 // 10), [[0, 0, 3]], atol=1e-6)
        with pytest.raises(NotKnownThenError, match="no odometry"):
            ranges_at(tree, "lens", SECOND, message, SECOND // 2)


class Recorded(Source):
    def __init__(self, tree):
        self.transforms = lambda: tree

    def __iter__(self):
        return (Capture(f"{n}", texture(12, 16), n * SECOND, frame_id="lens") for n in (1, 2, 3))

    def messages(self, topic):
        return iter([(SECOND // 2, cloud("base_link", [3, 0, 1]))])


def test_a_recording_carries_its_ranges_while_they_are_of_use():
    first, second, third = Recording(Recorded(driving("odom")), Intrinsics(), True, range_topic="/cloud").frames(
        3, False
    )
    np.testing.assert_allclose([first.ranges[0, 2], second.ranges[0, 2]], [2.75, 2.25], atol=1e-6)
    assert third.ranges is None


def test_a_recording_survives_one_impossible_pose_but_not_a_wrong_frame():
    def floors(*poses):
        tree = TransformTree()
        for seconds, pose in enumerate(poses, 1):
            tree.add("base_link", "lens", to_pose(pose), seconds * SECOND)
        frames = Recording(Recorded(tree), Intrinsics(), True, base_frame="base_link").frames(3, False)
        return [frame.floor is not None for frame in frames]

    assert floors(Scene.pose(), Scene.pose(pitch=-1.5), Scene.pose()) == [True, False, True]
    with pytest.raises(PsdError, match="not an optical frame"):
        floors(*[body_pose(0.7)] * 3)
