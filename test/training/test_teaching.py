import math

import pytest
import torch
from accelerate import Accelerator

from psd_perception.datasets.nyuv2 import Nyuv2Folder
from psd_perception.errors import PsdError
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import load_network
from psd_perception.training.batches import Batches
from psd_perception.training.network_trainer import NetworkTrainer
from psd_perception.training.recipe import Recipe, Teaching
from psd_perception.training.teaching import Teacher, mix_images
from support import TINY_NETWORK, write_nyuv2


def teacher_for(model, **changes):
    return Teacher(Teaching(model=str(model)), Recipe(network={**TINY_NETWORK, **changes}), torch.device("cpu"))


def test_mixed_images_lose_their_truth_and_the_others_keep_it(tmp_path):
    batch = Batches([Nyuv2Folder(write_nyuv2(tmp_path), "train")], Recipe(network=TINY_NETWORK))[0]
    torch.manual_seed(0)
    mixed = mix_images(batch, 0.5)
    for name in batch:
        torch.testing.assert_close(mixed[name][:2], batch[name][:2], equal_nan=True)
    assert (mixed["image"][2:] != batch["image"][2:]).flatten(1).any(1).all()
    assert mixed["depth"][2:].isnan().all()
    assert mixed["normals"][2:].isnan().all()
    assert not mixed["labels"][2:].any()


def test_a_teacher_answers_for_the_students_canonical_camera(tiny_model):
    images = torch.randint(256, (1, 64, 96, 3), dtype=torch.uint8)
    same, longer = (teacher_for(tiny_model, canonical_focal=focal).answer(images)[0] for focal in (78, 156))
    torch.testing.assert_close(longer["depth"], same["depth"] + math.log(2))
    torch.testing.assert_close(longer["normals"], same["normals"] * torch.tensor([2, 2, 1])[:, None, None])


def test_a_teacher_can_read_a_smaller_students_images_at_its_own_shape(tiny_model):
    large = torch.randint(256, (1, 4, 6, 3), dtype=torch.uint8).repeat_interleave(16, 1).repeat_interleave(16, 2)
    recipe = Recipe(network={**TINY_NETWORK, "input_shapes": [[32, 48]], "canonical_focal": 39})
    teacher = Teacher(Teaching(model=str(tiny_model), own_shapes=True), recipe, torch.device("cpu"))
    seen = []
    teacher.network.encoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].shape[2:]))
    answer, features = teacher.answer(large[:, ::2, ::2])
    assert seen == [(64, 96)]
    assert (answer["depth"].shape[2:], answer["labels"].shape[2:], features.shape[2:]) == ((16, 24), (8, 12), (2, 3))
    # Half the focal length on half the pixels is the teacher's own lens, so the depth keeps its scale.
    own = teacher_for(tiny_model).answer(large)[0]
    assert answer["depth"].mean().item() == pytest.approx(own["depth"].mean().item(), abs=0.1)


def test_a_teacher_with_other_classes_is_refused(tiny_model):
    with pytest.raises(PsdError, match=r"differ in network\.classes"):
        teacher_for(tiny_model, classes=["floor", "wall", "box"])


@pytest.mark.parametrize("exact", [[True, False, True, False], [True] * 4])
def test_rendered_frames_are_neither_mixed_nor_taught(tiny_model, tmp_path, exact):
    recipe = Recipe(network=TINY_NETWORK, teaching={"model": str(tiny_model), "mixed_share": 1})
    frames, network = [Nyuv2Folder(write_nyuv2(tmp_path), "train")], load_network(Checkpoint.open(tiny_model))
    batch = Batches(frames, recipe)[0] | {"exact": torch.tensor(exact)}
    mixed = mix_images(batch, 1)
    for name in batch:
        torch.testing.assert_close(mixed[name][exact], batch[name][exact], equal_nan=True)
    assert mixed["depth"][~batch["exact"]].isnan().all()

    trainer, shown = (
        NetworkTrainer(recipe, network.requires_grad_(), frames, Accelerator(mixed_precision="no", cpu=True), 0),
        [],
    )
    answer = trainer._teacher.answer
    trainer._teacher.answer = lambda images: shown.extend(images) or answer(images)

    def taught(images):
        losses = trainer.forward(batch | {"image": images}, 0, 0.9).losses
        return torch.stack([loss for name, loss in losses.items() if name.startswith("taught")])

    losses = taught(batch["image"])
    assert len(shown) == exact.count(False)
    assert losses.any() == (not all(exact))
    torch.testing.assert_close(taught(torch.where(batch["exact"].view(-1, 1, 1, 1), 0, batch["image"])), losses)
    losses.sum().backward()
    assert trainer.model.guess.weight.grad.isfinite().all()
