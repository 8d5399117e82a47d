"""Trains the scene networks, on examples that the frozen model has made."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from psd_perception.errors import PsdError
from psd_perception.network.scene.detector import moments, propose
from psd_perception.network.scene.layout import Layout
from psd_perception.network.scene.mesh import Shapes, Template
from psd_perception.network.scene.networks import SceneNetworks
from psd_perception.network.scene.objects import Placements
from psd_perception.network.scene.spec import SPHERE_SUBDIVISIONS
from psd_perception.runtime.graph import load_weights
from psd_perception.runtime.scene_checkpoint import SceneCheckpoint
from psd_perception.training.batches import Batch
from psd_perception.training.loop import StepResult, Trainer
from psd_perception.training.optimiser import WARM_UP_SHARE
from psd_perception.training.precision import choose_precision
from psd_perception.training.scene import losses, voting
from psd_perception.training.scene.recipe import SceneRecipe
from psd_perception.training.scene.shapes import warped
from psd_perception.training.scene.tables import Tables, rows

COARSE_SUBDIVISIONS = 3  # the decoders take any point of the sphere, so a coarse one, turned at random, will do
MESHED_SHARE = 1 / 8  # objects for the global loss, to each frame of a batch
GRADIENT_NORM_LIMIT = 10.0
DETECTOR_SHARE = 0.1  # of the later networks' gradients. In full, they would drown the detector's own.


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def check_examples(recipe: SceneRecipe, tables: Tables) -> None:
    if not (tables.objects and (recipe.scene.detector or tables.objects["boxed"].any())):
        raise PsdError(f"{recipe.model} finds none of the furniture that the frames' true depth and labels show")
    if not tables.shapes:
        raise PsdError("there is no shape to learn from; add renders, a folder of meshes or Pix3D to --data")


class SceneTrainer(Trainer):
    model: SceneNetworks

    def __init__(self, recipe: SceneRecipe, tables: Tables) -> None:
        self.recipe = recipe
        self.pace = self._schedule = recipe.schedule
        self._tables, self._spec, self._device = tables, recipe.scene, training_device()
        self._templates = [Template(each).to(self._device) for each in (SPHERE_SUBDIVISIONS, COARSE_SUBDIVISIONS)]
        self._coarse = False
        self._bf16 = self._device.type == "cuda" and choose_precision("auto") == "bf16"
        torch.manual_seed(recipe.schedule.seed)
        self.model = SceneNetworks(recipe.scene)
        if recipe.start:
            load_weights(self.model, SceneCheckpoint.open(recipe.start)).train().requires_grad_(True)
        self.model.to(self._device)
        groups = [{"params": list(each.parameters())} for each in self.model.children()]
        self.optimiser = torch.optim.AdamW(
            groups, betas=(0.9, 0.98), weight_decay=self._schedule.weight_decay, fused=True
        )

    @cached_property
    def _room_odds(self) -> np.ndarray:
        rendered, share = self._tables.rooms["rendered"].cpu().numpy() > 0, self._schedule.rendered_share
        odds = np.ones(len(rendered))
        if share and 0 < rendered.mean() < 1:
            odds = np.where(rendered, share / rendered.mean(), (1 - share) / (1 - rendered.mean()))
        return odds / odds.sum()

    @cached_property
    def _shape_odds(self) -> np.ndarray:
        """A rare kind comes up more often than it occurs."""
        kinds = self._tables.shapes["kind"].argmax(1).cpu().numpy()
        odds = np.bincount(kinds)[kinds] ** -0.5
        return odds / odds.sum()

    @cached_property
    def _object_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Each room's first, and their number."""
        counts = self._tables.rooms["objects"].cpu().numpy().astype(int)
        return counts.cumsum() - counts, counts

    @cached_property
    def _has_whole_rooms(self) -> bool:
        return bool(self._tables.rooms["whole_room"].any())

    @property
    def _template(self) -> Template:
        return self._templates[self._coarse]

    def _on_device(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self._device, non_blocking=True)

    def _draw_rooms(self, rng: np.random.Generator) -> tuple[Batch, Batch]:
        """The rooms, and a row of slots for each one's objects."""
        chosen = rng.choice(len(self._room_odds), self._schedule.frames, p=self._room_odds)
        first, counts = (each[chosen, None] for each in self._object_rows)
        slots = np.arange(max(counts.max(), 1))
        exists = slots < counts
        indices = self._on_device((first + slots) * exists)
        share = self._schedule.cell_share if self._coarse else 1
        cells = rng.permutation(self._spec.cells)[: math.ceil(share * self._spec.cells)]
        rooms = rows(self._tables.rooms, self._on_device(chosen), cells=self._on_device(cells))
        unread = ("volume", "true_points", *(["appearance"] if self._spec.detector else []))
        objects = rows(self._tables.objects, indices, unread) | {"row": indices, "exists": self._on_device(exists)}
        trusted = torch.rand_like(rooms["derived"]) < self._schedule.derived_share
        return rooms | {"boxed": (trusted | (rooms["derived"] == 0)).float()}, objects

    def _shape(self, batch: Batch, rng: np.random.Generator) -> Shapes:
        turns = Rotation.from_quat(rng.normal(size=(len(batch["kind"]), 4))).as_matrix().astype(np.float32)
        balls = self._template.vertices @ self._on_device(turns)
        shapes: Shapes = self.model.mesh(batch["appearance"], batch["kind"], batch["volume"], self._template, balls)
        return shapes

    def _room_losses(self, joint: bool, rng: np.random.Generator) -> dict[str, Tensor]:
        (rooms, objects), networks = self._draw_rooms(rng), self.model
        found, context = dict[str, Tensor](), None
        if detector := networks.detector:
            inputs = [rooms[f"cell_{name}"] for name in ("features", "labels", "cues", "points")]
            around = moments(rooms["cell_labels"], rooms["cell_points"])
            with torch.autocast(self._device.type, torch.bfloat16, self._bf16):
                x = detector.read(*(*inputs, around))
            cells, context = detector.vote(x, rooms["cell_points"]), x.detach().lerp(x, DETECTOR_SHARE)
            found = voting.cell_losses(cells, rooms, objects)
            proposals = propose(context, cells, rooms["camera_from_room"], rooms["room_guess"][:, -1])
            objects = voting.matched(proposals, rooms, objects)
        else:
            judged = objects["exists"] * rooms["boxed"][:, None]
            objects |= {"present": objects["exists"].float(), "boxed": objects["boxed"] * judged, "judged": judged}
        layout = networks.layout(rooms["room_appearance"], rooms["room_cues"], rooms["room_guess"], context)
        # A derived room ends where the view does, and would unteach what whole ones teach.
        sized = rooms["whole_room"] if self._has_whole_rooms else torch.ones_like(rooms["whole_room"])
        found["layout"] = losses.layout_loss(layout, rooms["true_layout"], sized)
        placed = networks.objects(objects.get("appearance"), objects["cues"], objects["guesses"], objects["present"])
        found |= losses.object_losses(placed, objects)
        return found | (self._joint_losses(layout, placed, rooms, objects, rng) if joint else {})

    def _joint_losses(
        self, layout: Layout, placed: Placements, rooms: Batch, objects: Batch, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        if not len(boxed := objects["boxed"].nonzero()):
            return {}
        count = max(2, round(MESHED_SHARE * self._schedule.frames))
        frames, slots = boxed[self._on_device(rng.integers(len(boxed), size=count))].T
        meshed = rows(self._tables.objects, objects["row"][frames, slots])
        # A mesh faces as the box does in which its volume was made.
        boxes = losses.facing_nearest(losses.levelled_boxes(layout, placed)[frames, slots], meshed["volume_yaw"])
        on_few = losses.global_loss(self._shape(meshed, rng), self._template, boxes, meshed["true_points"])
        # They count for their share of the batch, or their noise would drown the other losses.
        share = count / max(len(boxed), count)
        return {"cooperative": losses.cooperative_loss(layout, placed, rooms, objects), "global": share * on_few}

    def batches(self, first_step: int) -> Iterator[np.random.Generator]:
        """The examples are in memory, so a batch is only what draws them."""
        return (np.random.default_rng([self._schedule.seed, step]) for step in itertools.count(first_step))

    def forward(self, batch: np.random.Generator, step: int, done: float) -> StepResult:
        schedule, rng = self._schedule, batch
        torch.manual_seed(int(rng.integers(1 << 62)))
        for group, network in zip(self.optimiser.param_groups, self.model.children(), strict=True):
            rate = schedule.mesh_learning_rate if network is self.model.mesh else schedule.learning_rate
            group["lr"] = rate * min(0.02 + done / WARM_UP_SHARE, 1, 1.6 * (1 - done))
        self._coarse = done < schedule.coarse_until
        found = self._room_losses(done >= schedule.joint_from, rng)
        drawn = rng.choice(len(self._shape_odds), schedule.shapes, p=self._shape_odds)
        shapes = rows(self._tables.shapes, self._on_device(drawn))
        shapes = warped(shapes) if self._spec.fine_meshes else shapes
        return StepResult(found | losses.mesh_losses(self._shape(shapes, rng), self._template, shapes))

    def update(self, loss: Tensor) -> None:
        loss.backward()
        for network in self.model.children():
            torch.nn.utils.clip_grad_norm_(network.parameters(), GRADIENT_NORM_LIMIT)
        self.optimiser.step()
        self.optimiser.zero_grad()
