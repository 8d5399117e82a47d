import cv2
import numpy as np
import pytest

from support import Scene


def test_noise_in_scale_shape_and_labels_is_steadied_on_a_moving_camera(robot):
    rng, scales, shapes, wrong = np.random.default_rng(0), [], [], []

    def noise(outputs):
        outputs["depth"] *= np.exp(cv2.resize(rng.normal(0, 0.04, (9, 12)).astype(np.float32), (192, 144)))
        outputs["labels"][cv2.resize(rng.random((9, 12)), (192, 144), interpolation=cv2.INTER_NEAREST) < 0.1] = 3

    for step in range(24):
        found = robot.look(Scene.pose(x=0.05 * step, yaw=0.01 * step), 1.1 if step % 2 else 1 / 1.1, noise)
        errors = np.log(robot.error(found))
        scales.append(np.median(errors))
        shapes.append(errors.std())
        wrong.append((found.estimate.labels != robot.true_labels).mean())
    # The camera has come a quarter of the way to the wall, and the depth has not lagged.
    assert np.abs(scales[12:]).max() < 0.025
    assert np.mean(shapes[12:]) < 0.6 * shapes[0]
    assert np.mean(wrong[12:]) < 0.04


def test_a_slow_wander_of_the_networks_scale_is_taken_out(robot):
    robot.scene.boxes = [[(2.5, -0.5, 0), (2.8, 0.3, 1.1)]]
    wander = 0.1 * np.sin(np.arange(60) / 5)
    poses = [Scene.pose(x=0.02 * step, y=0.015 * step) for step in range(60)]
    left = [np.log(np.median(robot.error(robot.look(*view)))) for view in zip(poses, np.exp(wander), strict=True)]
    assert np.std(left[30:]) < 0.3 * wander.std()


def test_the_landmarks_hold_the_scale_only_as_long_as_the_view_lasts(robot):
    for _ in range(20):
        robot.look()
    for _ in range(3):
        found = robot.look(scale=0.8)
    assert found.scale.factor > 1.2
    for step in range(1, 31):
        found = robot.look(Scene.pose(yaw=0.08 * step), scale=0.8)
    assert found.scale.factor == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("step", [(0, 0.08, 0), (-0.1, 0, 0)])
def test_a_thing_that_moves_is_not_smeared(robot, step):
    for index in range(8):
        robot.scene.boxes = [np.array([(2.5, -0.5, 0), (2.8, 0, 1.1)]) + index * np.array(step)]
        found = robot.look()
    is_box = robot.true_labels == 3
    assert np.quantile(np.abs(robot.error(found) - 1)[is_box], 0.9) < 0.06
    assert (np.abs(robot.error(found) - 1) > 0.1).mean() < 0.002
    assert ((found.estimate.labels == 3) ^ is_box).sum() < 0.05 * is_box.sum()


def test_a_thing_that_appears_is_there_in_its_first_frame(robot):
    for _ in range(6):
        robot.look()
    robot.scene.boxes = [[(1.8, -0.3, 0), (2.1, 0.3, 1.1)]]
    found = robot.look()
    assert np.quantile(np.abs(robot.error(found) - 1), 0.99) < 0.02
    assert (found.estimate.labels == 3)[robot.true_labels == 3].mean() > 0.97


@pytest.mark.parametrize(
    ("pose", "after", "resets"),
    [
        (None, 0.1, False),
        (None, -5, True),
        (None, 0, False),
        (None, -0.05, False),
        (None, 10, True),
        (Scene.pose(1, 1, 2, 0.6, 1.2), 0.1, True),
    ],
)
def test_a_jump_in_time_or_a_cut_starts_afresh(robot, pose, after, resets):
    for _ in range(4):
        robot.look()
    found = robot.look(pose, scale=1.1, after=after)
    assert np.allclose(robot.error(found), 1.1) == resets
