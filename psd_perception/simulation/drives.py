"""Renders videos from a driving robot, each a folder in the TUM RGB-D layout. docs/rendering.md has the format."""

import itertools
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np
import trimesh
from numpy.random import Generator
from tqdm import tqdm

from psd_perception.calibration.ros_file import calibration_file
from psd_perception.data.images import encode_png
from psd_perception.data.recordings.tum import UNITS_PER_METRE
from psd_perception.errors import PsdError, naming
from psd_perception.files import partial_path
from psd_perception.geometry import rigid
from psd_perception.geometry.camera import Camera
from psd_perception.simulation.assets import Assets
from psd_perception.simulation.floor_plan import CELL_M, FloorPlan
from psd_perception.simulation.furnished_place import FurnishedPlace
from psd_perception.simulation.joinery import Workshop
from psd_perception.simulation.palette import Palette
from psd_perception.simulation.resuming import claim
from psd_perception.simulation.robot import TICK_SECONDS, Rig, as_transform
from psd_perception.simulation.sensor import VideoSensor
from psd_perception.simulation.touring import Tour
from psd_perception.simulation.viewpoints import Mounting

FORMAT_VERSION = 1
MANIFEST, DESCRIPTION, MESH = "drives.json", "drive.json", "place.ply"
FIRST_STAMP_SECONDS = 1000.0
ODOMETRY_STAMP_ERROR_SECONDS = 0.02
LEAD_TICKS = 5  # the odometry begins before the first frame, and ends after the last
FLAT_ENOUGH_M = 0.03  # the route goes over rugs and cables, and round all else
VIDEO_PATHS = 4  # with fewer, the light's noise shows as flicker
JPEG_QUALITY = 92
HEIGHTS_M, HFOVS_DEG = (0.1, 0.6), (58, 85)


@dataclass(frozen=True)
class DriveSettings:
    seed: int
    mounting: Mounting
    drop_share: float
    width: int  # of a camera that the mounting leaves open
    seconds: float
    rate: float
    speed: float


def render_drives(folder: Path, count: int, assets: Assets, settings: DriveSettings) -> int:
    """Adds the drives that are missing. Returns how many the folder has."""
    claim(folder / MANIFEST, {"format_version": FORMAT_VERSION, "split": assets.split} | asdict(settings))
    palette = Palette(assets, settings.seed)
    for number in tqdm([each for each in range(count) if not (folder / f"{each:05d}").exists()], unit="drive"):
        # The last number keeps these places apart from those of single frames.
        rng = np.random.default_rng([settings.seed, assets.split == "test", number, 1])
        with partial_path(folder) as partial:
            _write_drive(partial, FurnishedPlace(Workshop(assets, palette, rng), settings.drop_share), settings, rng)
            partial.rename(folder / f"{number:05d}")
    return len(list(folder.glob(f"[0-9]*/{DESCRIPTION}")))


def read_floor_plan(drive: Path, lowest: float, highest: float, cell: float = CELL_M) -> FloorPlan:
    """The truth about a rendered drive's place, for things between two heights."""
    with naming(drive / DESCRIPTION):
        described = json.loads((drive / DESCRIPTION).read_bytes())
        if described.get("format_version") != FORMAT_VERSION:
            raise PsdError(f"this is not a drive of format version {FORMAT_VERSION}")
    return FloorPlan.of(trimesh.load(drive / MESH, process=False).triangles, described["rooms"], lowest, highest, cell)


def _draw_rig(settings: DriveSettings, rng: Generator) -> Rig:
    given, width = settings.mounting, settings.width
    camera = given.camera or Camera.from_fov(width, round(0.75 * width), rng.uniform(*HFOVS_DEG))
    height = given.height or float(np.exp(rng.uniform(*np.log(HEIGHTS_M))))
    pitch = rng.uniform(-0.03, 0.05 + 0.4 * height) if given.pitch is None else given.pitch
    return Rig(camera, height, pitch, rng.uniform(0.04, 0.12), rng.uniform(-0.05, 0.05), *rng.normal(0, 0.015, 2))


def _write_drive(folder: Path, place: FurnishedPlace, settings: DriveSettings, rng: Generator) -> None:
    rig, sensor = _draw_rig(settings, rng), VideoSensor(rng)
    tour = Tour(place.floor_plan(FLAT_ENOUGH_M, rig.robot_height), settings.speed, rng)
    stamp_error = ODOMETRY_STAMP_ERROR_SECONDS * float(rng.choice([-1, 1]))
    times = np.arange(0, settings.seconds - 1e-9, 1 / settings.rate)
    frame_ticks = {LEAD_TICKS + round(seconds / TICK_SECONDS) for seconds in times}
    rays, mounting, activities = rig.camera.rays(), rig.base_from_camera, []
    lists: dict[str, list[str]] = {name: [] for name in ("rgb", "depth", "labels", "groundtruth", "odometry")}
    for tick, activity in enumerate(itertools.islice(tour, max(frame_ticks) + LEAD_TICKS + 1)):
        seconds = FIRST_STAMP_SECONDS + (tick - LEAD_TICKS) * TICK_SECONDS
        pose = tour.base.place_from_base @ mounting
        lists["groundtruth"].append(_pose_line(seconds, pose))
        lists["odometry"].append(_pose_line(seconds + stamp_error, as_transform(tour.base.odometry) @ mounting))
        if tick not in frame_ticks:
            continue
        traced = place.tracer.render(rays, pose, place.lighting(pose[:3, 3], steady=True), tick, VIDEO_PATHS)
        image = cv2.cvtColor(sensor.photograph(np.nan_to_num(traced.radiance), seconds), cv2.COLOR_RGB2BGR)
        depth = np.rint(np.nan_to_num(traced.depth) * UNITS_PER_METRE)
        for kind, suffix, content in (
            ("rgb", "jpg", cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]),
            ("depth", "png", encode_png(np.where(depth < 2**16, depth, 0).astype(np.uint16))),
            ("labels", "png", encode_png(place.labels(traced))),
        ):
            name = f"{kind}/{seconds:.6f}.{suffix}"
            (folder / kind).mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(bytes(content))
            lists[kind].append(f"{seconds:.6f} {name}\n")
        activities.append(activity)
    for name, lines in lists.items():
        (folder / f"{name}.txt").write_text("".join(lines))
    (folder / "camera.yaml").write_text(calibration_file(rig.camera))
    trimesh.Trimesh(place.model.vertices, place.model.faces, process=False).export(folder / MESH)
    errors = dict(zip(("distance", "turn", "radians_per_metre"), tour.base.errors, strict=True))
    described = {
        "format_version": FORMAT_VERSION,
        "mounting": asdict(rig) | {"base_from_camera": mounting.tolist()},
        "odometry_errors": errors | {"stamp_seconds": stamp_error},
        "activities": activities,
    }
    (folder / DESCRIPTION).write_text(json.dumps(described | place.describe()))


def _pose_line(seconds: float, transform: np.ndarray) -> str:
    return " ".join(f"{value:.6f}" for value in (seconds, *rigid.to_pose(transform))) + "\n"
