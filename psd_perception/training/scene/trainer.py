"""Trains the scene networks, on examples that the frozen model makes once."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from psd_perception.datasets.data_set import DataSet
from psd_perception.datasets.shapes.shape_set import ShapeSet
from psd_perception.errors import PsdError
from psd_perception.network.scene.mesh import Shapes, Template
from psd_perception.network.scene.networks import SceneNetworks
from psd_perception.pipeline.blas import one_blas_thread
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.runtime.graph import load_weights
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint
from psd_perception.training.batches import Batch
from psd_perception.training.loop import StepResult, Trainer
from psd_perception.training.optimiser import WARM_UP_SHARE
from psd_perception.training.scene import losses
from psd_perception.training.scene.recipe import SceneRecipe
from psd_perception.training.scene.rooms import Example, RoomExample, room_examples
from psd_perception.training.scene.shapes import shape_examples

TRAINING_SUBDIVISIONS = 3  # the decoders take any point of the sphere, so a coarse one, turned at random, will do
MESHED_OBJECTS = 2  # of a batch's frames, for the global loss
GRADIENT_NORM_LIMIT = 10.0


@one_blas_thread()
def make_examples(
    recipe: SceneRecipe, data_sets: Sequence[DataSet], shape_sets: Sequence[ShapeSet]
) -> tuple[list[RoomExample], list[Example]]:
    pipeline, spec = Pipeline.open(recipe.model, features=True), recipe.scene
    rng, rooms, shapes = np.random.default_rng(recipe.schedule.seed), list[RoomExample](), list[Example]()
    for data_set, index in tqdm([(each, i) for each in data_sets for i in range(len(each))], "frames", mininterval=2):
        rooms += room_examples(pipeline, data_set, index, spec, recipe.schedule.views, rng)
    entries = [(each, index) for each in shape_sets for index in range(len(each.kinds)) for _ in range(each.views_each)]
    for shape_set, index in tqdm(entries, "shapes", mininterval=2):
        shapes += shape_examples(pipeline, shape_set.view(index, rng), spec, rng)
    if not any(each["boxed"] for _, objects in rooms for each in objects):
        raise PsdError(f"{recipe.model} finds none of the furniture that the frames' true depth and labels show")
    if not shapes:
        raise PsdError("there is no shape to learn from; add a folder of meshes or Pix3D to --data")
    return rooms, shapes


def _collate(examples: Sequence[Example], names: Sequence[str]) -> Batch:
    stacked = {name: torch.from_numpy(np.stack([each[name] for each in examples])) for name in names}
    return {name: values / 127 if name == "volume" else values.float() for name, values in stacked.items()}


def _shape(networks: SceneNetworks, template: Template, batch: Batch, rng: np.random.Generator) -> Shapes:
    turns = Rotation.from_quat(rng.normal(size=(len(batch["kind"]), 4))).as_matrix()
    balls = template.vertices @ torch.from_numpy(turns).float()
    shapes: Shapes = networks.mesh(batch["appearance"], batch["kind"], batch["volume"], template, balls)
    return shapes


def _room_losses(
    networks: SceneNetworks, template: Template, chosen: list[RoomExample], joint: bool, rng: np.random.Generator
) -> dict[str, Tensor]:
    rooms = _collate([room for room, _ in chosen], list(chosen[0][0]))
    layout = networks.layout(rooms["room_appearance"], rooms["room_cues"], rooms["room_guess"])
    found = {"layout": losses.layout_loss(layout, rooms["true_layout"])}
    if not (everything := [each for _, objects in chosen for each in objects]):
        return found
    flat = _collate(everything, [name for name in everything[0] if name != "volume"])
    counts = [len(objects) for _, objects in chosen]
    objects = {name: pad_sequence(list(values.split(counts)), batch_first=True) for name, values in flat.items()}
    placed = networks.objects(*(objects[name] for name in ("appearance", "cues", "guesses", "present")))
    found |= losses.object_losses(placed, objects)
    if joint and len(boxed := np.flatnonzero(flat["boxed"])):
        found["cooperative"] = losses.cooperative_loss(layout, placed, rooms, objects)
        few = rng.choice(boxed, MESHED_OBJECTS)
        meshed = _collate([everything[index] for index in few], list(everything[0]))
        boxes = losses.levelled_boxes(layout, placed)[objects["present"] > 0][few]
        # The volume was made in the guess's box, so the mesh faces as that does.
        boxes = losses.facing_nearest(boxes, meshed["guesses"][:, 6])
        on_few = losses.global_loss(_shape(networks, template, meshed, rng), template, boxes, meshed["true_points"])
        # They count for their share of the batch, or their noise would drown the other losses.
        found["global"] = on_few * MESHED_OBJECTS / max(len(boxed), MESHED_OBJECTS)
    return found


class SceneTrainer(Trainer):
    model: SceneNetworks

    def __init__(self, recipe: SceneRecipe, rooms: list[RoomExample], shapes: list[Example]) -> None:
        self.recipe = recipe
        self.pace = self._schedule = recipe.schedule
        self._rooms, self._shapes, self._template = rooms, shapes, Template(TRAINING_SUBDIVISIONS)
        torch.manual_seed(recipe.schedule.seed)
        self.model = SceneNetworks(recipe.scene)
        if recipe.start:
            load_weights(self.model, SceneCheckpoint.open(recipe.start)).train().requires_grad_(True)
        groups = [{"params": each.parameters()} for each in (self.model.layout, self.model.objects, self.model.mesh)]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=recipe.schedule.weight_decay, fused=True)

    def batches(self, first_step: int) -> Iterator[np.random.Generator]:
        """The examples are in memory, so a batch is only what draws them."""
        return (np.random.default_rng([self._schedule.seed, step]) for step in itertools.count(first_step))

    def forward(self, batch: np.random.Generator, step: int, done: float) -> StepResult:
        schedule, template, rng = self._schedule, self._template, batch
        torch.manual_seed(int(rng.integers(1 << 62)))
        rates = (schedule.learning_rate, schedule.learning_rate, schedule.mesh_learning_rate)
        for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min(0.02 + done / WARM_UP_SHARE, 1 - done)
        rooms = [self._rooms[index] for index in rng.integers(len(self._rooms), size=schedule.frames)]
        found = _room_losses(self.model, template, rooms, done >= schedule.joint_from, rng)
        drawn = [self._shapes[index] for index in rng.integers(len(self._shapes), size=schedule.shapes)]
        shapes = _collate(drawn, list(drawn[0]))
        return StepResult(found | losses.mesh_losses(_shape(self.model, template, shapes, rng), template, shapes))

    def update(self, loss: Tensor) -> None:
        loss.backward()
        for network in self.model.children():
            torch.nn.utils.clip_grad_norm_(network.parameters(), GRADIENT_NORM_LIMIT)
        self.optimiser.step()
        self.optimiser.zero_grad()
