"""The motion between two views, from rays to the same points and a rough measurement of it."""

import cv2
import numpy as np

ROUNDS = 5
HINT_REACH = 6.0  # in standard deviations; a hint that is farther off than this soon has no say


def _skew(vector: np.ndarray) -> np.ndarray:
    """`points @ _skew(v)` is each point's cross product with v."""
    x, y, z = vector
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def refine_motion(
    guess: np.ndarray, hint: np.ndarray, rays: np.ndarray, other_rays: np.ndarray, errors: tuple[float, float, float]
) -> np.ndarray:
    """other_from_this, near `guess` and with its length, from Sampson's distances and the turn and direction of `hint`.

    Rays are N x 2 (x/z, y/z). `errors` are the standard deviations of a ray, and of the hint's turn and direction.
    """
    ours, theirs = (np.column_stack([each, np.ones(len(each))]) for each in (rays, other_rays))
    length, hinted = np.linalg.norm(guess[:3, 3]), hint[:3, 3] / np.linalg.norm(hint[:3, 3])
    turn, direction = guess[:3, :3], guess[:3, 3] / length
    for _ in range(ROUNDS):
        turned, lines = ours @ turn.T, theirs @ _skew(direction)
        slopes = np.square(lines[:, :2]).sum(1) + np.square((turned @ _skew(direction))[:, :2]).sum(1)
        deviations = errors[0] * np.sqrt(slopes + 1e-9)
        misses = (turned * lines).sum(1) / deviations
        by_step = np.hstack([np.cross(turned, lines), np.cross(turned, theirs)]) / deviations[:, None]
        weighted = by_step.T / (1 + np.square(misses))
        off = np.array([cv2.Rodrigues(turn @ hint[:3, :3].T)[0][:, 0], direction - hinted])
        pulls = np.repeat(1 / (np.square(errors[1:]) + np.square(off / HINT_REACH).sum(1)), 3)
        curvature = weighted @ by_step + np.diag(pulls)
        curvature[3:, 3:] += 1e6 * np.outer(direction, direction)  # its length is not to change
        step = -np.linalg.solve(curvature, weighted @ misses + pulls * off.ravel())
        turn, direction = cv2.Rodrigues(step[:3])[0] @ turn, direction + step[3:]
        direction /= np.linalg.norm(direction)
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = turn, length * direction
    return motion
