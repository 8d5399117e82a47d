"""Decodes sensor_msgs/Image and CompressedImage, whether they come from rclpy or from a bag."""

import re
import struct
from typing import Any, NamedTuple

import cv2
import numpy as np

from psd_perception.data.images import check_size, decode_image, decode_map, to_bytes, to_metres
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


DEPTH_LAYOUTS = {"16uc1": Layout(1, 2, None), "32fc1": Layout(1, 4, None)}
SAMPLE_TYPES = {1: "u1", 2: "u2", 4: "f4"}
COMPRESSED_DEPTH_HEADER = struct.Struct("<iff")  # the format, and the two constants of its inverse depth
VIDEO_CODECS = {r"[hx]\.?264|avc": "H.264", r"[hx]\.?265|hevc": "H.265", "av1": "AV1", "vp[89]": "VP8 or VP9"}
ANNEX_B_START_CODES = (b"\0\0\1", b"\0\0\0\1")
VIDEO_ADVICE = "decode it to raw or JPEG images first, for example with image_transport's `republish`"


def is_depth_encoding(encoding: str) -> bool:
    return encoding.lower().startswith(tuple(DEPTH_LAYOUTS))


def stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def decode_message(message: Any) -> np.ndarray:
    """Height x width x 3 RGB bytes, which may share the message's memory."""
    encoding = message.format if hasattr(message, "format") else message.encoding
    if is_depth_encoding(encoding):
        raise PsdError(f"'{encoding}' is a depth image; give the colour camera's topic")
    if codec := next((name for pattern, name in VIDEO_CODECS.items() if re.search(pattern, encoding.lower())), None):
        raise PsdError(f"'{encoding}' is {codec} video; {VIDEO_ADVICE}")
    if hasattr(message, "format"):
        return _decode_compressed(message)
    layout = LAYOUTS.get(encoding.lower())
    check_size(message.width, message.height)
    if layout is None:
        raise PsdError(f"encoding '{encoding}' is not one of {', '.join(LAYOUTS)}")
    samples = to_bytes(_samples(message, layout))
    return samples if layout.to_rgb is None else cv2.cvtColor(samples, layout.to_rgb)


def _decode_compressed(message: Any) -> np.ndarray:
    if bytes(message.data[:4]).startswith(ANNEX_B_START_CODES):
        raise PsdError(f"the data of format '{message.format}' is H.264 or H.265 video; {VIDEO_ADVICE}")
    image = decode_image(message.data)
    # compressed_image_transport writes "ORIGINAL; CODEC compressed STORED", with STORED only if it converted.
    original, _, rest = message.format.lower().partition(";")
    stored = rest.partition("compressed")[2].strip() or original.strip()
    if stored.startswith("bayer") and stored in LAYOUTS:
        return cv2.cvtColor(cv2.extractChannel(image, 0), LAYOUTS[stored].to_rgb)
    return image


def decode_depth_message(message: Any) -> np.ndarray:
    """float32 metres, with NaN where unknown."""
    if not hasattr(message, "format"):
        check_size(message.width, message.height)
        if message.encoding.lower() not in DEPTH_LAYOUTS:
            raise PsdError(f"a depth image is 16UC1 or 32FC1, not '{message.encoding}'")
        return to_metres(_samples(message, DEPTH_LAYOUTS[message.encoding.lower()])[..., 0])
    if "compressedDepth" not in message.format:
        return to_metres(decode_map(message.data))
    samples = decode_map(message.data[COMPRESSED_DEPTH_HEADER.size :])
    if message.format.lower().startswith("16uc1"):
        return to_metres(samples)
    _, gain, offset = COMPRESSED_DEPTH_HEADER.unpack_from(message.data)
    return to_metres(np.where(samples > 0, gain / (samples - np.float32(offset)), 0).astype(np.float32))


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
    kind = SAMPLE_TYPES[layout.sample_bytes]
    packed = packed.view((">" if message.is_bigendian else "<") + kind).astype(kind, copy=False)
    return packed.reshape(rows, width, layout.channels)
