"""Finds the scale of each view at which the surfaces of all of them coincide.

A network misjudges a whole view by several percent. Two views from different places agree only at their true scales,
so the poses correct that. This is point-to-plane ICP whose unknowns are the logarithms of the scales.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.spatial import cKDTree

from psd_perception.geometry import rigid
from psd_perception.mapping.view import View

SAMPLED = np.s_[5::10, 5::10]
NEIGHBOURS, NEIGHBOUR_M = 12, 2.0  # how many views each is compared with, and how far apart their subjects may be
ROUNDS, STEPS = 4, 4  # of pairing points, and of solving for each pairing
SCALE_ERROR = 0.15
MISFIT = 0.015  # of two points that do belong together, as a share of their distance
INDEPENDENT_SHARE = 0.15  # neighbouring points share most of their error
ALIKE_COSINE = 0.8
GRAZING = 0.1  # keeps a surface that is seen edge-on from counting without limit


@dataclass(frozen=True)
class _Surfaces:
    """What a view shows, as rays from its camera and normals, both along the axes of the map frame."""

    rays: np.ndarray
    normals: np.ndarray

    @classmethod
    def of(cls, view: View, pose: np.ndarray) -> "_Surfaces":
        turn = pose[:3, :3].T.astype(np.float32)
        return cls(view.points @ turn, view.normals @ turn)

    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        known = np.isfinite(self.normals[SAMPLED][..., 0])
        return self.rays[SAMPLED][known], self.normals[SAMPLED][known]


def find_scales(views: list[View], poses: list[np.ndarray]) -> np.ndarray:
    """A factor for each view's depth. It is 1 where no other view tells."""
    samples = [_Surfaces.of(view, pose).samples() for view, pose in zip(views, poses, strict=True)]
    centres, neighbours = np.array(poses)[:, :3, 3], _neighbours(samples, np.array(poses))
    logs = np.zeros(len(views))
    for _ in range(ROUNDS):
        points = [rays * np.exp(log) + centre for (rays, _), log, centre in zip(samples, logs, centres, strict=True)]
        matches = []
        for target, sources in enumerate(neighbours):
            # One view's full images at a time, which bounds the memory.
            surfaces = _Surfaces.of(views[target], poses[target])
            source = np.repeat(sources, [len(points[each]) for each in sources])
            rays, normals = (np.concatenate([samples[each][part] for each in sources]) for part in (0, 1))
            places = rigid.apply(np.linalg.inv(poses[target]), np.concatenate([points[each] for each in sources]))
            seen, pixels = views[target].pixels_of(places)
            others, other_normals = surfaces.rays.reshape(-1, 3)[pixels], surfaces.normals.reshape(-1, 3)[pixels]
            alike = (_dot(normals[seen], other_normals) > ALIKE_COSINE) & (source[seen] != target)
            source, rays, others = source[seen][alike], rays[seen][alike], others[alike]
            normals = (normals[seen] + other_normals)[alike] / 2
            across = _dot(normals, centres[source] - centres[target])
            along = [_dot(normals, rays), _dot(normals, others), _dot(rays, rays), _dot(others, others)]
            matches.append(np.array([source, np.full(len(source), target), across, *along], np.float32))
        logs = _solve(np.concatenate(matches, axis=1), logs)
    return np.exp(logs)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)


def _neighbours(samples: list[tuple[np.ndarray, np.ndarray]], poses: np.ndarray) -> list[np.ndarray]:
    """For each view: itself, and others spread evenly over those that look the same way at the same place."""
    subjects = poses[:, :3, 3] + [np.median(rays, axis=0) if len(rays) else np.zeros(3) for rays, _ in samples]
    tree, chosen = cKDTree(subjects), []
    for index, subject in enumerate(subjects):
        near = np.sort(tree.query_ball_point(subject, NEIGHBOUR_M))
        near = near[poses[near, :3, 2] @ poses[index, :3, 2] > 0]
        chosen.append(np.union1d(np.random.default_rng(index).permutation(near)[:NEIGHBOURS], index))
    return chosen


def _solve(matches: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """Gauss-Newton steps with Geman and McClure's weights."""
    pairs, across, heights, squares = matches[:2].astype(int), matches[2], matches[3:5], matches[5:]
    signs, rows = np.array([[1], [-1]]), np.tile(np.arange(len(across)), 2)
    for _ in range(STEPS):
        scales = np.exp(logs)[pairs]
        # A misfit in metres would shrink with the views, so it is a share of their size.
        sizes = (np.square(heights) + GRAZING * squares) * np.square(scales)
        size = np.sqrt(sizes.sum(0))
        misfits = ((signs * heights * scales).sum(0) + across) / size
        slopes = (signs * heights * scales - misfits * sizes / size) / size
        weights = INDEPENDENT_SHARE / np.square(MISFIT + np.square(misfits) / MISFIT)
        jacobian = sparse.csr_matrix((slopes.ravel(), (rows, pairs.ravel())), shape=(len(across), len(logs)))
        hessian = jacobian.T @ jacobian.multiply(weights[:, None]) + sparse.identity(len(logs)) / SCALE_ERROR**2
        logs = logs - cg(hessian, jacobian.T @ (weights * misfits) + logs / SCALE_ERROR**2, atol=0)[0]
    return logs
