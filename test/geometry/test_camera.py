import numpy as np
import pytest

from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera

LENSES = [
    Camera(640, 480, 520, 525, 315, 245),
    Camera(1280, 720, 700, 700, 630, 370, "plumb_bob", (-0.28, 0.08, 0.001, -0.002, 0)),
    Camera(1280, 720, 610, 610, 640, 360, "rational_polynomial", (0.5, -2.6, 0, 0, 1.5, 0.4, -2.4, 1.4)),
    Camera(800, 600, 380, 380, 402, 297, "equidistant", (-0.01, 0.04, -0.04, 0.007)),
]


@pytest.mark.parametrize("camera", LENSES)
def test_every_ray_projects_to_its_own_pixel(camera):
    every = np.s_[::7, ::9]
    np.testing.assert_allclose(camera.project(camera.rays()[every]), camera.pixels()[every], atol=0.3)


def test_lens_models_follow_their_formulas():
    ray = np.array([[0.5, 0.0]])
    barrel = Camera(640, 480, 100, 100, 0, 0, "plumb_bob", (-0.2, 0, 0, 0, 0))
    fisheye = Camera(640, 480, 100, 100, 0, 0, "equidistant", (0, 0, 0, 0))
    assert barrel.project(ray)[0, 0] == pytest.approx(100 * 0.5 * (1 - 0.2 * 0.25))
    assert fisheye.project(ray)[0, 0] == pytest.approx(100 * np.arctan(0.5))


def test_a_fisheye_has_no_ray_for_what_lies_behind_it():
    rays = Camera(400, 400, 100, 100, 200, 200, "equidistant", (0, 0, 0, 0)).rays()
    assert np.isnan(rays[0, 0]).all()
    assert np.isfinite(rays[200, 100]).all()


def test_resizing_keeps_the_edges_of_the_view():
    camera = LENSES[0]
    small = camera.resized(160, 100)
    np.testing.assert_allclose(small.unproject(np.array([159.5, -0.5])), camera.unproject(np.array([639.5, -0.5])))


def test_a_field_of_view_gives_the_focal_length():
    assert Camera.from_fov(640, 480, 90).fx == pytest.approx(320)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ((0, 500, 1, 1), "above zero"),
        ((np.nan, 500, 1, 1), "NaN"),
        ((500, 500, 1, 1, "omni"), "'omni' is not one of"),
        ((500, 500, 1, 1, "equidistant", (0.1,) * 5), "takes 4 coefficients"),
    ],
)
def test_impossible_cameras_are_refused(values, cause):
    with pytest.raises(PsdError, match=cause):
        Camera(640, 480, *values)
