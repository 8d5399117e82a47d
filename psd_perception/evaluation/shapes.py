"""Scores the mesh network on shapes that were kept out of its training."""

import numpy as np
from scipy.spatial import KDTree

from psd_perception.datasets.shapes.features import see_shape
from psd_perception.datasets.shapes.shape_set import ShapeSet
from psd_perception.errors import PsdError
from psd_perception.evaluation.metrics import Means
from psd_perception.evaluation.result import EvaluationResult
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.scene import network_inputs
from psd_perception.pipeline.scene.reconstructor import Reconstructor

SAMPLES = 10_000
MOST_VIEWS, MOST_AVERAGED = 4, 24
AVERAGING_ROUNDS = 4


def chamfer(points: np.ndarray, others: np.ndarray) -> float:
    """The mean squared distance to the nearest point of the other set, summed over both ways."""
    return sum(float(np.square(KDTree(b).query(a)[0]).mean()) for a, b in ((points, others), (others, points)))


def mean_shape(surfaces: list[np.ndarray]) -> np.ndarray:
    """From the most typical of these point sets, each point moves to the mean of its matches, both ways, in all."""
    points = min(surfaces, key=lambda one: sum(chamfer(one[::10], other[::10]) for other in surfaces))
    trees = [KDTree(surface) for surface in surfaces]
    for _ in range(AVERAGING_ROUNDS):
        own, sums, counts = KDTree(points), np.zeros_like(points), np.full(len(points), len(trees))
        for tree in trees:
            sums += tree.data[tree.query(points)[1]]
            np.add.at(sums, matches := own.query(tree.data)[1], tree.data)
            counts += np.bincount(matches, minlength=len(points))
        points = sums / counts[:, None]
    return points


def evaluate_shapes(
    pipeline: Pipeline, reconstructor: Reconstructor, tested: ShapeSet, trained: ShapeSet
) -> EvaluationResult:
    means, rng, frames = Means(), np.random.default_rng(0), 0
    for kind in sorted(set(tested.kinds) & set(trained.kinds)):
        known = np.flatnonzero(np.array(trained.kinds) == kind)
        average = mean_shape([trained.mesh(i).sample(SAMPLES, rng) for i in rng.permutation(known)[:MOST_AVERAGED]])
        for index in np.flatnonzero(np.array(tested.kinds) == kind).repeat(min(tested.views_each, MOST_VIEWS)):
            view = tested.view(int(index), rng)
            if not (seen := see_shape(pipeline, view, reconstructor.spec)):
                continue
            volume, truth = (
                network_inputs.volume(seen.camera, seen.depth, seen.mask, view.camera_from_unit),
                view.mesh.sample(SAMPLES, rng),
            )
            cut, uncut = (
                reconstructor.shape(kind, seen.appearance, volume, x).sample(SAMPLES, rng) for x in (True, False)
            )
            rivals = {"chamfer": cut, "chamfer_uncut": uncut, "chamfer_mean_shape": average}
            means.add({name: chamfer(points, truth) for name, points in rivals.items()})
            frames += 1
    if not frames:
        raise PsdError("no shape can be scored: every fifth one is, if one of the others is of its kind")
    return EvaluationResult({"frames": frames, **means.figures()})
