"""From a ROS calibration, in a file or a CameraInfo message, to the camera of a given image."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from psd_perception.data.messages.topics import is_rectified_topic
from psd_perception.errors import PsdError, as_path, naming
from psd_perception.geometry.camera import COEFFICIENT_COUNTS, Camera
from psd_perception.settings import read_yaml

ASPECT_TOLERANCE = 0.01


@dataclass(frozen=True)
class Calibration:
    """The fields of sensor_msgs/CameraInfo, unchecked until an image gives them a use."""

    width: int
    height: int
    k: tuple[float, ...]
    p: tuple[float, ...]
    lens: str = "plumb_bob"
    d: tuple[float, ...] = ()
    binning: tuple[int, int] = (0, 0)
    region: tuple[int, int, int, int] = (0, 0, 0, 0)  # x, y, width, height
    cropped: bool = False  # K is of an image that was already cut off-centre

    @classmethod
    def from_message(cls, info: Any) -> "Calibration":
        # ROS 1 spells these fields in capitals.
        k, p, d = (tuple(map(float, getattr(info, name if hasattr(info, name) else name.upper()))) for name in "kpd")
        region = (info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height)
        # do_rectify says that a subwindow was captured. If the region is the whole image, K is of that subwindow.
        cropped = bool(info.roi.do_rectify) and region == (0, 0, info.width, info.height)
        binning = (info.binning_x, info.binning_y)
        return cls(info.width, info.height, k, p, info.distortion_model, d, binning, region, cropped)

    @classmethod
    def of_pinhole(cls, camera: Camera) -> "Calibration":
        return cls(camera.width, camera.height, tuple(camera.matrix.ravel()), (0.0,) * 12, cropped=camera.cropped)

    @classmethod
    def read(cls, path: str | Path) -> "Calibration":
        """Reads the YAML file that camera_calibration writes, and checks that it is usable."""
        document = read_yaml(as_path(path))

        def numbers(name: str, count: int | None = None) -> tuple[float, ...]:
            try:
                values = tuple(map(float, document[name]["data"])) if name in document else (0.0,) * (count or 0)
            except (KeyError, TypeError, ValueError) as error:
                raise PsdError(f"{name} needs a `data` list of numbers") from error
            if count and len(values) != count:
                raise PsdError(f"{name} has {len(values)} numbers, not {count}")
            return values

        with naming(path):
            try:
                width, height = (int(float(document[name])) for name in ("image_width", "image_height"))
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise PsdError("a ROS calibration file has numbers for image_width and image_height") from error
            k, p = numbers("camera_matrix", 9), numbers("projection_matrix", 12)
            lens = str(document.get("distortion_model") or "")
            calibration = cls(
                width, height, k, p, lens, numbers("distortion_coefficients"), cropped=document.get("cropped") is True
            )
            calibration.camera(width, height)
        return calibration

    def camera(self, width: int, height: int, rectified: bool = False) -> Camera:
        """The camera of an image of this size. Raises PsdError rather than guess its focal length."""
        sensor = self._sensor(self.width or width, self.height or height, rectified)
        sensor = replace(sensor, cropped=self.cropped)
        sensor.check_principal_point()
        x, y, *size = self.region
        if all(size) and size != [sensor.width, sensor.height]:
            sensor = replace(sensor, width=size[0], height=size[1], cx=sensor.cx - x, cy=sensor.cy - y, cropped=True)
        binned = (sensor.width // max(self.binning[0], 1), sensor.height // max(self.binning[1], 1))
        stretch = width * binned[1] / max(height * binned[0], 1)
        if abs(stretch - 1) > ASPECT_TOLERANCE:
            raise PsdError(
                f"the calibration is for {binned[0]}x{binned[1]} and the image is {width}x{height}, which is another "
                "shape, so its focal length is unknown; calibrate at the size in use"
            )
        return sensor if (sensor.width, sensor.height) == (width, height) else sensor.resized(width, height)

    def _sensor(self, width: int, height: int, rectified: bool) -> Camera:
        """A raw image is described by K and D, a rectified one by P. Either stands in for a missing other."""
        raw = tuple(self.k[index] for index in (0, 4, 2, 5))
        projected = tuple(self.p[index] for index in (0, 5, 2, 6))
        candidates = (projected, raw) if rectified else (raw, projected)
        # Some drivers send the identity for "not calibrated".
        usable = [values for values in candidates if all(map(math.isfinite, values)) and min(values[:2]) > 1]
        if not usable:
            raise PsdError("the camera is not calibrated: the focal lengths in K and P are zero or NaN")
        fx, fy, cx, cy = usable[0]
        lens = {"": "plumb_bob", "fisheye": "equidistant"}.get(self.lens, self.lens)
        if rectified or (lens != "equidistant" and not any(self.d)):
            return Camera(width, height, fx, fy, cx, cy)
        # Drivers pad the coefficients with zeros, or leave zeros off, whatever the model.
        given = self.d[: max((index + 1 for index, value in enumerate(self.d) if value), default=0)]
        if lens == "plumb_bob" and len(given) > COEFFICIENT_COUNTS[lens][-1]:
            lens = "rational_polynomial"
        count = next((count for count in COEFFICIENT_COUNTS.get(lens, ()) if count >= len(given)), 0)
        return Camera(width, height, fx, fy, cx, cy, lens, given + (0.0,) * (count - len(given)))


@dataclass(frozen=True)
class Intrinsics:
    """Where a frame's camera comes from. What the user states wins over what the source reports."""

    calibration: Calibration | None = None
    hfov_deg: float | None = None
    rectified: bool | None = None  # None: tell from the topic's name

    def __post_init__(self) -> None:
        if self.calibration and self.hfov_deg is not None:
            raise PsdError("give a calibration or a field of view, not both")
        if self.hfov_deg is not None:
            Camera.from_fov(1, 1, self.hfov_deg)

    @property
    def is_stated(self) -> bool:
        return bool(self.calibration) or self.hfov_deg is not None

    def camera(self, width: int, height: int, reported: Calibration | None = None, topic: str = "") -> Camera | None:
        if self.hfov_deg is not None:
            return Camera.from_fov(width, height, self.hfov_deg)
        calibration = self.calibration or reported
        rectified = is_rectified_topic(topic) if self.rectified is None else self.rectified
        return calibration.camera(width, height, rectified) if calibration else None
