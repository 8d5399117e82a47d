"""Bundle adjustment of a few views, each of which also has a rough depth, of unknown scale, for its points.

Poses are K x 4 x 4 camera_from_world, and points N x 3. Sightings are K x N x 3: x/z, y/z and the rough log depth,
or NaN where a view did not see a point. `noise` is the standard deviation of each of those three.
"""

import numpy as np

from psd_perception.geometry import rigid
from psd_perception.geometry.resection import NEAREST_M

VIEW_UNKNOWNS = 7  # shift, turn, and the log scale of its rough depth
VIEW_DAMPING, POINT_DAMPING, FIXED = 1.0, 0.1, 1e9
# p @ CROSS, as a 3 x 3 matrix, takes a small turn to the way that it moves the point p.
CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(3, 9)


def _linearise(
    poses: np.ndarray, points: np.ndarray, sightings: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted errors, K x N x 3 x 1, and their derivatives by each view's unknowns, K x N x 3 x 7."""
    local = points @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3]
    seen = np.isfinite(sightings[..., 0]) & (local[..., 2] > NEAREST_M)
    inverse = 1 / np.where(seen, local[..., 2], 1)[..., None]
    rays = local[..., :2] * inverse
    errors = np.where(seen[..., None], np.concatenate([rays, -np.log(inverse)], -1) - sightings, 0)
    for view_errors, view_seen in zip(errors, seen, strict=True):
        view_errors[:, 2] -= np.median(view_errors[view_seen, 2]) if view_seen.any() else 0
    # Cauchy weights, so that a lost track or a moving thing has little say.
    squares = np.square(errors / noise)
    squares[..., :2] = squares[..., :2].mean(-1, keepdims=True)
    weights = (seen[..., None] / noise / np.sqrt(1 + squares))[..., None]
    by_shift = np.eye(3) * inverse[..., None]
    by_shift[..., :2, 2] = -rays * inverse
    by_scale = np.broadcast_to([[0], [0], [-1]], weights.shape)
    by_turn = by_shift @ (local @ CROSS).reshape(by_shift.shape)
    derivatives = np.concatenate([by_shift, by_turn, by_scale], -1)
    return errors[..., None] * weights, derivatives * weights


def adjust(
    poses: np.ndarray, points: np.ndarray, sightings: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One Gauss-Newton step for the poses and the points. The first view stays put, and so does the scale in it."""
    views = np.arange(len(poses))
    errors, by_view = _linearise(poses, points, sightings, noise)
    by_point = by_view[..., :3] @ poses[:, None, :3, :3]
    stacked = by_view.reshape(len(poses), -1, VIEW_UNKNOWNS).swapaxes(1, 2)
    blocks = stacked @ stacked.swapaxes(1, 2) + VIEW_DAMPING * np.eye(VIEW_UNKNOWNS)
    gradient = (stacked @ errors.reshape(len(poses), -1, 1)).ravel()
    blocks[0] += FIXED * np.eye(VIEW_UNKNOWNS)
    curvature = np.zeros((len(poses), VIEW_UNKNOWNS) * 2)
    curvature[views, :, views] = blocks
    # The points are eliminated first, each by its own 3 x 3 block (the Schur complement).
    point_inverse = np.linalg.inv((by_point.swapaxes(2, 3) @ by_point).sum(0) + POINT_DAMPING * np.eye(3))
    point_gradient = (by_point.swapaxes(2, 3) @ errors).sum(0)
    coupling = (by_view.swapaxes(2, 3) @ by_point).swapaxes(0, 1).reshape(len(points), len(gradient), 3)
    solved = coupling @ point_inverse
    reduced = curvature.reshape(len(gradient), -1) - np.tensordot(solved, coupling, ((0, 2), (0, 2)))
    steps = np.linalg.solve(reduced, (solved @ point_gradient).sum(0)[:, 0] - gradient)
    points = points - (point_inverse @ (point_gradient + coupling.swapaxes(1, 2) @ steps[:, None]))[..., 0]
    return np.stack(list(map(rigid.apply_increment, poses, steps.reshape(len(poses), -1)))), points
