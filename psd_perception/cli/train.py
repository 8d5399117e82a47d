"""Train or fine-tune a model. The same command resumes a run that was stopped."""

import argparse
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psd_perception.cli.inputs import add_camera_options, add_floor_plane_option, open_intrinsics, open_recording
from psd_perception.cli.options import add_set_option
from psd_perception.errors import PsdError, naming

if TYPE_CHECKING:
    from psd_perception.data.recordings.recording import Recording
    from psd_perception.datasets.data_set import DataSet
    from psd_perception.pipeline.pipeline import Pipeline
    from psd_perception.training.network_trainer import Job
    from psd_perception.training.recipe import Recipe
    from psd_perception.training.state import Progress

MODEL_FILE, TRIAL_FOLDER = "model.safetensors", "trial"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", help="a recipe file, or a shipped model's name to take its recipe")
    parser.add_argument(
        "--data",
        nargs="+",
        required=True,
        metavar="PATH",
        help="any of renders, NYUv2, SUN RGB-D, a plain folder, a TUM folder, a bag and a video; "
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
        "--examples", type=Path, metavar="DIR", help="keep a scene model's examples there, for other runs to use again"
    )
    parser.add_argument(
        "--bits",
        type=int,
        choices=[4, 5, 6, 7, 8, 32],
        default=32,
        help="to store each linear layer's weight in (%(default)s)",
    )
    add_camera_options(parser, with_depth=True)
    add_floor_plane_option(parser)
    group = parser.add_argument_group("a recording without depth needs odometry, or one of these")
    group.add_argument("--camera-height", type=float, default=0.0, metavar="M", help="above the floor")
    group.add_argument("--camera-pitch", type=float, metavar="RAD", help="how far the camera looks down")
    group.add_argument("--base-frame", default="", help="take the camera's height and tilt from a bag's TF instead")
    group.add_argument("--base-height", type=float, default=0.0, metavar="M", help="of that frame above the floor")
    group.add_argument("--range-topic", default="", help="a bag's LaserScan or cloud of true points")
    group.add_argument("--ignore-depth", action="store_true", help="learn from these even if a recording has depth")


def _open_pipeline(model: str | Path, options: argparse.Namespace) -> "Pipeline":
    from psd_perception.pipeline.pipeline import Pipeline
    from psd_perception.training.driving import SETTINGS

    given = {name: getattr(options, name) for name in ("camera_height", "camera_pitch", "base_frame")}
    settings: Any = SETTINGS | {name: value for name, value in given.items() if value is not None}
    # Each of torchrun's processes must derive the same truth, and leave its GPU to the training.
    return Pipeline.open(model, "cpu", **settings)


def _open_drive(recording: "Recording", options: argparse.Namespace, start: str | None) -> "DataSet":
    robot = {name: getattr(options, name) for name in ("base_frame", "floor_plane", "range_topic")}
    if not any([*robot.values(), options.camera_height, options.odom_frame, options.odom_topic]):
        raise PsdError(
            "it has no depth, and nothing gives its scale; name the odometry (--odom-frame or --odom-topic), "
            "a lidar (--range-topic), or the camera's height (--camera-height or --base-frame)"
        )
    if not start:
        raise PsdError("it has no depth, so it can only fine-tune a model, and the recipe has no `start`")

    from psd_perception.training.driving import Driven

    mounted = {"base_height": options.base_height, "camera_pitch": options.camera_pitch or 0.0}
    return Driven(replace(recording, sequence=True, **robot, **mounted), _open_pipeline(start, options))


def _open_data(location: str, options: argparse.Namespace, recipe: "Recipe | None" = None) -> "DataSet":
    """Without an image network's recipe, a recording must have depth."""
    from psd_perception.datasets.opening import open_data_set
    from psd_perception.datasets.recorded import Recorded

    if data_set := open_data_set(Path(location), "train", open_intrinsics(location, options)):
        return data_set
    recording = open_recording(location, options, sequence=False)
    with naming(location):
        if recipe and (options.ignore_depth or not next(recording.source.measured_depths(options.depth_topic), None)):
            return _open_drive(recording, options, recipe.start)
        return Recorded(recording, options.depth_topic)


def _trial(job: "Job") -> list["Job"]:
    """A shorter run without the drives' ends, if any of them can judge it."""
    from psd_perception.training.driving import Driven
    from psd_perception.training.held_back import trial_recipe

    if not any(isinstance(each, Driven) and each.held_back for each in job.data_sets):
        return []
    data_sets = [each.for_trial() if isinstance(each, Driven) else each for each in job.data_sets]
    return [replace(job, recipe=trial_recipe(job.recipe), data_sets=data_sets, folder=job.folder / TRIAL_FOLDER)]


