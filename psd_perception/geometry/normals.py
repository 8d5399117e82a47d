"""Surface normals: fitted to measured depth, and moved from one camera's view to another's."""

import cv2
import numpy as np

from psd_perception.geometry.camera import Camera

PLANE_TOLERANCE = 0.01


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scales an image of 3-vectors to length 1."""
    lengths = np.sqrt(cv2.transform(vectors * vectors, np.ones((1, 3))))
    with np.errstate(invalid="ignore"):
        return vectors / cv2.cvtColor(lengths, cv2.COLOR_GRAY2RGB)


def normal_transform(source: Camera, target: Camera) -> np.ndarray:
    """The matrix that turns normals read as if `source` took a picture into those for `target`.

    The picture fixes each plane's vanishing line l, and the plane's normal is Kᵀl.
    """
    return np.asarray(target.matrix.T @ np.linalg.inv(source.matrix).T)


def fit_normals(depth: np.ndarray, camera: Camera, window: int) -> np.ndarray:
    """Unit normals that face the camera, or NaN where the depth in the window is no plane.

    Inverse depth is linear in the pixel coordinates on a plane, so the fit is a few filters.
    """
    inverse = 1 / depth
    offsets = np.arange(window, dtype=np.float32) - window // 2
    average, slope = np.full(window, 1 / window, np.float32), offsets / np.square(offsets).sum()
    centre = cv2.sepFilter2D(inverse, -1, average, average)
    across, down = cv2.sepFilter2D(inverse, -1, slope, average), cv2.sepFilter2D(inverse, -1, average, slope)
    explained = centre**2 + (across**2 + down**2) * offsets.var()
    unexplained = cv2.sepFilter2D(inverse**2, -1, average, average) - explained
    pixels = camera.pixels()
    line = np.dstack([across, down, centre - across * pixels[..., 0] - down * pixels[..., 1]])
    normals = unit(cv2.transform(line, -camera.matrix.T))
    normals[~(unexplained < (PLANE_TOLERANCE * centre) ** 2)] = np.nan
    return normals
