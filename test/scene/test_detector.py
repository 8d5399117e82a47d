import numpy as np
import pytest
import torch

from psd_perception.geometry.boxes import Box
from psd_perception.network.scene.detector import WIDTH, Cells, Detector, Votes, moments, propose
from psd_perception.pipeline.scene.candidates import Candidate, distinct, joined
from psd_perception.training.scene.losses import overlap
from psd_perception.training.scene.voting import matched

CAMERA_FROM_ROOM = torch.tensor([[[0.0, -1, 0], [0, 0, -1], [1, 0, 0]]])
CHAIRS = torch.tensor([[2.0, y, -0.5, 0.5, 0.45, 0.9, yaw] for y, yaw in ((0.0, 3.0), (0.45, -1.2))])


def proposed(boxes, kinds):
    """From cells that vote for these boxes, each a little off and less sure than the one before."""
    torch.manual_seed(0)
    votes = Votes.of_boxes(boxes[None] + 0.02 * torch.randn_like(boxes))
    logits = 20.0 * torch.nn.functional.one_hot(torch.tensor([kinds]), 3)
    cells = Cells(logits, torch.linspace(2, 0, len(boxes))[None], votes)
    return propose(torch.zeros(1, len(boxes), WIDTH), cells, CAMERA_FROM_ROOM, torch.zeros(1))


@pytest.mark.parametrize("yaw", [0.0, 0.7, 1.6, -2.4, 3.1])
def test_a_vote_gives_back_its_box(yaw):
    box = torch.tensor([1.0, 2, 3, 0.4, 1.7, 0.8, yaw])
    torch.testing.assert_close(Votes.of_boxes(box).boxes, box)


def test_votes_that_disagree_on_the_front_still_agree_on_the_space():
    boxes = torch.tensor([[2.0, 0, 0, 0.6, 1.8, 0.8, 0.2]] * 2 + [[2.0, 0, 0, 1.8, 0.6, 0.8, 0.2 + np.pi / 2]])
    mean = Votes(*(each.mean(0) for each in Votes.of_boxes(boxes))).boxes
    torch.testing.assert_close(mean, boxes[0])


def test_moments_are_of_the_cells_own_class():
    points = torch.tensor([[[3.0, 0, 0], [3, 0.2, 0], [3, -0.2, 0]]])
    _, x, y, z, xx, yy = moments(torch.eye(2)[None, [0, 0, 1]], points)[0, :, :6].T
    assert y[0] > 0.3 > 0 > y[1]  # each towards the other
    assert yy[0] > 0.3
    assert torch.cat([x, z, xx, y[2:], yy[2:]]).abs().max() < 0.01


def test_chairs_that_touch_stay_two_and_the_background_gives_none():
    found = proposed(CHAIRS.repeat_interleave(10, 0).repeat(2, 1), [1] * 20 + [0] * 20)
    assert found.present.sum() == 2
    torch.testing.assert_close(found.boxes[0, :2], CHAIRS, atol=0.05, rtol=0)
    assert found.guesses[0, 0, 2] == pytest.approx(CHAIRS[0, :3].norm().item(), abs=0.05)


def test_a_chair_under_a_table_is_not_swallowed_by_it():
    found = proposed(CHAIRS[:1].repeat(20, 1), [2] * 10 + [1] * 10)
    assert found.kinds[found.present > 0].argmax(-1).tolist() == [1, 0]


def test_cells_that_are_out_of_view_propose_nothing(recipe):
    torch.manual_seed(0)
    detector, x, points = Detector(recipe.scene), torch.randn(1, 30, WIDTH), torch.zeros(1, 30, 3)
    points[0, 7] = torch.tensor([3.0, 0, 0])
    found = propose(x, detector.vote(x, points), CAMERA_FROM_ROOM, torch.zeros(1))
    assert found.seeds[found.present > 0].tolist() == [7]


def test_only_the_best_proposal_for_an_object_learns_a_score():
    beside = CHAIRS[0] + torch.tensor([0.3, 0, 0, 0, 0, 0, 0])
    found, chair = (
        proposed(torch.stack([CHAIRS[0], beside, CHAIRS[0] + 3 * torch.eye(7)[0]]), [1] * 3),
        CHAIRS[None, :1],
    )
    rooms = {"boxed": torch.ones(1), "derived": torch.zeros(1)}
    rooms |= {"cell_kinds": torch.tensor([[1, 1, 0]]), "cell_owners": torch.tensor([[0, 0, -1]])}
    objects = {"voted_box": chair, "true_box": chair, "true_centre": chair[..., :3], "row": torch.zeros(1, 1)}
    truth = matched(found, rooms, objects | {"exists": torch.ones(1, 1), "kind": torch.eye(2)[None, :1]})
    assert [truth[name][0].tolist() for name in ("true_score", "boxed", "judged")] == [[1, 0, 0], [1, 1, 0], [1, 1, 1]]


def candidate(left, width, score):
    return Candidate("chair", Box(np.array([2, left, 0.0]), np.array([0.5, width, 0.8]), 0.0), score)


def test_the_detector_and_geometry_each_give_half():
    found = joined([candidate(0, 0.5, 0.8), candidate(3, 0.5, 0.6)], [candidate(0.2, 0.5, 0.4), candidate(6, 0.5, 0.2)])
    np.testing.assert_allclose([(x.box.centre[1], x.score) for x in found], [(0.1, 0.6), (3, 0.3), (6, 0.1)])


def test_a_group_of_two_chairs_does_not_pull_them_together():
    found = joined([candidate(-0.25, 0.5, 0.8), candidate(0.25, 0.5, 0.7)], [candidate(0, 1, 0.8)])
    assert [each.box.centre[1] for each in distinct(found, 0.1)] == [-0.25, 0.25]


def test_the_losses_overlap_is_the_iou_of_boxes_with_the_same_axes():
    box, turned = torch.tensor([[0, 0, 0, 1, 2, 1, 0], [0.5, 0, 0, 2, 1, 1, np.pi / 2]])
    assert overlap(box, turned) == pytest.approx(1 / 3)
