"""Builds standard messages from arrays."""

import array

import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header
from vision_msgs.msg import LabelInfo, VisionClass

from psd_perception.geometry.camera import Camera
from psd_perception.network.spec import UNKNOWN_LABEL

FIELD_TYPES = {"f": PointField.FLOAT32, "u": PointField.UINT32}


def _payload(values: np.ndarray) -> array.array:
    # rclpy takes an array.array as it is, and checks anything else byte by byte.
    payload = array.array("B")
    payload.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return payload


def image_message(header: Header, values: np.ndarray, encoding: str) -> Image:
    height, width = values.shape[:2]
    step = values.nbytes // height
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=_payload(values))


def camera_info_message(header: Header, camera: Camera) -> CameraInfo:
    return CameraInfo(
        header=header,
        height=camera.height,
        width=camera.width,
        distortion_model=camera.lens,
        d=list(map(float, camera.distortion)),
        k=camera.matrix.ravel().tolist(),
        r=np.eye(3).ravel().tolist(),
        p=np.column_stack([camera.matrix, np.zeros(3)]).ravel().tolist(),
    )


def cloud_message(header: Header, points: np.ndarray) -> PointCloud2:
    """From rows x columns of records whose fields are four bytes each."""
    fields = [
        PointField(name=name, offset=offset, datatype=FIELD_TYPES[kind.kind], count=1)
        for name, (kind, offset, *_) in (points.dtype.fields or {}).items()
    ]
    return PointCloud2(
        header=header,
        height=points.shape[0],
        width=points.shape[1],
        fields=fields,
        point_step=points.itemsize,
        row_step=points.itemsize * points.shape[1],
        data=_payload(points),
        is_dense=False,
    )


def label_info_message(header: Header, classes: tuple[str, ...]) -> LabelInfo:
    names = [*enumerate(classes, 1), (UNKNOWN_LABEL, "unknown")]
    return LabelInfo(header=header, class_map=[VisionClass(class_id=i, class_name=name) for i, name in names])
