"""Measures the depth's error with each source of scale, on recordings with true depth and poses. See docs/scale.md.

A rendered drive has wheel odometry and a known mounting. Any other TUM folder gets odometry made from its true poses.
"""

import argparse
import json
import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from psd_perception.data.calibration import Calibration, Intrinsics
from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.recording import Recording, StampedFrame
from psd_perception.data.recordings.truth import TruthReader
from psd_perception.data.recordings.tum import ODOM_FRAME, WORLD_FRAME
from psd_perception.errors import PsdError
from psd_perception.evaluation.metrics import depth_errors
from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.simulation.drives import DESCRIPTION, ODOMETRY_STAMP_ERROR_SECONDS
from psd_perception.simulation.robot import DISTANCE_ERROR, DRIFT_PER_METRE

SINGLE = "single frames"
KNOWLEDGE = (SINGLE, "images", "odometry", "height", "mounting", "mounting and odometry")
SETTLING_M = 1.0
WIDTH = 320  # of the depth that is scored

Rows = dict[str, list[dict[str, float]]]  # for each kind of knowledge, each frame's figures


class Wheels:
    """Degrades true poses as the simulated robot's wheels do. It drifts about the first image's vertical."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._odometry = recording, np.eye(4)
        self._last: np.ndarray | None = None

    def at(self, stamped: StampedFrame) -> np.ndarray | None:
        late_ns = stamped.stamp_ns + round(ODOMETRY_STAMP_ERROR_SECONDS * 1e9)
        if (pose := self._recording.transform(WORLD_FRAME, stamped.frame_id, late_ns)) is None:
            return None
        step, self._last = np.linalg.inv(pose if self._last is None else self._last) @ pose, pose
        drift = Rotation.from_rotvec([0, DRIFT_PER_METRE * np.linalg.norm(step[:3, 3]), 0]).as_matrix()
        step[:3, 3] *= 1 + DISTANCE_ERROR
        self._odometry = self._odometry @ step
        self._odometry[:3, :3] = drift @ self._odometry[:3, :3]
        return self._odometry


def measure(folder: Path, network: Pipeline, wanted: list[str]) -> Rows:
    """The network runs once on each frame, and a pipeline for each kind of knowledge refines its result."""
    recording = Recording(open_source(str(folder)), Intrinsics(Calibration.read(folder / "camera.yaml")), sequence=True)
    floor, wheels, plain = None, Wheels(recording), PipelineSettings(max_width=WIDTH)
    settings = {name: plain for name in wanted if name in KNOWLEDGE[:3]}
    if (folder / DESCRIPTION).exists():
        mounting = json.loads((folder / DESCRIPTION).read_bytes())["mounting"]
        floor, recording = (
            Floor.from_transform(np.array(mounting["base_from_camera"])),
            replace(recording, odom_frame=ODOM_FRAME),
        )
        with_height = PipelineSettings(max_width=WIDTH, camera_height=floor.camera_height)
        settings = {name: with_height if name == "height" else plain for name in wanted}
    pipelines, truths = {name: Pipeline(network.backend) for name in settings}, TruthReader(recording, "", WORLD_FRAME)
    rows: Rows = {name: [] for name in settings}
    metres, position = 0.0, None
    for stamped in recording:
        if not isinstance(stamped, StampedFrame):
            raise PsdError(stamped.cause)
        single = network.infer(replace(stamped.frame, odometry=None), plain)
        truth = truths.read(stamped, single.mapping.output_camera)
        if truth.world_from_camera is not None:
            before, position = position, truth.world_from_camera[:3, 3]
            metres += 0 if before is None else math.dist(before, position)
        odometry = stamped.frame.odometry if floor else wheels.at(stamped)
        for name, pipeline in pipelines.items():
            frame = replace(
                single.frame,
                odometry=odometry if "odometry" in name else None,
                floor=floor if "mounting" in name else None,
            )
            found = single if name == SINGLE else pipeline.refine(replace(single, frame=frame, settings=settings[name]))
            if truth.depth is not None and (errors := depth_errors(found.depth, truth.depth)):
                row = {"abs_rel": errors["abs_rel"], "scale": errors["scale"], "metres": metres}
                if floor and found.floor and name == "height":
                    row["tilt_deg"] = math.degrees(math.acos(min(found.floor.up @ floor.up, 1)))
                rows[name].append(row)
    return rows


def summary(rows: list[dict[str, float]]) -> dict[str, float]:
    settled = [abs(row["scale"] - 1) for row in rows if row["metres"] >= SETTLING_M]
    figures: dict[str, Any] = {
        "abs_rel": np.mean([row["abs_rel"] for row in rows]),
        "scale_spread": np.std(np.log([row["scale"] for row in rows])),
        "settled_scale_error": np.median(settled) if settled else math.nan,
    }
    return figures | ({"last_tilt_error_deg": rows[-1]["tilt_deg"]} if "tilt_deg" in rows[-1] else {})


def show(title: str, figures: dict[str, float]) -> None:
    print(f"{title:<36}", *(f"{name} {value:.4f}" for name, value in figures.items()), sep="  ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+", type=Path, metavar="FOLDER", help="in the TUM RGB-D layout")
    parser.add_argument("--model", default="fast", help="(%(default)s)")
    parser.add_argument("--knowing", nargs="+", choices=KNOWLEDGE, default=list(KNOWLEDGE), help="(each in turn)")
    options, summaries = parser.parse_args(), defaultdict(list)
    try:
        network = Pipeline.open(options.model)
        for folder in options.recordings:
            for name, rows in measure(folder, network, options.knowing).items():
                if not rows:
                    raise PsdError(f"{folder} has no true depth")
                summaries[name].append(summary(rows))
                show(f"{folder.name}, {name}", summaries[name][-1])
    except PsdError as error:
        parser.exit(1, f"{error}\n")
    for name, each in summaries.items():
        show(f"mean, {name}", {figure: float(np.nanmean([one[figure] for one in each])) for figure in each[0]})


if __name__ == "__main__":
    main()
