"""Maps recordings that have true depth and poses, and scores the maps.

A rendered drive is scored by its grid, and any other recording by its surface.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import open3d as o3d

from psd_perception.data.calibration import Calibration, Intrinsics
from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.recording import Recording, StampedFrame
from psd_perception.data.recordings.truth import TruthReader
from psd_perception.data.recordings.tum import WORLD_FRAME
from psd_perception.evaluation.map_scores import Share, cells_of, f_score, score_grid, score_surface
from psd_perception.geometry import rigid
from psd_perception.geometry.camera import Camera
from psd_perception.geometry.floor import Floor
from psd_perception.mapping.map import Map
from psd_perception.mapping.objects import positions
from psd_perception.mapping.recorded import RecordingMapper
from psd_perception.mapping.settings import MapSettings
from psd_perception.mapping.storage import save_map
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.pipeline.settings import PipelineSettings
from psd_perception.simulation.dimensions import ABOVE_CAMERA_M
from psd_perception.simulation.drives import DESCRIPTION, read_floor_plan

NEAR_M = 1.5
FLOOR_M = 0.02
SENSOR_VOXEL_M, SENSOR_TRUNCATION_VOXELS, SENSOR_LEAST_VIEWS = 0.025, 4.0, 3.0

TrueView = tuple[Camera, np.ndarray, np.ndarray]  # with the depth, and world_from_camera


def _true_views(recording: Recording) -> Iterator[TrueView]:
    reader = TruthReader(recording, world_frame=WORLD_FRAME)
    for stamped in recording:
        if isinstance(stamped, StampedFrame) and (camera := stamped.frame.camera):
            truth = reader.read(stamped, camera)
            if truth.depth is not None and truth.world_from_camera is not None:
                yield camera, truth.depth, truth.world_from_camera


def sensor_surface(views: Iterator[TrueView], max_range: float) -> np.ndarray:
    """By Open3D's own fusion, so that the reference shares no fault with the map."""
    grid = o3d.t.geometry.VoxelBlockGrid(["tsdf", "weight"], [o3d.core.float32] * 2, [[1], [1]], SENSOR_VOXEL_M, 8)
    for camera, depth, pose in views:
        image, *matrices = map(o3d.core.Tensor, (np.nan_to_num(depth), camera.matrix, np.linalg.inv(pose)))
        view = (o3d.t.geometry.Image(image), *matrices, 1.0, max_range, SENSOR_TRUNCATION_VOXELS)
        grid.integrate(grid.compute_unique_block_coordinates(*view), *view)
    return grid.extract_point_cloud(SENSOR_LEAST_VIEWS).point.positions.numpy()


def _cells_in_view(views: Iterator[TrueView], robot: PipelineSettings, settings: MapSettings) -> list[np.ndarray]:
    """Of obstacles, of obstacles that were near, and of the floor."""
    found = []
    for camera, depth, pose in views:
        points = rigid.apply(pose, camera.points(depth))
        heights, in_range = points[..., 2], depth < settings.map_max_range
        in_the_way = in_range & (heights > robot.obstacle_min_height) & (heights < robot.obstacle_max_height)
        kinds = in_the_way, in_the_way & (depth < NEAR_M), in_range & (np.abs(heights) < FLOOR_M)
        found.append([cells_of(points[kind], settings.map_resolution) for kind in kinds])
    return [cells_of(np.concatenate(kind), settings.map_resolution) for kind in zip(*found, strict=True)]


def measure(folder: Path, pipeline: Pipeline, settings: MapSettings, every: int = 1) -> tuple[Map, dict[str, Share]]:
    """The map has the true poses. A drive's pipeline has what its robot has: the mounting, and wheel odometry."""
    is_drive, floor = (folder / DESCRIPTION).exists(), None
    recording = Recording(open_source(str(folder)), Intrinsics(Calibration.read(folder / "camera.yaml")), sequence=True)
    if is_drive:
        mounting = json.loads((folder / DESCRIPTION).read_bytes())["mounting"]
        floor, recording = (
            Floor.from_transform(np.array(mounting["base_from_camera"])),
            replace(recording, odom_frame="odom"),
        )
        robot = pipeline.settings.model_copy(update={"obstacle_max_height": floor.camera_height + ABOVE_CAMERA_M})
        pipeline = Pipeline(pipeline.backend, robot)
    mapping = RecordingMapper(recording, pipeline, settings, WORLD_FRAME)
    for number, stamped in enumerate(recording):
        if isinstance(stamped, StampedFrame) and number % every == 0:
            mapping.add(*mapping.perceive(replace(stamped, frame=replace(stamped.frame, floor=floor))))
    made, views = mapping.finish(), _true_views(recording)
    if not is_drive:
        return made, score_surface(positions(made.cloud_in_map_frame), sensor_surface(views, settings.map_max_range))
    truth = read_floor_plan(folder, robot.obstacle_min_height, robot.obstacle_max_height)
    return made, score_grid(made.grid, truth, *_cells_in_view(views, robot, settings))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+", type=Path, metavar="FOLDER", help="in the TUM RGB-D layout")
    parser.add_argument("--model", default="standard")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="map only every N-th frame")
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets a folder with each map")
    options = parser.parse_args(arguments)
    pipeline, totals = Pipeline.open(options.model), dict[str, Share]()
    for folder in options.recordings:
        pipeline.reset()
        made, scores = measure(folder, pipeline, MapSettings(), options.every)
        totals |= {name: totals.get(name, Share()) + share for name, share in scores.items()}
        if options.out:
            save_map(made, options.out / folder.name)
    for name, share in totals.items():
        print(f"{name}: {float(share):.3f} of {share.total}")
    if "surface recall" in totals:
        print(f"surface F-score: {f_score(totals['surface precision'], totals['surface recall']):.3f}")


if __name__ == "__main__":
    main()
