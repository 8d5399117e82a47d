import cv2
import numpy as np

from psd_perception.geometry import bundle, rigid

NOISE = np.array([0.001, 0.001, 0.15])


def walk(rng):
    """Points, the poses of a camera that passes them, and its exact sightings."""
    points, poses = rng.uniform([-2, -1, 2], [2, 1, 5], (80, 3)), np.tile(np.eye(4), (5, 1, 1))
    for step, pose in enumerate(poses):
        pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(step * np.array([0.01, 0.04, 0]))[0], (-0.15 * step, 0, -0.05 * step)
    local = np.stack([rigid.apply(pose, points) for pose in poses])
    return points, poses, np.dstack([local[..., :2] / local[..., 2:], np.log(local[..., 2])])


def test_a_view_is_located_though_its_depth_has_another_scale_and_some_points_have_moved():
    points, poses, sightings = walk(np.random.default_rng(0))
    sightings[2, :, 2] += 0.4
    sightings[2, :15, 0] += 0.1
    np.testing.assert_allclose(bundle.locate(poses[1], points, sightings[2], NOISE, 10), poses[2], atol=0.003)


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
