"""Decodes sensor_msgs/Image and CompressedImage, whether they come from rclpy or from a bag."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from psd_perception.data.images import check_size, decode_image, to_bytes
from psd_perception.errors import PsdError


class Layout(NamedTuple):
    channels: int
    sample_bytes: int
    to_rgb: int | None
    chroma_plane: bool = False  # half as many rows again follow the image


_COLOUR_ORDERS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    # OpenCV names a Bayer pattern by its second row, and ROS by its first.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
LAYOUTS = {
    f"{order}{bits}": Layout(channels, bits // 8, to_rgb)
    for order, (channels, to_rgb) in _COLOUR_ORDERS.items()
    for bits in (8, 16)
}
LAYOUTS |= {
    "8uc1": LAYOUTS["mono8"],
    "8uc3": LAYOUTS["bgr8"],
    "8uc4": LAYOUTS["bgra8"],
    **dict.fromkeys(["yuv422", "uyvy"], Layout(2, 1, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], Layout(2, 1, cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": Layout(1, 1, cv2.COLOR_YUV2RGB_NV12, chroma_plane=True),
    "nv21": Layout(1, 1, cv2.COLOR_YUV2RGB_NV21, chroma_plane=True),
}


def is_depth_encoding(encoding: str) -> bool:
    return encoding.lower().startswith(("16uc1", "32fc1"))


def stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def decode_message(message: Any) -> np.ndarray:
    """Height x width x 3 RGB bytes, which may share the message's memory."""
    encoding = message.format if hasattr(message, "format") else message.encoding
    if is_depth_encoding(encoding):
        raise PsdError(f"'{encoding}' is a depth image; give the colour camera's topic")
    if hasattr(message, "format"):
        return decode_image(message.data)
    layout = LAYOUTS.get(encoding.lower())
    check_size(message.width, message.height)
    if layout is None:
        raise PsdError(f"encoding '{encoding}' is not one of {', '.join(LAYOUTS)}")
    samples = to_bytes(_samples(message, layout))
    return samples if layout.to_rgb is None else cv2.cvtColor(samples, layout.to_rgb)


def _samples(message: Any, layout: Layout) -> np.ndarray:
    width, height, step = message.width, message.height, message.step
    described = f"a {width}x{height} {message.encoding} image"
    if ((layout.channels == 2 or layout.chroma_plane) and width % 2) or (layout.chroma_plane and height % 2):
        raise PsdError(f"{described} cannot exist, as that encoding shares colour between pairs of pixels")
    rows, row_bytes = height * 3 // 2 if layout.chroma_plane else height, width * layout.channels * layout.sample_bytes
    if layout.chroma_plane and step * height == len(message.data) == rows * width:
        step = width  # some drivers spread the chroma plane's bytes over `step`
    if step < row_bytes:
        raise PsdError(f"{described} needs {row_bytes} bytes a row, but its step is {step}")
    if len(message.data) < (rows - 1) * step + row_bytes:
        raise PsdError(f"{described} with step {step} needs {rows * step} bytes, but has {len(message.data)}")
    packed = np.ascontiguousarray(np.ndarray((rows, row_bytes), np.uint8, message.data, strides=(step, 1)))
    if layout.sample_bytes == 2:
        packed = packed.view(">u2" if message.is_bigendian else "<u2").astype(np.uint16, copy=False)
    return packed.reshape(rows, width, layout.channels)
