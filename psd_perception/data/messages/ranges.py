"""Measured points from a LaserScan or a PointCloud2, whether from rclpy or from a bag."""

from typing import Any

import numpy as np

from psd_perception.errors import PsdError

FLOAT_TYPES = {7: "f4", 8: "f8"}  # PointField's codes
MOST_POINTS = 20000
SIMULTANEOUS_SECONDS = 0.15  # a small robot does not get far in this time
CLOUD_AGE_SECONDS = 2.0


def oldest_usable_seconds(message: Any) -> float:
    """A scan is of one moment. Landmarks stay where they are, and are sent less often."""
    return SIMULTANEOUS_SECONDS if hasattr(message, "ranges") else CLOUD_AGE_SECONDS


def range_points(message: Any) -> np.ndarray:
    """N x 3 points in the message's frame."""
    if hasattr(message, "ranges"):
        ranges = np.asarray(message.ranges, float)
        # Many lidars say "no return" with the largest range, or with zero.
        (hits,) = np.nonzero((ranges > message.range_min) & (ranges < message.range_max))
        angles = message.angle_min + message.angle_increment * hits
        return np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)]) * ranges[hits, None]
    if not message.height * message.width:
        return np.empty((0, 3))
    fields, order = {field.name: field for field in message.fields}, ">" if message.is_bigendian else "<"
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    try:
        axes = [
            np.ndarray(shape, order + FLOAT_TYPES[fields[name].datatype], message.data, fields[name].offset, strides)
            for name in "xyz"
        ]
    except (KeyError, TypeError, ValueError) as error:
        raise PsdError(f"the cloud of ranges needs float x, y and z fields that fit its data ({error})") from error
    step = 1 + axes[0].size // MOST_POINTS
    return np.column_stack([axis.ravel()[::step] for axis in axes]).astype(float)
