import cv2
import numpy as np
import pytest

from psd_perception.geometry import bundle, resection, rigid

NOISE = np.array([0.001, 0.001, 0.15])


def walk(rng):
    """Points, the poses of a camera that passes them, and its exact sightings."""
    points, poses = rng.uniform([-2, -1, 2], [2, 1, 5], (80, 3)), np.tile(np.eye(4), (5, 1, 1))
    for step, pose in enumerate(poses):
        pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(step * np.array([0.01, 0.04, 0]))[0], (-0.15 * step, 0, -0.05 * step)
    local = np.stack([rigid.apply(pose, points) for pose in poses])
    return points, poses, np.dstack([local[..., :2] / local[..., 2:], np.log(local[..., 2])])


@pytest.mark.parametrize("moved", [0, 15, 28])
def test_a_view_is_located_from_far_off_though_some_points_have_moved_together(moved):
    points, poses, sightings = walk(np.random.default_rng(0))
    rays = sightings[4, :, :2]
    rays[:moved, 0] += 0.1
    np.testing.assert_allclose(resection.locate(poses[0], points, rays, NOISE[0]), poses[4], atol=0.003)


def test_a_thing_that_moves_with_the_camera_does_not_hold_the_pose_at_its_guess():
    points, poses, sightings = walk(np.random.default_rng(2))
    rays = np.vstack([sightings[0, :20, :2], sightings[1, 20:, :2]])
    np.testing.assert_allclose(resection.locate(poses[0], points, rays, NOISE[0]), poses[1], atol=0.003)


def test_rays_that_fit_no_pose_give_none():
    points, poses, sightings = walk(np.random.default_rng(0))
    rays = sightings[1, :, :2] + np.random.default_rng(1).normal(0, 0.02, (80, 2))
    assert resection.locate(poses[0], points, rays, NOISE[0]) is None


def test_parallax_takes_an_error_of_shape_out_of_the_points():
    points, poses, sightings = walk(np.random.default_rng(1))
    skew = 0.06 * points[:, 0]
    sightings[..., 2] += skew + np.array([0, 0.1, -0.1, 0.2, 0])[:, None]
    sightings[3:, :20] = np.nan
    found, adjusted = poses, points * np.exp(skew)[:, None]
    for _ in range(10):
        found, adjusted = bundle.adjust(found, adjusted, sightings, NOISE)
    errors = np.log(adjusted[:, 2] / points[:, 2])
    assert errors.std() < 0.2 * skew.std()
    assert abs(errors.mean()) < 0.03
    np.testing.assert_allclose(found[0], np.eye(4), atol=1e-4)
