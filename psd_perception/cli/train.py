"""Train or fine-tune a model. The same command resumes a run that was stopped."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psd_perception.cli.inputs import add_camera_options, open_intrinsics, open_recording
from psd_perception.cli.options import add_set_option
from psd_perception.errors import PsdError, naming

if TYPE_CHECKING:
    from psd_perception.datasets.data_set import DataSet
    from psd_perception.training.recipe import Recipe
    from psd_perception.training.state import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", help="a recipe file, or a shipped model's name to take its recipe")
    parser.add_argument(
        "--data",
        nargs="+",
        required=True,
        metavar="PATH",
        help="any of renders, NYUv2, SUN RGB-D, a plain folder, a TUM RGB-D folder, and a bag with colour and depth; "
        "for a scene model also a folder of meshes, or Pix3D",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets model.safetensors and the curves")
    parser.add_argument("--start", metavar="MODEL", help="go on from this model, whatever the recipe starts from")
    add_set_option(parser, "change one of the recipe's settings, such as schedule.minutes=20")
    parser.add_argument(
        "--precision",
        choices=["auto", "bf16", "fp16", "fp32"],
        default="auto",
        help="auto takes bf16 where the hardware has it, and else fp16 on a GPU and fp32 on a processor (%(default)s)",
    )
    parser.add_argument("--workers", type=int, default=0, help="processes that prepare batches (%(default)s)")
    parser.add_argument(
        "--bits",
        type=int,
        choices=[4, 5, 6, 7, 8, 32],
        default=32,
        help="to store each linear layer's weight in (%(default)s)",
    )
    add_camera_options(parser, with_depth=True)


def _open_data(location: str, options: argparse.Namespace) -> "DataSet":
    from psd_perception.datasets.opening import open_data_set
    from psd_perception.datasets.recorded import Recorded

    if data_set := open_data_set(Path(location), "train", open_intrinsics(location, options)):
        return data_set
    recording = open_recording(location, options, sequence=False)
    with naming(location):
        return Recorded(recording, options.depth_topic)


def _summary(progress: "Progress", data_sets: list["DataSet"]) -> dict[str, object]:
    return {"steps": progress.step, "minutes": round(progress.seconds / 60, 1), "frames": sum(map(len, data_sets))}


def _weights(network: Any) -> dict[str, Any]:
    return {name: value.numpy() for name, value in network.state_dict().items()}


def _train_scene(values: dict[str, Any], options: argparse.Namespace, model_path: Path) -> "Progress":
    from psd_perception.datasets.shapes.opening import open_shape_set
    from psd_perception.runtime.scene_checkpoint import save_scene_checkpoint
    from psd_perception.training import loop
    from psd_perception.training.scene.recipe import scene_recipe
    from psd_perception.training.scene.trainer import SceneTrainer, make_examples

    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise PsdError("a scene model trains in one process; run it without torchrun")
    recipe = scene_recipe(values, options.recipe)
    shape_sets = {location: open_shape_set(Path(location), "train", recipe.scene) for location in options.data}
    data_sets = [_open_data(location, options) for location, shapes in shape_sets.items() if not shapes]
    if not (data_sets and any(shape_sets.values())):
        raise PsdError("a scene model needs both in --data: frames with depth and labels, and meshes or Pix3D")
    examples = make_examples(recipe, data_sets, list(filter(None, shape_sets.values())))
    trainer = SceneTrainer(recipe, *examples)
    progress = loop.run(trainer, options.out)
    summary = _summary(progress, data_sets)
    save_scene_checkpoint(model_path, _weights(trainer.model), recipe.model_dump(mode="json"), summary, options.bits)
    return progress


def _train_network(recipe: "Recipe", options: argparse.Namespace, model_path: Path) -> "Progress | None":
    from psd_perception.runtime.checkpoint import Checkpoint, save_checkpoint

    data_sets = [_open_data(location, options) for location in options.data]
    named = {"start": recipe.start, "teacher": recipe.teaching and recipe.teaching.model}
    if vector := recipe.task_vector:
        named |= {"task_vector_before": vector.before, "task_vector_after": vector.after}
    earlier = {role: Checkpoint.open(model) for role, model in named.items() if model}
    if any(model.path.resolve() == model_path.resolve() for model in earlier.values()):
        raise PsdError(f"the run would replace {model_path}, which it starts from or learns from; choose another --out")

    from psd_perception.training.network_trainer import train

    if not (result := train(recipe, data_sets, options.out, options.precision, options.workers)):
        return None
    network, progress = result
    history = {role: {"recipe": model.recipe, "training": model.training} for role, model in earlier.items()}
    summary = _summary(progress, data_sets) | history
    save_checkpoint(model_path, _weights(network), recipe.model_dump(mode="json"), summary, options.bits)
    return progress


def run(options: argparse.Namespace) -> int:
    from psd_perception.settings import parse_yaml
    from psd_perception.training.recipe import load_recipe, recipe_values

    changes = {name: parse_yaml(value, f"--set {name}") for name, value in options.set}
    changes |= {"start": options.start} if options.start else {}
    values, model_path = recipe_values(options.recipe, changes), options.out / "model.safetensors"

    from psd_perception.training.state import STATE_FILE

    if model_path.exists() and not (options.out / STATE_FILE).exists():
        raise PsdError(f"{model_path} exists, and there is no run to resume beside it; choose another --out")
    if "scene" in values:
        progress: Progress | None = _train_scene(values, options, model_path)
    else:
        progress = _train_network(load_recipe(options.recipe, changes), options, model_path)
    if progress:
        print(f"wrote {model_path} after {progress.step} steps")
    return 0
