"""What stands in the robot's way, and which directions are known to be free."""

from dataclasses import dataclass

import numpy as np

from psd_perception.geometry import rigid
from psd_perception.geometry.cloud import picked
from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.pipeline.sightlines import BEARING_STEP, Sightlines, to_polar

BEARINGS = 360
FARTHEST_M = 1e4
LEAST_POINTS = 3  # on one bearing, for a return
# How far a point's height may be out, as a share of the camera's.
FLOOR_TOLERANCE, DROP_TOLERANCE = 0.25, 0.4
DROP_M, DROP_SLOPE = 0.08, 0.012  # a point this far below the floor, and so much more for each metre away, is no floor
HORIZON_CELLS = 1.5  # the floor's far end is only known to so many pixels


@dataclass(frozen=True)
class Scan:
    """Ranges in the floor's level frame. As in REP 117: +Inf free, -Inf too near to measure, NaN unknown."""

    angle_min: float
    ranges: np.ndarray
    range_min: float
    range_max: float

    @property
    def angles(self) -> np.ndarray:
        return self.angle_min + BEARING_STEP * np.arange(len(self.ranges))


def bearings_and_ranges(points: np.ndarray, floor: Floor) -> tuple[np.ndarray, np.ndarray]:
    """Each point's whole number of BEARING_STEPs to the left, and its distance along the floor."""
    return to_polar(*(points @ axis for axis in floor.camera_from_level[:3, :2].T.astype(points.dtype)))


def kth_nearest(bins: np.ndarray, ranges: np.ndarray, count: int, rank: int = LEAST_POINTS) -> np.ndarray:
    """For each of `count` bins the rank-th smallest range, or Inf. A stray point is no obstacle."""
    # One key of bin and range sorts several times as fast as two.
    keys, sizes = (
        np.sort(bins * (4 * FARTHEST_M) + ranges.clip(-FARTHEST_M, FARTHEST_M)),
        np.bincount(bins, None, count),
    )
    nearest, enough = np.full(count, np.inf, np.float32), np.flatnonzero(sizes >= rank)
    nearest[enough] = keys[(np.cumsum(sizes) - sizes + rank - 1)[enough]] - enough * (4 * FARTHEST_M)
    return nearest


def _one_per_voxel(points: np.ndarray, size: float) -> np.ndarray:
    """The first in each. np.unique finds the same ones with a stable sort, which takes several times as long."""
    if not len(points):
        return points
    x, y, z = np.floor(points / size).astype(np.int64).T
    voxels = (x << 42) + (y << 21) + z
    order = voxels.argsort()
    voxels = voxels.take(order)
    starts = np.concatenate([[0], np.flatnonzero(voxels[1:] != voxels[:-1]) + 1])
    return points.take(np.minimum.reduceat(order, starts), 0)


