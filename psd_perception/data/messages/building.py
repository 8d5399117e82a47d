"""Builds standard ROS messages from arrays, as rclpy's objects or as a bag's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from psd_perception.geometry.camera import Camera
from psd_perception.geometry.rigid import to_pose
from psd_perception.network.spec import UNKNOWN_LABEL

FIELD_TYPES = {"f": 7, "u": 6}  # PointField's FLOAT32 and UINT32


def _bytes_of(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


@lru_cache(maxsize=8)
def _point_fields(point_field: Callable[..., Any], record: np.dtype) -> tuple[Any, ...]:
    return tuple(
        point_field(name=name, offset=offset, datatype=FIELD_TYPES[kind.kind], count=1)
        for name, (kind, offset, *_) in (record.fields or {}).items()
    )


@lru_cache(maxsize=8)
def _quaternion_of(transform: bytes) -> list[float]:
    """Remembered, because a camera that is bolted on sends the same one with every scan."""
    return to_pose(np.frombuffer(transform).reshape(4, 4))[3:]


@dataclass(frozen=True)
class Messages:
    """Messages with one header. They share it and other small parts, so none is to be changed afterwards."""

    type_named: Callable[[str], Callable[..., Any]]  # the constructor, which takes NumPy's arrays
    stamp_ns: int
    frame_id: str

    def make(self, kind: str, **fields: Any) -> Any:
        return self.type_named(kind)(**fields)

    def in_frame(self, frame_id: str) -> "Messages":
        return replace(self, frame_id=frame_id)

    def stamp(self) -> Any:
        return self.make("builtin_interfaces/msg/Time", sec=self.stamp_ns // 10**9, nanosec=self.stamp_ns % 10**9)

    @cached_property
    def _header(self) -> Any:
        return self.make("std_msgs/msg/Header", stamp=self.stamp(), frame_id=self.frame_id)

    def stamped(self, kind: str, **fields: Any) -> Any:
        return self.make(kind, header=self._header, **fields)

    def image(self, values: np.ndarray, encoding: str) -> Any:
        height, width = values.shape[:2]
        layout = {"height": height, "width": width, "step": values.nbytes // height, "is_bigendian": 0}
        return self.stamped("sensor_msgs/msg/Image", **layout, encoding=encoding, data=_bytes_of(values))

    def camera_info(self, camera: Camera) -> Any:
        projection = np.zeros((3, 4))
        projection[:, :3] = camera.matrix
        # Either way the region is the whole image, so a reader that ignores it still gets the right K.
        size = {"height": camera.height * camera.cropped, "width": camera.width * camera.cropped}
        whole = self.make("sensor_msgs/msg/RegionOfInterest", x_offset=0, y_offset=0, **size, do_rectify=camera.cropped)
        return self.stamped(
            "sensor_msgs/msg/CameraInfo",
            height=camera.height,
            width=camera.width,
            distortion_model=camera.lens,
            d=np.array(camera.distortion, float),
            k=projection[:, :3].ravel(),
            r=np.eye(3).ravel(),
            p=projection.ravel(),
            binning_x=0,
            binning_y=0,
            roi=whole,
        )

    def cloud(self, points: np.ndarray, dense: bool = False) -> Any:
        """From rows x columns of records whose fields are four bytes each."""
        return self.stamped(
            "sensor_msgs/msg/PointCloud2",
            height=points.shape[0],
            width=points.shape[1],
            fields=list(_point_fields(self.type_named("sensor_msgs/msg/PointField"), points.dtype)),
            is_bigendian=False,
            point_step=points.itemsize,
            row_step=points.itemsize * points.shape[1],
            data=_bytes_of(points),
            is_dense=dense,
        )

    def laser_scan(self, ranges: np.ndarray, angle_min: float, step: float, limits: tuple[float, float]) -> Any:
        return self.stamped(
            "sensor_msgs/msg/LaserScan",
            angle_min=angle_min,
            angle_max=angle_min + step * (len(ranges) - 1),
            angle_increment=step,
            time_increment=0.0,
            scan_time=0.0,
            range_min=limits[0],
            range_max=limits[1],
            ranges=ranges,
            intensities=np.empty(0, np.float32),
        )

    def label_info(self, classes: tuple[str, ...]) -> Any:
        names = [*enumerate(classes, 1), (UNKNOWN_LABEL, "unknown")]
        class_map = [self.make("vision_msgs/msg/VisionClass", class_id=i, class_name=name) for i, name in names]
        return self.stamped("vision_msgs/msg/LabelInfo", class_map=class_map, threshold=0.0)

    def vector(self, values: np.ndarray) -> Any:
        return self.make("geometry_msgs/msg/Vector3", **dict(zip("xyz", values.tolist(), strict=True)))

    def points(self, values: np.ndarray) -> list[Any]:
        point = self.type_named("geometry_msgs/msg/Point")
        return [point(x=x, y=y, z=z) for x, y, z in values.tolist()]

    def triangles(self, faces: np.ndarray) -> list[Any]:
        triangle = self.type_named("shape_msgs/msg/MeshTriangle")
        return [triangle(vertex_indices=face) for face in faces.astype(np.uint32)]

    def quaternion(self, transform: np.ndarray) -> Any:
        x, y, z, w = _quaternion_of(transform.astype(float).tobytes())
        return self.make("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w)

    def pose(self, transform: np.ndarray) -> Any:
        position = self.points(transform[None, :3, 3])[0]
        return self.make("geometry_msgs/msg/Pose", position=position, orientation=self.quaternion(transform))

    def odometry(self, child: str, frame_from_child: np.ndarray) -> Any:
        """With neither a twist nor a covariance."""
        still, unknown = self.vector(np.zeros(3)), np.zeros(36)
        twist = self.make("geometry_msgs/msg/Twist", linear=still, angular=still)
        return self.stamped(
            "nav_msgs/msg/Odometry",
            child_frame_id=child,
            pose=self.make(
                "geometry_msgs/msg/PoseWithCovariance", pose=self.pose(frame_from_child), covariance=unknown
            ),
            twist=self.make("geometry_msgs/msg/TwistWithCovariance", twist=twist, covariance=unknown),
        )

    def transform(self, child: str, frame_from_child: np.ndarray, valid_for_ns: int = 0) -> Any:
        """A message for /tf or /tf_static. TF does not extrapolate, so one that holds for a while has two stamps."""
        translation, rotation = self.vector(frame_from_child[:3, 3]), self.quaternion(frame_from_child)
        transform = self.make("geometry_msgs/msg/Transform", translation=translation, rotation=rotation)
        moments = [self, replace(self, stamp_ns=self.stamp_ns + valid_for_ns)] if valid_for_ns else [self]
        links = [
            moment.stamped("geometry_msgs/msg/TransformStamped", child_frame_id=child, transform=transform)
            for moment in moments
        ]
        return self.make("tf2_msgs/msg/TFMessage", transforms=links)
