"""The shipped weights, on a real photograph that they were not trained on."""

import numpy as np
import pytest
import torch

from psd_perception.data.frame import Frame
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.network.diffusion import affinity
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import load_network
from psd_perception.training.recipe import load_recipe
from support import MOTORCYCLE, ROOT, photograph


@pytest.mark.parametrize(("name", "anchored_limit"), [("standard", 1.17), ("fast", 1.15)])
def test_depth_follows_the_true_depth_and_the_floor_is_found(name, anchored_limit):
    pipeline, (image, truth) = Pipeline.open(name, "cpu"), photograph()
    found = pipeline.run(Frame(image, MOTORCYCLE))
    known = np.isfinite(truth)
    # No training frame shows a motorcycle, so its size is a guess until the floor settles it.
    assert 1 / 1.33 < np.median(found.depth[known] / truth[known]) < 1.33
    anchored = pipeline.run(Frame(image, MOTORCYCLE, floor=Floor.from_mounting(1.08, 0.26)))
    assert 0.85 < np.median(anchored.depth[known] / truth[known]) < anchored_limit
    assert np.corrcoef(found.depth[known], truth[known])[0, 1] > 0.8
    floor = np.s_[470:490, 250:500]
    assert (found.labels[floor] == pipeline.spec.classes.index("floor") + 1).mean() > 0.8
    assert found.normals[floor][..., 1].mean() < -0.85


@pytest.mark.parametrize("name", ["standard", "fast"])
def test_a_plain_wall_that_fills_the_view_is_doubted_and_never_free(name):
    shading = 1 - 0.15 * np.linspace(0, 1, 480)[:, None, None] - 0.1 * np.linspace(-1, 1, 640)[:, None] ** 2
    wall = np.uint8((200, 195, 180) * shading + np.random.default_rng(0).normal(0, 1, (480, 640, 3)))
    found = Pipeline.open(name, "cpu").run(
        Frame(wall, Camera.from_fov(640, 480, 65), floor=Floor.from_mounting(0.2, 0))
    )
    assert found.warning is None  # so the doubt is the network's own
    assert np.isnan(found.trusted_depth).mean() > 0.9
    assert not (found.scan.ranges > 1).any()


def test_the_affinities_are_far_from_the_identity_and_follow_the_image(standard):
    network, seen = load_network(Checkpoint.open("standard")), []
    for stage in network.stages[:2]:
        stage.diffusion.register_forward_pre_hook(lambda layer, x: seen.append(affinity(x[0], layer.spec)))
    image = photograph()[0]
    network(torch.from_numpy(standard.run(Frame(image, MOTORCYCLE)).network_input)[None])
    assert len(seen) == 2
    for weights in seen:
        for own_weight in weights[4].view(3, -1):  # of each task; the identity has 1, a box blur 1/9
            assert own_weight.mean() < 0.4
            assert own_weight.quantile(0.9) - own_weight.quantile(0.1) > 0.003


@pytest.mark.parametrize("name", ["standard", "fast"])
def test_the_recipe_in_config_is_the_one_that_made_it(name):
    stated = load_recipe(str(ROOT / f"config/recipes/{name}.yaml"))
    assert load_recipe(name) == stated
