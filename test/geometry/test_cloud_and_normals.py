import numpy as np

from psd_perception.geometry.camera import Camera
from psd_perception.geometry.cloud import make_cloud, to_ply
from psd_perception.geometry.normals import fit_normals
from support import room

CAMERA = Camera(161, 121, 130, 135, 78, 55)


def test_a_cloud_holds_each_pixels_point_colour_and_label():
    image, depth, labels, _ = room(CAMERA)
    cloud = make_cloud(CAMERA, depth, image, labels, stride=3)
    assert cloud.shape == (41, 54)
    np.testing.assert_allclose(cloud["y"][cloud["label"] == 2], 1.3, rtol=1e-5)
    np.testing.assert_allclose(cloud["x"][0, 10], (30 - 78) / 130 * 4, rtol=1e-5)
    red, green, blue = map(int, image[6, 9])
    assert cloud["rgb"].view("<u4")[2, 3] == red << 16 | green << 8 | blue


def test_no_colour_reads_as_nan():
    image = np.dstack([np.tile(np.arange(161, dtype=np.uint8) + 95, (121, 1))] * 3)
    assert np.isfinite(make_cloud(CAMERA, np.ones((121, 161), np.float32), image, image[..., 0], 1)["rgb"]).all()


def test_a_ply_file_holds_only_the_valid_points():
    image, depth, labels, _ = room(CAMERA)
    depth[1:] = np.nan
    header, body = to_ply(make_cloud(CAMERA, depth, image, labels, 1)).split(b"end_header\n", 1)
    vertices = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3), ("label", "u1")])
    assert b"element vertex 161\n" in header
    np.testing.assert_array_equal(vertices["rgb"], image[0])
    np.testing.assert_array_equal(vertices["xyz"][:, 2], depth[0])


def test_fitted_normals_are_true_on_planes_and_unknown_across_a_step():
    _, depth, _, normals = room(CAMERA)
    depth[:30, :40] = 2
    fitted = fit_normals(depth, CAMERA, 7)
    for patch in (np.s_[50:80, 60:150], np.s_[105:117, 5:150]):
        np.testing.assert_allclose(fitted[patch], normals[patch], atol=1e-3)
    assert np.isnan(fitted[15, 39:41]).all()
