"""Loop closures, new maps and merges, with a script in the place of ORB-SLAM3, which cannot be made to do them."""

import numpy as np
import pytest
from numpy.linalg import inv
from slam_support import CAMERA

from psd_perception.data.recordings.transforms import TransformTree
from psd_perception.data.robot import NotConnectedError
from psd_perception.errors import PsdError
from psd_perception.geometry.rigid import to_pose
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.slam.localiser import Layout, Localiser, SlamSettings, check_frames_are_free
from psd_perception.slam.orb_process import Sighting
from psd_perception.slam.tracker import State, Tracker
from support import Scene

MOUNT = Scene.pose(x=0.1, height=0.4)


def base_at(x, y=0.0):
    pose = np.eye(4)
    pose[:2, 3] = x, y
    return pose


class Robot:
    """It drives along x. Each frame takes a second, and a map has its origin in the camera that started it."""

    def __init__(self, monkeypatch, has_wheels=False, mounting=None):
        monkeypatch.setattr("psd_perception.slam.tracker.OrbProcess", lambda *_: self)
        self.tree, self.has_wheels, self.seconds = TransformTree(), has_wheels, 0
        self.tree.add("base_link", "lens", to_pose(MOUNT))
        layout = Layout("lens", "base_link", "odom" if has_wheels else "base_link", has_wheels)
        self.tracker = Tracker()
        self.localiser = Localiser(
            self.tracker, layout, self.tree, mounting or PipelineSettings(base_frame="base_link")
        )

    def start(self, _):
        pass

    def track(self, *_):
        return self.sighting

    def see(self, pose, keyframes, origin=0.0, wheels=0.0, shelved=False):
        """`pose` and the `keyframes`, by their second, are the base's as ORB-SLAM3 believes them."""
        own = inv(base_at(origin) @ MOUNT)
        placed = {second * 10**6: own @ each @ MOUNT for second, each in keyframes.items()}
        self.sighting = Sighting(None if pose is None else own @ pose @ MOUNT, 100, placed, shelved)
        self.seconds += 1
        if self.has_wheels:
            self.tree.add("odom", "base_link", to_pose(base_at(wheels)), self.seconds * 10**9)
        return self.localiser.locate(np.empty(0), np.empty(0), CAMERA, self.seconds * 10**9)


def test_a_loop_closure_moves_the_map_and_not_the_odometry(monkeypatch):
    robot, before, after = Robot(monkeypatch), {0: base_at(0), 1: base_at(1)}, {0: base_at(0), 1: base_at(1, 0.5)}
    robot.see(base_at(0), {0: base_at(0)})
    robot.see(base_at(1), before)
    during, fix = robot.see(base_at(1.1), after), robot.see(base_at(1.2, 0.5), after)
    assert (during.track.state, during.map_from_body, during.odom_from_root) == (State.CORRECTING, None, None)
    np.testing.assert_allclose(fix.map_from_body, base_at(1.2, 0.5), atol=1e-6)
    np.testing.assert_allclose(fix.odom_from_root, base_at(1.2), atol=1e-6)
    np.testing.assert_allclose(fix.body_step, base_at(0.2), atol=1e-6)
    np.testing.assert_allclose(robot.tracker.keyframes()[2 * 10**9], after[1] @ MOUNT, atol=1e-6)


@pytest.mark.parametrize("has_wheels", [False, True])
def test_a_second_map_is_placed_by_the_wheels_or_else_only_by_a_merge(monkeypatch, has_wheels):
    robot, first, second = Robot(monkeypatch, has_wheels), {0: base_at(0)}, {3: base_at(3)}
    robot.see(base_at(0), first)
    robot.see(base_at(0.5), first, wheels=0.5)
    assert robot.see(None, {}, wheels=2, shelved=True).track.state == State.LOST
    robot.see(base_at(3), second, origin=3, wheels=3.3)
    apart = robot.see(base_at(3.2), second, origin=3, wheels=3.5)
    if has_wheels:
        np.testing.assert_allclose(apart.map_from_body, base_at(3.5), atol=1e-6)
        assert apart.odom_from_root is None
    else:
        assert (apart.track.state, apart.map_from_body) == (State.ADRIFT, None)
        np.testing.assert_allclose(apart.odom_from_root, base_at(0.7), atol=1e-6)
    assert robot.see(base_at(0.3), first | second, wheels=3.6).map_from_body is None  # found just before the merge
    merged = robot.see(base_at(3.4), first | second, wheels=3.7)
    np.testing.assert_allclose(merged.map_from_body, base_at(3.4), atol=1e-6)
    np.testing.assert_allclose(robot.localiser.map_from_odom, base_at(-0.3 if has_wheels else 2.5), atol=1e-6)


def test_an_impossible_leap_is_withheld(monkeypatch):
    robot = Robot(monkeypatch)
    states = [robot.see(base_at(x), {0: base_at(0)}).track.state for x in (0, 9, 0.2)]
    assert states == [State.TRACKING, State.LOST, State.TRACKING]


@pytest.mark.parametrize("has_wheels", [False, True])
def test_the_map_stays_level_when_slam_drifts_upwards(monkeypatch, has_wheels):
    robot = Robot(monkeypatch, has_wheels, PipelineSettings(base_frame="base_link", base_height=0.05))
    robot.see(base_at(0), {0: base_at(0)})
    drifted = Scene.pose(x=1.1, height=0.6, pitch=0.2) @ inv(MOUNT)
    expected = base_at(1)
    expected[2, 3] = 0 if has_wheels else 0.05
    np.testing.assert_allclose(robot.see(drifted, {0: base_at(0)}, wheels=0.9).map_from_body, expected, atol=0.025)


@pytest.mark.parametrize(
    ("ancestry", "body", "root", "odom"),
    [
        ("lens", "lens", "lens", "visual_odom"),
        ("lens base_link visual_odom map", "base_link", "base_link", "visual_odom"),
        ("lens base_link base_footprint odom map", "base_footprint", "odom", "odom"),
        ("lens r1/base_link r1/odom", "r1/base_link", "r1/odom", "r1/odom"),
        ("lens world", "lens", "world", "visual_odom"),  # a recording's true poses must not help
    ],
)
def test_only_the_root_of_the_tree_is_given_a_parent(ancestry, body, root, odom):
    layout = Layout.find(ancestry.split(), SlamSettings(), "")
    assert (layout.body, layout.root, layout.odom) == (body, root, odom)


def test_wheels_that_are_named_are_waited_for():
    settings = SlamSettings(wheel_odom_frame="ekf")
    assert Layout.find(["lens", "base", "ekf"], settings, "") == Layout("lens", "base", "ekf", has_wheels=True)
    with pytest.raises(NotConnectedError, match="ekf"):
        Layout.find(["lens", "base"], settings, "")


def test_another_localiser_is_not_fought_with():
    with pytest.raises(PsdError, match="already publishes the TF frame 'map'"):
        check_frames_are_free(["lens", "odom", "map"], SlamSettings())
