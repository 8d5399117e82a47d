"""Follows corners through a video, and picks the keyframes in which they are recorded.

Optical flow from frame to frame drifts, and the drift would pass for a property of the lens. So each corner is also
aligned, by an affine warp, with its patch in the keyframe that first showed it (Shi and Tomasi, CVPR 1994).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from psd_perception.pipeline.scale.corners import principal_slopes

MOST_CORNERS = 400
SPACINGS_ACROSS = 45
FAINTEST_SLOPE = 0.7  # in grey levels a pixel, in a corner's weaker direction; less is noise
LEAST_ROUNDNESS = 0.1  # of the squared slopes in the two directions; less is an edge, along which a corner would slide
KEYFRAME_SHIFT = 0.03  # the corners' median movement since the last keyframe, as a share of the image's longer side
KEYFRAME_SURVIVORS = 0.7
PATCH_REACH = 6  # pixels
ALIGNMENT_STEPS = 4
WARP_DAMPING = 0.05  # holds the part of a warp that a patch's texture leaves open
LEAST_CORRELATION = 0.85
LARGEST_ALIGNMENT_PIXELS = 1.5
LARGEST_STRETCH = 2.0

_SPAN = np.arange(-PATCH_REACH, PATCH_REACH + 1, dtype=np.float32)
_PATCH = np.dstack([*np.meshgrid(_SPAN, _SPAN), np.ones((len(_SPAN),) * 2, np.float32)]).reshape(-1, 3)


@dataclass(frozen=True)
class Sightings:
    """The corners in one keyframe."""

    tracks: np.ndarray  # N numbers, which a corner keeps from one keyframe to the next
    pixels: np.ndarray  # N x 2


def _sample(image: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """A flat patch for each 2 x 3 warp."""
    return cv2.remap(image, _PATCH @ warps.swapaxes(1, 2), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _normalised(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With no mean and unit contrast, which takes out changes of exposure. Also the contrast."""
    contrast = patches.std(1, keepdims=True) + np.float32(1e-3)
    return (patches - patches.mean(1, keepdims=True)) / contrast, contrast


class CornerTracker:
    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(1)
        self._previous: np.ndarray | None = None
        self._next_track = self._count_at_keyframe = 0
        self._corners = np.empty(
            0,
            [
                ("track", int),
                ("warp", np.float32, (2, 3)),  # from the patch to the image
                ("at_keyframe", np.float32, 2),
                ("patch", np.float32, len(_PATCH)),
                ("solver", np.float32, (6, len(_PATCH))),  # from a patch's differences to a change of its warp
            ],
        )

    def track(self, grey: np.ndarray) -> Sightings | None:
        """The corners in the next image, if it is a keyframe."""
        smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.7)
        if len(self._corners):
            self._follow(grey, smooth)
        self._previous, corners = grey, self._corners
        if len(corners) > KEYFRAME_SURVIVORS * self._count_at_keyframe:
            shifts = np.linalg.norm(corners["warp"][..., 2] - corners["at_keyframe"], axis=1)
            if np.median(shifts) < KEYFRAME_SHIFT * max(grey.shape):
                return None
        self._corners = corners = np.concatenate([corners, self._new_corners(smooth)])
        corners["at_keyframe"], self._count_at_keyframe = corners["warp"][..., 2], len(corners)
        return Sightings(corners["track"].copy(), corners["at_keyframe"].astype(float)) if len(corners) else None

    def _follow(self, grey: np.ndarray, smooth: np.ndarray) -> None:
        corners, flow = self._corners, self._flow.calc(self._previous, grey, None)
        # The flow around a corner predicts its warp. Half of that change is taken, since an edge may be near.
        moved = _sample(flow, corners["warp"]).swapaxes(1, 2) @ np.linalg.pinv(_PATCH).T
        warps = corners["warp"] + moved * np.array([0.5, 0.5, 1], np.float32)
        starts = np.ascontiguousarray(corners["warp"][..., 2])
        warps[..., 2] = guessed = cv2.calcOpticalFlowPyrLK(
            self._previous, grey, starts, warps[..., 2].copy(), winSize=(13, 13), maxLevel=1,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )[0]  # fmt: skip
        for _ in range(ALIGNMENT_STEPS):
            differences = _normalised(_sample(smooth, warps))[0] - corners["patch"]
            warps -= warps[..., :2] @ (corners["solver"] @ differences[..., None]).reshape(-1, 2, 3)
        pixels, stretches = warps[..., 2], np.linalg.svd(warps[..., :2], compute_uv=False)
        kept = (_normalised(_sample(smooth, warps))[0] * corners["patch"]).mean(1) > LEAST_CORRELATION
        kept &= np.linalg.norm(pixels - guessed, axis=1) < LARGEST_ALIGNMENT_PIXELS
        kept &= (stretches[:, 0] < LARGEST_STRETCH) & (stretches[:, 1] > 1 / LARGEST_STRETCH)
        kept &= ((pixels >= PATCH_REACH) & (pixels < np.array(grey.shape[::-1]) - PATCH_REACH - 1)).all(1)
        corners["warp"] = warps
        self._corners = corners[kept]

    def _new_corners(self, smooth: np.ndarray) -> np.ndarray:
        slopes = np.gradient(smooth)[::-1]
        found = self._find_corners(*slopes)
        if not len(found):
            return self._corners[:0]
        corners = np.zeros(len(found), self._corners.dtype)
        corners["track"] = self._next_track + np.arange(len(found))
        self._next_track += len(found)
        corners["warp"][..., :2], corners["warp"][..., 2] = np.eye(2), found
        corners["patch"], contrast = _normalised(_sample(smooth, corners["warp"]))
        by_shift = [_sample(slope, corners["warp"]) / contrast for slope in slopes]
        by_warp = np.concatenate([each[:, None] * _PATCH.T for each in by_shift], 1)
        by_warp -= by_warp.mean(2, keepdims=True)
        curvature = by_warp @ by_warp.swapaxes(1, 2)
        damping = WARP_DAMPING * np.einsum("nii->n", curvature)[:, None, None] / 4 * np.diag([1, 1, 1e-4] * 2)
        corners["solver"] = np.linalg.solve(curvature + damping + 1e-6 * np.eye(6), by_warp)
        return corners

    def _find_corners(self, across: np.ndarray, down: np.ndarray) -> np.ndarray:
        """The strongest N x 2 that are clear of those being followed, from the image's slopes."""
        xx, xy, yy = (cv2.GaussianBlur(each, (0, 0), PATCH_REACH / 2.5) for each in (across**2, across * down, down**2))
        (weaker, stronger), margin = principal_slopes(xx, xy, yy), PATCH_REACH + 1
        peaks = (weaker == cv2.dilate(weaker, None)) & (weaker > FAINTEST_SLOPE**2)
        peaks &= weaker > LEAST_ROUNDNESS * stronger
        free, spacing = np.zeros(peaks.shape, np.uint8), max(peaks.shape) // SPACINGS_ACROSS
        free[margin:-margin, margin:-margin] = 1
        for centre in np.rint(self._corners["warp"][..., 2]).astype(int).tolist():
            cv2.circle(free, centre, spacing, 0, cv2.FILLED)
        found: list[tuple[int, int]] = []
        for row, column in np.argwhere(peaks)[np.argsort(-weaker[peaks])].tolist():
            if free[row, column] and len(found) + len(self._corners) < MOST_CORNERS:
                found.append((column, row))
                cv2.circle(free, (column, row), spacing, 0, cv2.FILLED)
        return np.array(found, np.float32)
