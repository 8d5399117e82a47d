"""Runs the frozen model over the data, in worker processes, and keeps the examples in a folder."""

import fcntl
import json
import math
import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm

from psd_perception.datasets.data_set import DataSet
from psd_perception.datasets.shapes.shape_set import ShapeSet
from psd_perception.errors import PsdError
from psd_perception.files import write_atomically
from psd_perception.pipeline.blas import one_blas_thread
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.runtime.backends.cuda import CudaBackend
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.training.scene.recipe import SceneRecipe
from psd_perception.training.scene.rooms import RoomExample, room_examples
from psd_perception.training.scene.shapes import Example, shape_examples
from psd_perception.training.scene.tables import SUFFIX, write_shard

MANIFEST, CUT_AFTER = "examples.json", "cut_after_minutes"
SHARD_FRAMES = 16


@dataclass(frozen=True)
class Maker:
    recipe: SceneRecipe
    sources: Sequence[DataSet | ShapeSet]
    folder: Path
    deadline: float  # by the wall clock, which all processes share

    @cached_property
    def _pipeline(self) -> Pipeline:
        if torch.cuda.is_available():
            return Pipeline(CudaBackend(Checkpoint.open(self.recipe.model), features=True))
        return Pipeline.open(self.recipe.model, "cpu", features=True)

    @one_blas_thread()
    def make(self, number: int, source_number: int, indices: range) -> None:
        if time.time() > self.deadline:
            return
        source, spec, schedule = self.sources[source_number], self.recipe.scene, self.recipe.schedule
        rng, rooms, shapes = np.random.default_rng([schedule.seed, number]), list[RoomExample](), list[Example]()
        for index in indices:
            if isinstance(source, DataSet):
                rooms += room_examples(self._pipeline, source, index, spec, schedule.views, rng)
            else:
                for _ in range(source.views_each):
                    shapes += shape_examples(self._pipeline, source.view(index, rng), spec, rng)
        write_shard(self.folder / f"{number:06d}{SUFFIX}", rooms, shapes)


_maker: list[Maker] = []  # a worker's own


def _start_worker(maker: Maker) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    _maker.append(maker)


def _make_in_worker(shard: tuple[int, int, range]) -> None:
    _maker[0].make(*shard)


def _shards(sources: Sequence[DataSet | ShapeSet], seed: int) -> list[tuple[int, int, range]]:
    """In an order of which any start is a fair sample, except that renders, which are plentiful, come later."""
    rng, ranked = np.random.default_rng(seed), []
    for number, source in enumerate(sources):
        rendered = isinstance(source, DataSet) and source.exact
        count, each = (
            len(source) if isinstance(source, DataSet) else len(source.kinds),
            SHARD_FRAMES // (4 - 3 * rendered),
        )
        # Every other frame, so that a part of the shards still shows most of the places.
        for start in (block + half for block in range(0, count, 2 * each) for half in (0, 1)):
            indices = range(start, min(start + 2 * each - 1, count), 2)
            ranked.append((rng.random() * (1 if rendered else 0.3), number, indices))
    return [(number, *shard[1:]) for number, shard in enumerate(sorted(ranked, key=lambda shard: shard[0]))]


def _description(recipe: SceneRecipe, sources: Sequence[DataSet | ShapeSet]) -> dict[str, Any]:
    """All that the examples depend on, as JSON gives it back."""
    scene = recipe.scene.model_dump(mode="json", exclude={"relation", "fine_meshes"})
    data = [[each.names[:1], len(each)] if isinstance(each, DataSet) else each.kinds for each in sources]
    model, schedule = Checkpoint.open(recipe.model).digest, recipe.schedule
    described = {"model": model, "scene": scene, "views": schedule.views, "seed": schedule.seed, "data": data}
    return dict(json.loads(json.dumps(described)))


def _check_usable(folder: Path, description: dict[str, Any], minutes: float) -> None:
    """A set that was cut short serves only a run that would not have spent longer on it."""
    try:
        held = dict(json.loads((folder / MANIFEST).read_text()))
    except (ValueError, TypeError) as error:
        raise PsdError(f"{folder / MANIFEST} is damaged; delete it to make the examples again") from error
    cut_after = held.pop(CUT_AFTER, None)
    if held != description:
        raise PsdError(f"{folder} holds examples of another model or seed, other kinds or other data; choose another")
    if cut_after and minutes > cut_after:
        raise PsdError(
            f"{folder} holds only the examples that were made in {cut_after} minutes; choose another folder, or use "
            f"them with --set schedule.example_minutes={cut_after}"
        )


def make_examples(recipe: SceneRecipe, sources: Sequence[DataSet | ShapeSet], folder: Path, workers: int = 0) -> None:
    """Unless the folder has them. Of several runs that share a folder, one makes them while the others wait."""
    folder.mkdir(parents=True, exist_ok=True)
    description, minutes = _description(recipe, sources), recipe.schedule.example_minutes or math.inf
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (folder / MANIFEST).exists():
            _check_usable(folder, description, minutes)
            return
        for abandoned in folder.glob(f"*{SUFFIX}"):
            abandoned.unlink()
        maker = Maker(recipe, sources, folder, time.time() + 60 * minutes)
        shards = _shards(sources, recipe.schedule.seed)
        if workers:
            # A plain fork cannot use the GPU, and this way torch is still imported only once.
            context = multiprocessing.get_context("forkserver")
            context.set_forkserver_preload([__name__, "psd_perception.runtime.graph", "trimesh"])
            with ProcessPoolExecutor(workers, context, _start_worker, (maker,)) as pool:
                list(tqdm(pool.map(_make_in_worker, shards), "examples", len(shards), mininterval=2))
        else:
            for shard in tqdm(shards, "examples", mininterval=2):
                maker.make(*shard)
        if len(list(folder.glob(f"*{SUFFIX}"))) < len(shards):
            description[CUT_AFTER] = minutes
        write_atomically(folder / MANIFEST, json.dumps(description).encode(), durable=False)
