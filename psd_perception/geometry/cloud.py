"""Organised point clouds."""

from functools import lru_cache

import cv2
import numpy as np

from psd_perception.geometry.camera import Camera

# PCL's PointXYZRGBL without its padding: `rgb` is the bytes B, G, R, A seen as a float.
POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("rgb", "<f4"), ("label", "<u4")])


def times(vectors: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Scales each vector of an image. Broadcasting along so short an axis would take five times as long."""
    return vectors * cv2.merge([factors] * vectors.shape[2])


def picked(vectors: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """`vectors[pixels]` for a mask, in a sixth of the time."""
    return vectors.reshape(-1, vectors.shape[2]).compress(pixels.ravel(), 0)


@lru_cache(maxsize=4)
def _strided_rays(camera: Camera, stride: int) -> np.ndarray:
    return np.ascontiguousarray(camera.rays()[::stride, ::stride].transpose(2, 0, 1))


def make_cloud(camera: Camera, depth: np.ndarray, image: np.ndarray, labels: np.ndarray, stride: int) -> np.ndarray:
    """A POINT for every `stride`-th row and column, in the optical frame. NaN where depth is NaN."""
    every = np.s_[::stride, ::stride]
    z, (across, down) = np.ascontiguousarray(depth[every], np.float32), _strided_rays(camera, stride)
    colours = cv2.cvtColor(image[::stride], cv2.COLOR_RGB2BGRA).view("<u4")[:, ::stride, 0]
    # With an alpha of 255 some colours would be NaN as floats, and readers that skip NaN would drop them.
    colours = np.bitwise_and(colours, 0xFFFFFF, dtype="<u4")
    # Merging writes the cloud once. Filling it field by field would go over all its memory five times.
    fields = (across * z, down * z, z, colours.view("<f4"), labels[every].astype("<u4").view("<f4"))
    return cv2.merge(fields).view(POINT)[..., 0]


def to_ply(cloud: np.ndarray) -> bytes:
    """The cloud's valid points as a binary PLY file."""
    points = cloud[np.isfinite(cloud["z"])]
    fields = [(name, "<f4") for name in "xyz"] + [(name, "u1") for name in ("red", "green", "blue", "label")]
    vertices = np.empty(len(points), fields)
    for name in ("x", "y", "z", "label"):
        vertices[name] = points[name]
    vertices["blue"], vertices["green"], vertices["red"], _ = points["rgb"].copy().view("u1").reshape(-1, 4).T
    properties = "".join(f"property {'uchar' if kind == 'u1' else 'float'} {name}\n" for name, kind in fields)
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}end_header\n"
    return header.encode() + vertices.tobytes()
