import pytest
import torch
import torch.nn.functional as F

from psd_perception.geometry.camera import Camera
from psd_perception.training.losses import berhu, implied_normals, scale_invariant, task_losses
from psd_perception.training.recipe import Recipe
from support import TINY_NETWORK, Scene


@pytest.mark.parametrize("depth_loss", ["shape_and_edges", "berhu", "scale_invariant"])
def test_a_batch_without_ground_truth_teaches_nothing(depth_loss):
    recipe = Recipe(network=TINY_NETWORK, losses={"depth": depth_loss, "depth_normals": 1})
    channels = {"depth": 2, "labels": 3, "normals": 3}
    scales = [{task: torch.randn(1, n, s, s, requires_grad=True) for task, n in channels.items()} for s in (2, 4, 8)]
    nothing = torch.full((1, 3, 16, 16), torch.nan)
    batch = {"depth": nothing[:, :1], "normals": nothing, "labels": torch.zeros(1, 16, 16, dtype=torch.long)}
    total = sum(task_losses(scales, batch, recipe, torch.ones(3)).values())
    total.backward()
    assert total == 0
    assert not any(x.grad.any() for scale in scales for x in scale.values())


def test_the_papers_depth_losses_by_hand():
    error, known = torch.tensor([0.1, -1.0]), torch.ones(2, dtype=torch.bool)
    assert berhu(error, known) == pytest.approx((0.1 + (1 + 0.2**2) / 0.4) / 2)
    assert scale_invariant(error, known) == pytest.approx((0.505 - 0.85 * 0.45**2) ** 0.5)


def test_depth_implies_the_true_normals():
    _, depth, _, normals = Scene().render(Camera.centred(96, 64, 70), Scene.pose(yaw=0.5))
    implied = F.normalize(implied_normals(torch.from_numpy(depth).log()[None, None], 70))
    assert (implied[0].permute(1, 2, 0) * torch.from_numpy(normals)).sum(-1).quantile(0.2) > 0.9999


def test_only_rendered_frames_teach_the_finest_edges():
    recipe = Recipe(network=TINY_NETWORK, losses={"rendered_edges": 5})
    ripple = 0.1 * (torch.arange(16) % 2 - 0.5).expand(1, 2, 16, 16)  # which only neighbouring pixels can tell

    def loss(exact):
        batch = {"depth": torch.zeros(1, 1, 16, 16), "exact": torch.tensor([exact])}
        return task_losses([{"depth": ripple}], batch, recipe, torch.ones(3))["depth"]

    assert loss(True) - loss(False) == pytest.approx(2.5 * 5 * 0.4 * 0.1)


def test_a_sensors_smeared_edge_does_not_blur_a_sharp_one():
    recipe = Recipe(network=TINY_NETWORK, losses={"rendered_edges": 5})
    smeared = ((torch.arange(32) - 14) / 3).clamp(0, 1).expand(1, 1, 16, 32)

    def loss(depth):
        batch = {"depth": smeared, "exact": torch.tensor([False])}
        return task_losses(
            [{"depth": depth.expand(1, 2, 16, 32) * torch.tensor([1, 0])[:, None, None]}], batch, recipe, torch.ones(3)
        )["depth"]

    assert loss(smeared.round()) == loss(smeared) < loss(smeared.round().roll(5, 3))


def test_a_missed_drop_costs_more_than_an_imagined_one():
    far_rows = (torch.arange(16) < 2)[:, None].expand(1, 1, 16, 16)

    def loss(seen, true, emphasis):
        recipe = Recipe(network=TINY_NETWORK, losses={"drop_emphasis": emphasis})
        batch = {"depth": 0.5 * true * far_rows, "below_floor": far_rows & true}
        predicted = torch.cat([0.5 * seen * far_rows, torch.zeros(1, 1, 16, 16)], 1)
        return task_losses([{"depth": predicted}], batch, recipe, torch.ones(3))["depth"]

    assert loss(False, True, emphasis=1) == loss(True, False, emphasis=1)
    assert loss(False, True, emphasis=4) > loss(True, False, emphasis=4)
