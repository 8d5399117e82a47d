"""Finds the lens through which a video's corners fit one rigid scene."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from psd_perception.calibration.reconstruction import Stretch, adjust, adjust_lens, reconstruct, support, undistorted
from psd_perception.calibration.tracking import Sightings
from psd_perception.errors import PsdError
from psd_perception.geometry.camera import Camera

# From a guess that is far out, above all a narrow one, a turning camera settles into a wrong scene that fits too.
GUESSED_FOVS_DEG, GUESSED_FISHEYE_FOV_DEG = (105, 80, 55), 130
MOST_ROUNDS, SETTLED = 3, 0.02  # the second is a change in the focal length, as a share
FISHEYE_ADVANTAGE = 1.02  # in support. A fisheye's model can also imitate an ordinary lens
LEAST_KEYFRAMES = 12
LEAST_TURN_DEG = 25
PARTS = 4
LARGEST_TOUCH_UP = 0.05  # of the focal length
# Standard errors, as shares of the focal length. A principal point that is less sure stays in the middle.
LARGEST_FOCAL_ERROR, LARGEST_PRINCIPAL_POINT_ERROR = 0.015, 0.008
ADVICE = "record 20 s or more in which the camera both travels and turns, in a place with texture"


@dataclass(frozen=True)
class Lens:
    camera: Camera
    stretches: list[Stretch]
    focal_error: float = math.inf  # a standard error, as a share

    @property
    def support(self) -> float:
        return support(self.stretches, self.camera) / (FISHEYE_ADVANTAGE if _is_fisheye(self.camera) else 1)

    def without_strays(self) -> "Lens":
        return Lens(self.camera, [each.without_strays(self.camera) for each in self.stretches])


def find_lens(keyframes: Sequence[Sightings], width: int, height: int) -> Lens:
    """With square pixels and radial distortion. Raises PsdError if the motion leaves the focal length open."""
    if len(keyframes) < LEAST_KEYFRAMES:
        raise PsdError(f"the view hardly changed, or had too few corners to follow; {ADVICE}")
    rough, settled = _search(keyframes, width, height)
    if (turn := sum(map(_turn_deg, rough.stretches))) < LEAST_TURN_DEG:
        raise PsdError(f"the camera turned by only about {turn:.0f}°, and a straight path fits any lens; {ADVICE}")
    if not settled:
        raise PsdError(f"the images fit several lenses about as well; {ADVICE}")
    lens = _polished(rough)
    if not lens.focal_error < LARGEST_FOCAL_ERROR:
        raise PsdError(f"the motion leaves the focal length uncertain by {2 * lens.focal_error:.0%}; {ADVICE}")
    return lens


def reconstruct_closely(keyframes: Sequence[Sightings], camera: Camera) -> Lens:
    """Through a given lens, which is touched up if the motion allows. The result is of the undistorted image.

    A calibration that is a few pixels out bends the scene against the path, and so spoils the scale by a tenth.
    """
    pinhole, ideal = undistorted(keyframes, camera)
    if not (stretches := reconstruct(ideal, pinhole)):
        return Lens(pinhole, [])
    given = Lens(pinhole, adjust(stretches, pinhole))
    if sum(map(_turn_deg, given.stretches)) < LEAST_TURN_DEG:
        return given
    touched = _adjusted(_adjusted(given, principal_point=True).without_strays(), principal_point=True)
    change = np.abs(touched.camera.matrix - pinhole.matrix).max() / pinhole.fx
    return touched if change < LARGEST_TOUCH_UP else given


def _is_fisheye(camera: Camera) -> bool:
    return camera.lens == "equidistant"


def _guesses(width: int, height: int) -> list[Camera]:
    side = max(width, height)
    fisheye = Camera.centred(width, height, side / math.radians(GUESSED_FISHEYE_FOV_DEG))
    pinholes = [Camera.centred(width, height, Camera.from_fov(side, side, fov).fx) for fov in GUESSED_FOVS_DEG]
    return [*pinholes, replace(fisheye, lens="equidistant", distortion=(0.0,) * 4)]


def _search(keyframes: Sequence[Sightings], width: int, height: int) -> tuple[Lens, bool]:
    """The lens with the most support, and whether a fresh reconstruction through it gives it back."""
    guessed = (Lens(camera, reconstruct(keyframes, camera, attempts=1)) for camera in _guesses(width, height))
    if not (found := [_adjusted(lens, coefficients=1) for lens in guessed if lens.stretches]):
        raise PsdError(f"no scene could be reconstructed, as when a camera turns without travelling; {ADVICE}")
    best = max(found, key=lambda each: each.support)
    for _ in range(MOST_ROUNDS):
        if not (stretches := reconstruct(keyframes, best.camera)):
            break
        earlier, best = best, _adjusted(Lens(best.camera, stretches))
        if abs(best.camera.fx / earlier.camera.fx - 1) < SETTLED:
            return max(earlier, best, key=lambda each: each.support), True
    return best, False


def _in_other_model(lens: Lens) -> Lens:
    """A fisheye for an ordinary lens, or the reverse."""
    camera, seen = lens.camera, np.concatenate([each.seen_points() for each in lens.stretches])
    rays = seen[:, :2] / seen[:, 2:]
    tangents = np.linalg.norm(rays, axis=1)
    radii = np.linalg.norm(camera.project(rays) - [camera.cx, camera.cy], axis=1) / camera.fx
    name, ideal, zeros = ("plumb_bob", tangents, 3) if _is_fisheye(camera) else ("equidistant", np.arctan(tangents), 2)
    radial = np.linalg.lstsq(ideal[:, None] ** [3, 5], radii - ideal, rcond=None)[0]
    return Lens(replace(camera, lens=name, distortion=(*radial, *[0.0] * zeros)), lens.stretches)


def _covers_image(camera: Camera) -> bool:
    """A polynomial can turn back before the corners. A fisheye's corners may truly show nothing."""
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [camera.width - 1.0, camera.height - 1.0]
    return _is_fisheye(camera) or bool(np.isfinite(camera.unproject(corners)).all())


