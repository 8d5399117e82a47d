"""One image from a camera."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from psd_perception.errors import PsdError, check_type
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor

ROTATION_TOLERANCE = 0.01  # leaves room for a matrix that was written with three decimals


@dataclass(frozen=True)
class Frame:
    """An image, and what is known of the camera that took it."""

    image: np.ndarray  # height x width x 3 RGB bytes
    camera: Camera | None = None  # without one there is no depth
    stamp_ns: int = 0  # 0: not part of a sequence
    name: str = ""
    floor: Floor | None = None  # gives the scale, obstacles and the scan, and tells which way up the image is
    ranges: np.ndarray | None = None  # N x 3 measured points, in the optical frame
    odometry: np.ndarray | None = None  # 4 x 4 odom_from_camera: the optical frame's pose, from wheels or a VIO

    def __post_init__(self) -> None:
        check_type(self.image, np.ndarray, "a Frame's image is a NumPy array, such as read_image returns")
        check_type(self.camera, Camera | None, "a Frame's camera is a Camera(width, height, fx, fy, cx, cy)")
        check_type(self.stamp_ns, Real, "a Frame's stamp_ns is a number of nanoseconds")
        check_type(self.floor, Floor | None, "a Frame's floor is a Floor(up, camera_height)")
        check_type(self.ranges, np.ndarray | None, "a Frame's ranges are a NumPy array")
        if self.ranges is not None and self.ranges.shape[1:] != (3,):
            raise PsdError(f"a Frame's ranges are N x 3 points, not {self.ranges.shape}")
        if self.odometry is not None:
            _check_odometry(self.odometry)
        if self.image.dtype != np.uint8 or self.image.shape[2:] != (3,) or not self.image.size:
            raise PsdError(f"an image is height x width x 3 of uint8, not {self.image.shape} of {self.image.dtype}")
        height, width = self.image.shape[:2]
        if self.camera and (self.camera.width, self.camera.height) != (width, height):
            raise PsdError(f"the camera is {self.camera.width}x{self.camera.height}, but the image is {width}x{height}")
        if self.camera:
            self.camera.check_principal_point()


def _check_odometry(pose: np.ndarray) -> None:
    rule = "a Frame's odometry is the optical frame's pose as a 4 x 4 NumPy array"
    check_type(pose, np.ndarray, rule)
    if pose.shape != (4, 4) or pose.dtype.kind not in "fiu":
        raise PsdError(f"{rule}, not {pose.shape} of {pose.dtype}")
    if not np.isfinite(pose).all():
        raise PsdError("a Frame's odometry has NaN or infinite values; give None while the pose is not known")
    if np.abs(pose[3] - (0, 0, 0, 1)).max() > ROTATION_TOLERANCE:
        raise PsdError(f"a Frame's odometry ends in the row 0 0 0 1, not {pose[3].tolist()}; is it transposed?")
    rotation = pose[:3, :3]
    if np.abs(rotation.T @ rotation - np.eye(3)).max() > ROTATION_TOLERANCE or np.linalg.det(rotation) < 0:
        raise PsdError("a Frame's odometry is a rotation and a shift, but this one scales, shears or mirrors")