class Surroundings:
    """Sorts the pixels into floor, obstacles, and what cannot be told."""

    def __init__(
        self, estimate: Estimate, sure: np.ndarray, trusted: np.ndarray, floor: Floor, settings: PipelineSettings
    ) -> None:
        """`sure` is where the model does not doubt its depth, and `trusted` the part of that off the edges."""
        self._estimate, self._sure, self._floor, self._settings = estimate, sure, floor, settings
        self._blur = HORIZON_CELLS / estimate.camera.fx / floor.camera_height
        sightlines = Sightlines.of(estimate.camera, floor)
        heights = floor.camera_height - sightlines.descents * estimate.depth
        self._bearings, self._ranges = sightlines.bearings, sightlines.ranges * estimate.depth
        seen = self._bearings[estimate.visible]
        self._first = int(seen.min())
        self._count = int(seen.max()) - self._first + 1
        low = heights < settings.obstacle_min_height
        # The floor is often predicted a little too high, and must not become a wall for that.
        near_floor = heights < max(FLOOR_TOLERANCE * floor.camera_height, settings.obstacle_min_height)
        flat = ~(estimate.upness(floor.up) < 0.7)
        deepest = min(DROP_M, DROP_TOLERANCE * floor.camera_height) + DROP_SLOPE * self._ranges
        self._drop = estimate.visible & ~estimate.flying & (heights < -deepest)
        self._ground = estimate.visible & ~self._drop & flat & (low | (estimate.labelled_floor & near_floor))
        in_the_way = estimate.visible & ~self._ground & ~low & (heights < settings.obstacle_max_height)
        # A thin thing is all edge. Its points are too rough for the cloud, but the scan must not miss it.
        self._obstacle, self._blocking, self._doubtful = in_the_way & trusted, in_the_way & sure, in_the_way & ~sure
        # Where each ray meets the true floor. Nothing that it shows can be farther.
        with np.errstate(divide="ignore"):
            self._floor_ranges = sightlines.ranges * floor.camera_height / np.maximum(sightlines.descents, 0)

    def obstacles(self, known_drops: np.ndarray | None = None) -> np.ndarray:
        """N x 3 points in the optical frame, one for each occupied voxel. A known drop has a kerb along its edge."""
        estimate, range_max = self._estimate, self._settings.obstacle_max_range
        near = self._obstacle & (self._ranges < range_max)
        points = picked(estimate.points, near)
        if known_drops is not None:
            edges = self._edges_in_view(known_drops)
            kerb = self._floor_points(np.flatnonzero(edges < range_max), edges[edges < range_max])
            kerb += self._settings.obstacle_min_height * self._floor.up
            points = np.concatenate([points, kerb], dtype=np.float32)
        return _one_per_voxel(points, self._settings.voxel_size)

    def drop_edges(self) -> np.ndarray:
        """N x 3 points in the optical frame, one on each bearing on which the floor is seen to run up to a drop."""
        brinks, ground, blocked = self._nearest(
            (self._drop, self._floor_ranges), (self._ground, self._floor_ranges), (self._blocking, self._ranges)
        )
        is_edge = (ground < brinks) & (brinks < np.minimum(blocked, self._settings.obstacle_max_range))
        return self._floor_points(np.flatnonzero(is_edge), brinks[is_edge])

    def _floor_points(self, beams: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        angles, heights = (beams + self._first) * BEARING_STEP, np.full(len(beams), -self._floor.camera_height)
        level = np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles), heights])
        return rigid.apply(self._floor.camera_from_level, level)

    def _edges_in_view(self, known_drops: np.ndarray | None) -> np.ndarray:
        if known_drops is None:
            return np.full(self._count, np.inf)
        return self._nearer_by_blur(known_drops[self._first + np.arange(self._count)])

    def _nearer_by_blur(self, floor_ranges: np.ndarray | float) -> np.ndarray:
        """From a low camera, the last metre of the floor lies within one pixel."""
        return np.asarray(floor_ranges / (1 + np.minimum(floor_ranges, FARTHEST_M) * self._blur))

    def _nearest(self, *kinds: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """For each kind, which is a mask and an image of ranges, a row with the nearest on each bearing."""
        bins = [self._bearings[pixels] + (row * self._count - self._first) for row, (pixels, _) in enumerate(kinds)]
        ranges = np.concatenate([ranges[pixels] for pixels, ranges in kinds])
        return kth_nearest(np.concatenate(bins), ranges, len(kinds) * self._count).reshape(len(kinds), -1)

    def scan(self, range_min: float, known_drops: np.ndarray | None = None) -> Scan:
        """`known_drops` has a range or Inf for each of all BEARINGS, from straight ahead."""
        range_max = self._settings.obstacle_max_range
        # A range also says that the way up to it is free, so it errs on the near side.
        cautious = self._ranges * np.exp(-self._settings.scan_margin * self._estimate.depth_error)
        blocked, doubtful, drops, floor_end = self._nearest(
            (self._blocking, cautious),
            (self._doubtful, cautious),
            (self._drop, self._floor_ranges),
            (self._ground & self._sure, -self._floor_ranges),
        )
        # Unknown would not take back floor that an earlier scan called free, so a known edge is a return.
        returns = np.minimum(blocked, self._edges_in_view(known_drops))
        doubts, floor_reach = np.minimum(doubtful, drops), -floor_end
        # Seeing no obstacle is not enough: the floor must be seen to run on to the end of the range.
        far_enough = self._nearer_by_blur(range_max)
        ranges = np.where(returns < range_max, returns, np.where(floor_reach >= far_enough, np.inf, np.nan))
        ranges[doubts < 0.85 * np.minimum(returns, range_max)] = np.nan
        ranges[returns < range_min] = -np.inf
        return Scan(self._first * BEARING_STEP, ranges.astype(np.float32), range_min, range_max)
