"""The camera model: a pinhole with one of ROS's lens distortions. Pixel centres are integers."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from psd_perception.errors import PsdError

COEFFICIENT_COUNTS = {"plumb_bob": (5,), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
INVERSION_TOLERANCE_PIXELS = 0.5
RAY_GRID_CELLS = 160
# As a share of the image. Real lenses stay within 0.1, and a K for 1280x720 on a 1920x1080 image is 0.24 off.
FARTHEST_PRINCIPAL_POINT = 0.2


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels, as in sensor_msgs/CameraInfo: fx, fy, cx and cy from K, `lens` and `distortion` from D."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    lens: str = "plumb_bob"
    distortion: tuple[float, ...] = (0.0,) * 5
    cropped: bool = False  # the image is a part of the sensor's, so its principal point may be anywhere

    def __post_init__(self) -> None:
        try:
            # A camera is a key of caches, so NumPy's arrays and a calibration file's lists become plain values.
            plain = {
                "width": round(self.width),
                "height": round(self.height),
                "distortion": tuple(map(float, np.ravel(self.distortion))),
                **{name: float(getattr(self, name)) for name in ("fx", "fy", "cx", "cy")},
            }
        except (TypeError, ValueError, OverflowError) as error:
            raise PsdError("a Camera takes a number for each of width, height, fx, fy, cx and cy") from error
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, *self.distortion))):
            raise PsdError("the calibration holds NaN or infinite values")
        if min(self.width, self.height, self.fx, self.fy) <= 0:
            raise PsdError("the calibration's image size and focal lengths must be above zero")
        if self.lens not in COEFFICIENT_COUNTS:
            raise PsdError(f"distortion model '{self.lens}' is not one of {', '.join(COEFFICIENT_COUNTS)}")
        if len(self.distortion) not in COEFFICIENT_COUNTS[self.lens]:
            counts = " or ".join(map(str, COEFFICIENT_COUNTS[self.lens]))
            raise PsdError(f"{self.lens} takes {counts} coefficients, not {len(self.distortion)}")

    @classmethod
    def from_fov(cls, width: int, height: int, hfov_deg: float) -> "Camera":
        if not 0 < hfov_deg < 180:
            raise PsdError(f"a horizontal field of view must be between 0 and 180 degrees, not {hfov_deg}")
        return cls.centred(width, height, width / 2 / math.tan(math.radians(hfov_deg) / 2))

    @classmethod
    def centred(cls, width: int, height: int, focal: float) -> "Camera":
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    @property
    def is_distorted(self) -> bool:
        # An equidistant lens is no pinhole even when its coefficients are zero.
        return self.lens == "equidistant" or any(self.distortion)

    def check_principal_point(self) -> None:
        """One far from the middle gives away a K for another image size, whose focal lengths are as far out."""
        offset = math.hypot((self.cx + 0.5) / self.width - 0.5, (self.cy + 0.5) / self.height - 0.5)
        if offset > FARTHEST_PRINCIPAL_POINT and not self.cropped:
            raise PsdError(
                f"the calibration's principal point ({self.cx:.0f}, {self.cy:.0f}) is far from the middle of its "
                f"{self.width}x{self.height} image, so it was made for another size; calibrate at the size in use, "
                "or set `cropped` in the calibration if the image really is cut off-centre"
            )

    def resized(self, width: int, height: int) -> "Camera":
        """The same view with another number of pixels."""
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy)

    def project(self, rays: np.ndarray) -> np.ndarray:
        """The pixels (..., 2) of the rays (..., 2), which are x/z and y/z."""
        if not self.is_distorted:
            return rays * np.array([self.fx, self.fy], rays.dtype) + np.array([self.cx, self.cy], rays.dtype)
        flat, distortion = rays.reshape(-1, 1, 2).astype(np.float64), np.array(self.distortion, float)
        if self.lens == "equidistant":
            pixels = cv2.fisheye.distortPoints(flat, self.matrix, distortion)
        else:
            points = np.concatenate([flat, np.ones_like(flat[..., :1])], -1)
            pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), self.matrix, distortion)[0]
        return pixels.reshape(rays.shape).astype(rays.dtype)

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """The inverse of `project`. NaN where the lens model gives no ray in front of the camera."""
        if not self.is_distorted:
            focal, centre = np.array([[self.fx, self.fy], [self.cx, self.cy]], pixels.dtype)
            return (pixels - centre) / focal
        flat, distortion = pixels.reshape(-1, 1, 2).astype(np.float64), np.array(self.distortion, float)
        criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-3)
        if self.lens == "equidistant":
            rays = cv2.fisheye.undistortPoints(flat, self.matrix, distortion)
        else:
            # OpenCV 5 folded undistortPointsIter into undistortPoints.
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            rays = undistort(flat, self.matrix, distortion, R=None, P=None, criteria=criteria)
        rays[~(np.abs(self.project(rays) - flat).max(-1) < INVERSION_TOLERANCE_PIXELS)] = np.nan
        return rays.reshape(pixels.shape).astype(pixels.dtype)

    def pixels(self) -> np.ndarray:
        """Height x width x 2: every pixel's own column and row."""
        columns, rows = np.arange(self.width, dtype=np.float32), np.arange(self.height, dtype=np.float32)
        return np.dstack(np.meshgrid(columns, rows))

    def rays(self) -> np.ndarray:
        """Height x width x 2: every pixel's x/z and y/z."""
        if not self.is_distorted:
            return self.unproject(self.pixels())
        # Inverting a lens is slow and the result is smooth, so it is interpolated from a grid that
        # reaches one cell past the image.
        step = max(1, max(self.width, self.height) // RAY_GRID_CELLS)
        axes = [(np.arange(-1, n // step + 2, dtype=np.float32) + 0.5) * step - 0.5 for n in (self.width, self.height)]
        fine = cv2.resize(self.unproject(np.dstack(np.meshgrid(*axes))), None, fx=step, fy=step)
        return fine[step : step + self.height, step : step + self.width].copy()

    def points(self, depth: np.ndarray) -> np.ndarray:
        """Height x width x 3 points in the optical frame."""
        return np.dstack([self.rays() * depth[..., None], depth])