def _adjusted(lens: Lens, coefficients: int = 2, principal_point: bool = False) -> Lens:
    stretches, camera = adjust_lens(lens.stretches, lens.camera, coefficients, principal_point)
    return Lens(camera, stretches)


def _turn_deg(stretch: Stretch) -> float:
    """The widest angle between two of its lines of sight. Rolling about that line tells nothing of the lens."""
    ahead = stretch.camera_from_world[:, 2, :3]
    return math.degrees(math.acos(np.clip((ahead @ ahead.T).min(), -1, 1)))


def _polished(rough: Lens) -> Lens:
    clean = rough.without_strays()
    if not any(len(each.points) for each in clean.stretches):
        raise PsdError(f"too few corners stayed put in the scene; {ADVICE}")
    models = map(_adjusted, (clean, _in_other_model(clean)))
    centred = max(models, key=lambda each: (_covers_image(each.camera), each.support))
    free = _adjusted(centred, principal_point=True)
    focal_error, *centre_errors = _standard_errors(free, principal_point=True)
    if max(centre_errors) < LARGEST_PRINCIPAL_POINT_ERROR and _covers_image(free.camera):
        return replace(free, focal_error=focal_error)
    return replace(centred, focal_error=_standard_errors(centred, principal_point=False)[0])


def _standard_errors(lens: Lens, principal_point: bool) -> np.ndarray:
    """Of fx, cx and cy, as shares of fx: from how much separate parts of the points disagree."""
    found = []
    for part in range(PARTS):
        stretches = [stretch.keeping(stretch.point % PARTS == part) for stretch in lens.stretches]
        camera = _adjusted(Lens(lens.camera, stretches), principal_point=principal_point).camera
        found.append([camera.fx, camera.cx, camera.cy])
    return np.std(found, axis=0, ddof=1) / math.sqrt(PARTS) / lens.camera.fx
