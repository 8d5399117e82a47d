"""Train or fine-tune a model. The same command resumes a run that was stopped."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from psd_perception.cli.inputs import add_camera_options, open_intrinsics, open_recording
from psd_perception.cli.options import add_set_option
from psd_perception.errors import PsdError, naming

if TYPE_CHECKING:
    from psd_perception.data.sets.data_set import DataSet


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", help="a recipe file, or a shipped model's name to take its recipe")
    parser.add_argument(
        "--data",
        nargs="+",
        required=True,
        metavar="PATH",
        help="any of NYUv2, SUN RGB-D, a plain folder, a TUM RGB-D folder, and a bag with colour and depth",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets model.safetensors and the curves")
    parser.add_argument("--start", metavar="MODEL", help="go on from this model, whatever the recipe starts from")
    add_set_option(parser, "change one of the recipe's settings, such as schedule.minutes=20")
    parser.add_argument(
        "--precision",
        choices=["bf16", "fp16", "fp32"],
        default="bf16",
        help="bf16 is slow on hardware that lacks it; take fp16 on such a GPU, and fp32 on such a CPU (%(default)s)",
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
    from psd_perception.data.sets.opening import open_data_set
    from psd_perception.data.sets.recorded import Recorded

    if data_set := open_data_set(Path(location), "train", open_intrinsics(location, options)):
        return data_set
    recording = open_recording(location, options, sequence=False)
    with naming(location):
        return Recorded(recording, options.depth_topic)


def run(options: argparse.Namespace) -> int:
    from psd_perception.runtime.checkpoint import Checkpoint, save_checkpoint
    from psd_perception.settings import parse_yaml
    from psd_perception.training.recipe import load_recipe

    changes = {name: parse_yaml(value, f"--set {name}") for name, value in options.set}
    recipe = load_recipe(options.recipe, changes | ({"start": options.start} if options.start else {}))
    data_sets = [_open_data(location, options) for location in options.data]

    from psd_perception.training.loop import train
    from psd_perception.training.state import STATE_FILE

    model_path = options.out / "model.safetensors"
    if model_path.exists() and not (options.out / STATE_FILE).exists():
        raise PsdError(f"{model_path} exists, and there is no run to resume beside it; choose another --out")
    start = Checkpoint.open(recipe.start) if recipe.start else None
    if start and start.path.resolve() == model_path.resolve():
        raise PsdError(f"the run would replace {model_path}, which it starts from; choose another --out")
    if not (result := train(recipe, data_sets, options.out, options.precision.replace("fp32", "no"), options.workers)):
        return 0
    network, progress = result
    summary: dict[str, object] = {
        "steps": progress.step,
        "minutes": round(progress.seconds / 60, 1),
        "frames": sum(map(len, data_sets)),
    }
    if start:
        summary["start"] = {"recipe": start.recipe, "training": start.training}
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    save_checkpoint(model_path, weights, recipe.model_dump(mode="json"), summary, options.bits)
    print(f"wrote {model_path} after {progress.step} steps")
    return 0
