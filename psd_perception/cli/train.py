"""Train a model. The same command resumes a run that was stopped."""

import argparse
from pathlib import Path

from psd_perception.errors import PsdError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", help="a recipe file, or a shipped model's name to take its recipe")
    parser.add_argument(
        "--data", type=Path, required=True, metavar="DIR", help="NYUv2, as docs/training.md lays it out"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets model.safetensors and the curves")
    parser.add_argument(
        "--precision",
        choices=["bf16", "fp16", "fp32"],
        default="bf16",
        help="bf16 is slow on hardware that lacks it; take fp16 on such a GPU, and fp32 on such a CPU (%(default)s)",
    )
    parser.add_argument("--start", metavar="MODEL", help="go on from this model, and not from a pretrained encoder")
    parser.add_argument("--workers", type=int, default=0, help="processes that prepare batches (%(default)s)")
    parser.add_argument("--compact", action="store_true", help="store the model's weights in 8 bits")


def run(options: argparse.Namespace) -> int:
    from psd_perception.data.nyuv2 import Nyuv2
    from psd_perception.runtime.checkpoint import Checkpoint, save_checkpoint, shipped_models
    from psd_perception.settings import read_yaml
    from psd_perception.training.recipe import Recipe

    shipped = options.recipe in shipped_models()
    recipe = Recipe.parse(
        Checkpoint.open(options.recipe).recipe if shipped else read_yaml(Path(options.recipe)), options.recipe
    )
    samples, resolved = Nyuv2(options.data, "train"), recipe.model_dump(mode="json")
    model_path = options.out / "model.safetensors"
    if model_path.exists() and not (options.out / "state.safetensors").exists():
        raise PsdError(f"{model_path} exists, and there is no run to resume beside it; choose another --out")

    start = Checkpoint.open(options.start) if options.start else None

    from psd_perception.training.loop import train

    network, progress = train(
        recipe, samples, options.out, options.precision.replace("fp32", "no"), options.workers, start
    )
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    summary: dict[str, object] = {
        "steps": progress.step,
        "minutes": round(progress.seconds / 60, 1),
        "frames": len(samples),
    }
    if start:
        summary["start"] = {"recipe": start.recipe, "training": start.training}
    save_checkpoint(model_path, weights, resolved, summary, options.compact)
    print(f"wrote {model_path} after {progress.step} steps")
    return 0