def _report_trial(data_sets: list["DataSet"], start: str, options: argparse.Namespace) -> None:
    from psd_perception.training.driving import Driven
    from psd_perception.training.held_back import UNKNOWN, verdict

    opened, models = cache(partial(_open_pipeline, options=options)), (start, options.out / TRIAL_FOLDER / MODEL_FILE)
    for location, drive in zip(options.data, data_sets, strict=True):
        if isinstance(drive, Driven):
            print(f"{location}: {verdict(drive.held_back, *map(opened, models)) if drive.held_back else UNKNOWN}")


def _summary(progress: "Progress", data_sets: Sequence["DataSet"]) -> dict[str, object]:
    return {"steps": progress.step, "minutes": round(progress.seconds / 60, 1), "frames": sum(map(len, data_sets))}


def _weights(network: Any) -> dict[str, Any]:
    return {name: value.cpu().numpy() for name, value in network.state_dict().items()}


def _train_scene(values: dict[str, Any], options: argparse.Namespace, model_path: Path) -> "Progress":
    from psd_perception.datasets.shapes.opening import open_shape_set
    from psd_perception.runtime.scene_checkpoint import save_scene_checkpoint
    from psd_perception.training import loop
    from psd_perception.training.scene.examples import make_examples
    from psd_perception.training.scene.recipe import scene_recipe
    from psd_perception.training.scene.tables import Tables
    from psd_perception.training.scene.trainer import SceneTrainer, check_examples, training_device

    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise PsdError("a scene model trains in one process; run it without torchrun")
    recipe = scene_recipe(values, options.recipe)
    shape_sets = {location: open_shape_set(Path(location), "train", recipe.scene) for location in options.data}
    data_sets = [_open_data(location, options) for location, shapes in shape_sets.items() if not shapes]
    if not (data_sets and (any(shape_sets.values()) or any(each.exact for each in data_sets))):
        raise PsdError(
            "a scene model needs in --data: renders, or both frames with depth and labels, and meshes or Pix3D"
        )
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.out) as scratch:
        folder = options.examples or Path(scratch)
        make_examples(recipe, [*data_sets, *filter(None, shape_sets.values())], folder, options.workers)
        tables = Tables.read(folder, training_device())
    check_examples(recipe, tables)
    trainer = SceneTrainer(recipe, tables)
    progress = loop.run(trainer, options.out)
    counts = {"views": len(tables.rooms["objects"]), "shapes": len(tables.shapes["kind"])}
    summary = _summary(progress, data_sets) | counts
    save_scene_checkpoint(model_path, _weights(trainer.model), recipe.model_dump(mode="json"), summary, options.bits)
    return progress


def _train_network(recipe: "Recipe", options: argparse.Namespace, model_path: Path) -> "Progress | None":
    from psd_perception.runtime.checkpoint import Checkpoint, save_checkpoint

    named = {"start": recipe.start, "teacher": recipe.teaching and recipe.teaching.model}
    if vector := recipe.task_vector:
        named |= {"task_vector_before": vector.before, "task_vector_after": vector.after}
    earlier = {role: Checkpoint.open(model) for role, model in named.items() if model}
    for path in (model_path, options.out / TRIAL_FOLDER / MODEL_FILE):
        if any(model.path.resolve() == path.resolve() for model in earlier.values()):
            raise PsdError(f"the run would replace {path}, which it starts from or learns from; choose another --out")
    data_sets = [_open_data(location, options, recipe) for location in options.data]

    from psd_perception.training.finishing import finish
    from psd_perception.training.network_trainer import Job, train

    whole = Job(recipe, data_sets, options.out)
    jobs = [whole, *_trial(whole)]
    if not (results := train(jobs, options.precision, options.workers)):
        return None
    history = {role: {"recipe": model.recipe, "training": model.training} for role, model in earlier.items()}
    for job, (network, progress) in zip(jobs, results, strict=True):
        path, summary = job.folder / MODEL_FILE, _summary(progress, job.data_sets) | history
        values = job.recipe.model_dump(mode="json")
        save_checkpoint(path, _weights(network), values, summary, options.bits, graphs=False)
        finish(path, earlier.get("start"), job.data_sets)
    if recipe.start:
        _report_trial(data_sets, recipe.start, options)
    return results[0][1]


def run(options: argparse.Namespace) -> int:
    from psd_perception.settings import parse_yaml
    from psd_perception.training.recipe import load_recipe, recipe_values

    changes = {name: parse_yaml(value, f"--set {name}") for name, value in options.set}
    changes |= {"start": options.start} if options.start else {}
    values, model_path = recipe_values(options.recipe, changes), options.out / MODEL_FILE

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
