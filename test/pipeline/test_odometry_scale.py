import cv2
import numpy as np
import pytest

from psd_perception.pipeline.settings import PipelineSettings
from support import Scene

STEPS = np.arange(16)
BOX = [(2.6, -1.2, 0), (3, -0.5, 1.1)]


def pose(x=0.0, y=0.0, yaw=0.0):
    return Scene.pose(x, y, 0.5, 0.1, yaw)


def drive(robot, poses, odometry=None, **options):
    """Each frame's median depth over the truth, and the last result."""
    errors = []
    for true, told in zip(poses, odometry or poses, strict=True):
        found = robot.look(true, after=0.2, odometry=told, **options)
        errors.append(np.median(robot.error(found)))
    return np.array(errors), found


@pytest.mark.parametrize(("scale", "wall", "stabilise"), [(0.6, 5, True), (2.5, 5, False), (1.4, 1.8, True)])
def test_the_distance_travelled_fixes_the_scale(robot, scale, wall, stabilise):
    robot.scene, robot.pipeline.settings = Scene(wall), PipelineSettings(stabilise=stabilise)
    errors, found = drive(robot, [pose(0.06 * step) for step in STEPS], scale=scale)
    assert found.scale.source == "odometry"
    assert errors[-3:] == pytest.approx(1, abs=0.03)


def test_parallax_corrects_the_shape(robot):
    def skew(outputs):
        outputs["depth"] *= np.linspace(0.8, 1.2, 192, dtype=np.float32)

    _, found = drive(robot, [pose(0.05 * step, 0.03 * step) for step in STEPS], fault=skew)
    assert np.abs(robot.error(found) - 1).mean() < 0.05  # 0.1 before


@pytest.mark.parametrize(
    ("poses", "odometry"),
    [
        ([pose()] * 8, None),
        ([pose(yaw=0.06 * step) for step in range(8)], None),
        ([pose()] * 8, [pose(0.06 * step) for step in range(8)]),
        ([pose(0.06 * step) for step in range(8)], [pose()] * 8),
    ],
    ids=["standing", "turning on the spot", "spinning wheels", "carried"],
)
def test_odometry_without_travel_changes_nothing(robot, poses, odometry):
    errors, found = drive(robot, poses, odometry)
    assert found.scale.source == "network"
    assert errors == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("slip", [np.clip(STEPS - 10, 0, 3) * 0.12, (STEPS > 10) * 5.0], ids=["slip", "jump"])
def test_wheels_that_slip_and_odometry_that_jumps_do_no_harm(robot, slip):
    errors, _ = drive(robot, [pose(0.06 * step) for step in STEPS], [pose(x) for x in 0.06 * STEPS + slip])
    assert errors == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("stride", [(0, 0.1, 0), (-0.06, 0, 0), (0.04, 0, 0)], ids=["across", "towards", "away"])
def test_someone_who_walks_is_not_put_farther_away(robot, stride):
    spec = robot.pipeline.spec
    robot.pipeline.spec = spec.model_copy(update={"classes": ("wall", "floor", "person")})
    for step in STEPS:
        robot.scene.boxes = [np.array(BOX) + step * np.array(stride)]
        found = robot.look(pose(0.06 * step), after=0.2, odometry=pose(0.06 * step))
        assert np.median(robot.error(found)) == pytest.approx(1, abs=0.05)
        assert np.median(robot.error(found)[robot.true_labels == 3]) < 1.05


def test_odometry_of_a_camera_whose_mounting_is_only_guessed_still_gives_the_scale(robot):
    poses, askew = [pose(0.06 * step) for step in STEPS], np.eye(4)
    askew[:3, :3] = cv2.Rodrigues(np.array([0.5, 0, 0]))[0]
    errors, _ = drive(robot, poses, [each @ askew for each in poses], scale=1.5)
    assert errors[-1] == pytest.approx(1, abs=0.04)
