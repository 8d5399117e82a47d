#!/usr/bin/env python3
"""Checks each backend that this machine has against FP32 torch on the CPU, and times it beside its rivals.

It runs from a bare checkout, with no ROS and no download. It needs torch, timm, onnx, OpenCV, Pillow, pydantic,
PyYAML, safetensors and threadpoolctl, and transformers for the peer. The exit status is 1 if a backend disagrees or
fails, or if none is present.
"""

import argparse
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from psd_perception.data.frame import Frame  # noqa: E402
from psd_perception.data.images import read_image  # noqa: E402
from psd_perception.data.recordings.folder import list_images  # noqa: E402
from psd_perception.errors import PsdError  # noqa: E402
from psd_perception.evaluation.speed import agreement, benchmark  # noqa: E402
from psd_perception.pipeline.pipeline import Pipeline  # noqa: E402
from psd_perception.runtime import selection  # noqa: E402
from psd_perception.runtime.graph import InferenceGraph  # noqa: E402

LARGEST_DISAGREEMENT = 0.05
COLUMNS = {"network": benchmark.NETWORK, "eager": benchmark.EAGER, "peer": benchmark.PEER, "pipeline": benchmark.WHOLE}


def read_frames(path: Path | None) -> list[Frame]:
    if path:
        images = [read_image(file) for file in list_images(path)[: benchmark.FRAMES_HELD]]
    else:
        panels = read_image(ROOT / "docs/demo.jpg")  # the photograph is the first of its four
        images = [panels[: len(panels) // 2, : panels.shape[1] // 2].copy()]
    return [Frame(image) for image in images]


def check(model: str, backend: str, frames: list[Frame], options: argparse.Namespace) -> bool:
    pipeline, worst = Pipeline.open(model, backend, options.precision), 0.0
    inputs = [pipeline.infer(frame).network_input for frame in frames]
    graphs = {shape: InferenceGraph(pipeline.backend.checkpoint, shape) for shape in {x.shape[:2] for x in inputs}}
    for image in inputs:
        expected = agreement.run_eagerly(graphs[image.shape[:2]], image)
        worst = max(worst, *agreement.disagreement(pipeline.backend.run(image), expected).values())
    report = benchmark.benchmark(pipeline, frames, options.rounds, [] if options.no_peer else ["peer"])
    medians = {name: times["median"] for name, times in report["milliseconds"].items()}
    times = (medians.get(name, float("nan")) for name in COLUMNS.values())
    verdict = "agrees" if worst < LARGEST_DISAGREEMENT else "DISAGREES"
    print(f"{Path(model).stem:<10}{backend:<10}{verdict:<10}{worst:>8.4f}" + "".join(f"{ms:>12.2f}" for ms in times))
    return worst < LARGEST_DISAGREEMENT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="?", type=Path, help="an image or a folder (the README's photograph)")
    parser.add_argument("--models", nargs="+", default=["standard", "fast"])
    parser.add_argument(
        "--backends", nargs="+", default=["tensorrt", "cuda", "compiled"], choices=list(selection.BACKENDS)
    )
    parser.add_argument("--precision", default="auto", choices=["auto", "int8", "float"])
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--no-peer", action="store_true", help="leave out Depth Anything")
    options = parser.parse_args()
    present = []
    for name in options.backends:
        try:
            print(f"{name}: {selection.backend_class(name).probe()}")
            present.append(name)
        except PsdError as error:
            print(f"{name} is not checked: {error}")
    if not present:
        return 1
    frames = read_frames(options.images)
    print(f"\n{'':<30}{'worst':>8}" + "".join(f"{name:>9} ms" for name in COLUMNS))
    verdicts = [check(model, name, frames, options) for model in options.models for name in present]
    return int(not all(verdicts))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except PsdError as error:
        sys.exit(str(error))
