"""Drives the example driver in closed loop, on the pipeline's scans or on scans of the true depth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from psd_perception.data.frame import Frame
from psd_perception.datasets.renders import NYU40
from psd_perception.geometry.floor import Floor
from psd_perception.pipeline.estimate import Estimate
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline, input_mapping_of
from psd_perception.simulation.dimensions import LOWEST_OBSTACLE_M
from psd_perception.simulation.flat import Flat
from psd_perception.simulation.robot import TICK_SECONDS, as_transform
from psd_perception.simulation.simulator import RobotSettings, Simulator
from psd_perception.simulation.wanderer import Wanderer


@dataclass(frozen=True)
class Step:
    """One frame. The simulator is as it was when the frame was taken, until the next step is asked for."""

    simulator: Simulator
    perception: Perception
    command: tuple[float, float]


@dataclass
class Outcome:
    metres: float = 0.0
    collisions: int = 0
    falls: int = 0
    nearest_drop_m: float | None = None  # from the robot's centre, if the flat has a drop
    mishaps: dict[int, str] = field(default_factory=dict)  # by the number of the frame before


def true_perception(simulator: Simulator, frame: Frame, pipeline: Pipeline) -> Perception:
    """What the pipeline would give if its network made no error, and knew that."""
    mapping = input_mapping_of(frame, pipeline.spec, pipeline.settings.max_width)
    rows, columns = mapping.visible.shape
    camera = mapping.network_camera.resized(columns, rows)
    truth = simulator.place.tracer.geometry(camera.rays(), simulator.place_from_camera)
    visible, labels = mapping.visible & np.isfinite(truth.depth), simulator.place.labels(truth)
    depth, no_error = np.nan_to_num(truth.depth, nan=1), np.zeros_like(truth.depth)
    estimate = Estimate(camera, visible, depth, no_error, labels, truth.normals, NYU40.index("floor") + 1)
    return Perception(frame, pipeline.spec, pipeline.settings, mapping, frame.image, estimate, None)


class Trial:
    """One timed drive through a flat. After a collision or a fall the robot is put down afresh, and goes on."""

    def __init__(self, flat: Flat, robot: RobotSettings, pipeline: Pipeline, true_depth: bool, seed: int) -> None:
        self._flat, self._robot, self._true_depth = flat, robot, true_depth
        heights = {"obstacle_min_height": LOWEST_OBSTACLE_M, "obstacle_max_height": robot.rig.robot_height}
        settings = pipeline.settings.model_copy(update=heights)
        self.pipeline, self._rng = Pipeline(pipeline.backend, settings), np.random.default_rng(seed)
        self.outcome = Outcome()

    def steps(self, seconds: float) -> Iterator[Step]:
        simulator, outcome, ticks = None, self.outcome, self._robot.ticks_per_frame
        for index in range(round(seconds / TICK_SECONDS / ticks)):
            if not simulator:
                simulator = Simulator(self._flat, self._robot.rig, self._rng)
                driver = Wanderer(simulator.rig.blind_range)
                drops = simulator.plan.centres(simulator.plan.drop & ~ndimage.binary_erosion(simulator.plan.drop))
                self.pipeline.reset()
            base, perception = simulator.base, self._perceive(simulator)
            scanner = as_transform(base.odometry) @ simulator.rig.base_from_camera
            command = driver.steer(perception.scan, np.array([*scanner[:2, 3], base.odometry[2]]), base.odometry)
            yield Step(simulator, perception, command)
            before = base.travelled
            for _ in range(ticks):
                simulator.tick(np.array(command))
            outcome.metres += base.travelled - before
            if len(drops):
                nearest = float(np.linalg.norm(drops - base.pose[:2], axis=1).min())
                outcome.nearest_drop_m = min(nearest, outcome.nearest_drop_m or math.inf)
            if simulator.collisions or simulator.has_fallen:
                outcome.collisions += simulator.collisions
                outcome.falls += simulator.has_fallen
                outcome.mishaps[index] = "a fall" if simulator.has_fallen else simulator.last_hit
                simulator = None

    def _perceive(self, simulator: Simulator) -> Perception:
        """The robot knows its mounting and its odometry, and nothing of how it rocks."""
        camera, mounting = simulator.rig.camera, simulator.rig.base_from_camera
        blank, odometry = np.zeros((camera.height, camera.width, 3), np.uint8), as_transform(simulator.base.odometry)
        frame = Frame(
            blank, camera, simulator.stamp_ns, floor=Floor.from_transform(mounting), odometry=odometry @ mounting
        )
        if self._true_depth:
            return true_perception(simulator, frame, self.pipeline)
        return self.pipeline.run(replace(frame, image=simulator.photograph()))
