"""Measures what fine-tuning gains with a recording's true depth, and with only odometry. See docs/training.md.

The odometry is made from the true poses. The same command resumes a stopped run.
"""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
from measure_scale import Wheels

from psd_perception.cli.main import main as psd
from psd_perception.data.calibration import Calibration, Intrinsics
from psd_perception.data.frame import Frame
from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.recording import Recording, StampedFrame
from psd_perception.data.recordings.tum import ODOM_FRAME
from psd_perception.datasets.data_set import DataSet
from psd_perception.datasets.opening import open_data_set
from psd_perception.datasets.recorded import Recorded
from psd_perception.errors import PsdError
from psd_perception.evaluation.metrics import depth_errors
from psd_perception.geometry import rigid
from psd_perception.pipeline.pipeline import Pipeline

RECIPE = Path(__file__).parents[1] / "config/recipes/fine_tune.yaml"
TRAINED, SCORED, SCORED_ELSEWHERE = np.s_[:240], np.s_[-80::2], np.s_[::4]
TRUTHS = {"odometry": ["--ignore-depth", "--odom-frame", ODOM_FRAME], "depth": []}


def open_folder(folder: Path) -> Recording:
    return Recording(open_source(str(folder)), Intrinsics(Calibration.read(folder / "camera.yaml")), sequence=True)


def write_start(folder: Path, out: Path) -> None:
    """The frames to train on, with odometry in place of the true poses."""
    out.mkdir(parents=True, exist_ok=True)
    for name in ("rgb", "depth", "depth.txt", "camera.yaml"):
        (out / name).unlink(missing_ok=True)
        (out / name).symlink_to(folder.resolve() / name)
    listed = [line for line in (folder / "rgb.txt").read_text().splitlines(True) if not line.startswith("#")]
    (out / "rgb.txt").write_text("".join(listed[TRAINED]))
    recording = open_folder(folder)
    wheels = Wheels(recording)
    with (out / "odometry.txt").open("w") as file:
        for stamped in recording:
            if isinstance(stamped, StampedFrame) and (pose := wheels.at(stamped)) is not None:
                print(Decimal(stamped.stamp_ns) / 10**9, *rigid.to_pose(pose), file=file)


def abs_rel(pipeline: Pipeline, frames: DataSet, indices: Iterable[int]) -> float:
    samples = (frames.for_scoring(index) for index in indices)
    errors = (depth_errors(pipeline.infer(Frame(each.image, each.camera)).depth, each.depth) for each in samples)
    return float(np.mean([each["abs_rel"] for each in errors]))


def measure(options: argparse.Namespace) -> None:
    if not (elsewhere := open_data_set(options.elsewhere, "val", Intrinsics())):
        raise PsdError(f"{options.elsewhere} is not a data set")
    write_start(options.recording, options.out / "recording")
    recorded = Recorded(replace(open_folder(options.recording), sequence=False))

    def score(title: str, model: str | Path) -> None:
        pipeline, parts = Pipeline.open(model), ((recorded, SCORED), (elsewhere, SCORED_ELSEWHERE))
        here, there = (abs_rel(pipeline, frames, range(len(frames))[part]) for frames, part in parts)
        print(f"{title:<10} AbsRel {here:.4f} on the recording's end, and {there:.4f} elsewhere", flush=True)

    score("before", options.model)
    for name in options.truths:
        arguments = [RECIPE, "--start", options.model, "--set", f"schedule.steps={options.steps}", *TRUTHS[name]]
        if psd(["train", *map(str, [*arguments, "--data", options.out / "recording", "--out", options.out / name])]):
            raise PsdError(f"the run with {name} did not finish")
        score(name, options.out / name / "model.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="a TUM RGB-D folder of over 320 frames, with camera.yaml")
    parser.add_argument("elsewhere", type=Path, help="a data set of other rooms, such as NYUv2")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets the runs")
    parser.add_argument("--model", default="fast", help="(%(default)s)")
    parser.add_argument("--steps", type=int, default=80, help="(%(default)s)")
    parser.add_argument("--truths", nargs="+", choices=TRUTHS, default=list(TRUTHS), help="(each in turn)")
    try:
        measure(parser.parse_args())
    except PsdError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
