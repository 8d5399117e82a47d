#!/usr/bin/env python3
"""Draws the manual's pictures from the pipeline's outputs. Run it again whenever the shipped weights change.

    export PSD_EXTRAS="demo eval render"
    scripts/run psd render --get-assets --split test --frames 300 --out runs/test_rooms
    scripts/run python3 scripts/make_pictures.py runs/test_rooms

The tutorial's pictures are of one rendered frame. The README's is of the demo's photograph, whose error is printed.
"""

import argparse
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from PIL import Image
from skimage.data import stereo_motorcycle

from psd_perception import Camera, Floor, Frame, Perception, Pipeline, PsdError
from psd_perception.datasets.renders import Renders
from psd_perception.geometry import rigid
from psd_perception.outputs.overlay import draw_overlay
from psd_perception.pipeline.blind_range import blind_range
from psd_perception.settings import read_yaml

ROOT = Path(__file__).resolve().parents[1]
TUTORIAL_FRAME = "00029-06"  # from 0.16 m up: a box, a wall and open floor
MOST_BYTES = 250_000  # of all pictures together, which every clone carries
ROBOT_HEIGHT_M = 0.4  # as in the tutorial
CELL_M = 0.05  # a costmap's usual resolution
OBSTACLE, FREE, UNKNOWN, RETURN = "#c0392b", "#9fd8a8", "#d9d9d9", "#1f4e9e"

# Middlebury's Motorcycle scene, with the calibration that scikit-image gives.
PHOTOGRAPH_CAMERA = Camera(741, 500, 994.978, 994.978, 311.193, 254.877)
PHOTOGRAPH_FLOOR = Floor.from_mounting(height=1.08, pitch=0.26)
BASELINE_M, DISPARITY_OFFSET = 0.193001, 31.086


def save_photo(image: np.ndarray, path: Path, width: int) -> Path:
    picture = Image.fromarray(image)
    picture.thumbnail((width, width))
    picture.save(path, quality=78, optimize=True)
    return path


def save_plot(axes: Axes, path: Path) -> Path:
    """With a palette, which keeps the file small."""
    canvas = axes.figure.canvas
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    picture.quantize(64, Image.Quantize.FASTOCTREE).save(path)
    return path


def new_plot(across: str, up: str, height_inches: float) -> Axes:
    axes = plt.subplots(figsize=(6.4, height_inches), dpi=100, constrained_layout=True)[1]
    axes.set(xlabel=f"{across} (m)", ylabel=f"{up} (m)", aspect="equal")
    return axes


def plot_from_above(reach: float) -> Axes:
    axes = new_plot("to the camera's left", "ahead", 5)
    axes.set(xlim=(0.7 * reach, -0.7 * reach), ylim=(-0.15, reach))
    axes.plot(0, 0, "k^")
    return axes


def levelled(points: np.ndarray, floor: Floor) -> np.ndarray:
    """Ahead of the camera, to its left, and above the floor."""
    return rigid.apply(floor.camera_from_level.T, points) + np.array([0, 0, floor.camera_height])


def draw_side_view(found: Perception, floor: Floor) -> Axes:
    cloud, stride = found.cloud, found.settings.cloud_stride
    known = np.isfinite(cloud["z"])
    ahead, _, up = levelled(np.column_stack([cloud[axis][known] for axis in "xyz"]), floor).T
    axes = new_plot("ahead", "height", 2.6)
    axes.scatter(ahead, up, 2, found.image[::stride, ::stride][known] / 255, linewidths=0)
    axes.axhline(0, color=OBSTACLE, linewidth=0.8, linestyle="--", label="the true floor")
    axes.plot(0, floor.camera_height, "k>", label="the camera")
    axes.set(xlim=(-0.15, 4), ylim=(-0.2, 1.2))
    axes.legend(loc="upper left")
    return axes


def draw_scan(found: Perception, floor: Floor) -> Axes:
    scan = found.scan
    axes = plot_from_above(scan.range_max)
    directions = np.column_stack([np.sin(scan.angles), np.cos(scan.angles)])
    lengths = np.nan_to_num(scan.ranges, nan=scan.range_max, posinf=scan.range_max, neginf=0)
    ends = directions * lengths[:, None]
    for (left, ahead), unknown in zip(ends, np.isnan(scan.ranges), strict=True):
        axes.plot([0, left], [0, ahead], color=UNKNOWN if unknown else FREE, linewidth=1, zorder=0)
    ahead, left, _ = levelled(found.obstacles, floor).T
    obstacles = axes.scatter(left, ahead, 5, OBSTACLE, linewidths=0, label="obstacles")
    returns = axes.scatter(*ends[np.isfinite(scan.ranges)].T, 10, RETURN, linewidths=0, label="scan: a return")
    beams = Patch(color=FREE, label="scan: free"), Patch(color=UNKNOWN, label="scan: unknown")
    axes.legend(handles=[obstacles, returns, *beams], loc="lower right", markerscale=2)
    return axes


def draw_costmap(found: Perception, floor: Floor) -> Axes:
    """The cells that one frame would mark and clear, at the ranges that nav2.launch.py gives the layer."""
    layer, scan = read_yaml(ROOT / "config/nav2_layer.yaml")["psd_layer"], found.scan
    clear_from = max(blind_range(found.estimate, floor, found.settings.obstacle_min_height), scan.range_min)
    edges = np.arange(-scan.range_max, scan.range_max + CELL_M, CELL_M)

    def cells(left: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        return np.histogram2d(ahead, left, (edges, edges))[0] > 0

    steps = np.arange(clear_from, layer["psd_clearing"]["raytrace_max_range"], CELL_M / 4)
    beam, step = np.nonzero(steps < scan.ranges[:, None])  # never true of NaN or -Inf
    cleared = cells(steps[step] * np.sin(scan.angles[beam]), steps[step] * np.cos(scan.angles[beam]))
    near = np.linalg.norm(found.obstacles, axis=1) < layer["psd_marking"]["obstacle_max_range"]
    ahead, left, _ = levelled(found.obstacles[near], floor).T

    kinds = {"left as it was": UNKNOWN, "cleared": FREE, "marked": OBSTACLE}
    axes = plot_from_above(scan.range_max)
    colours = ListedColormap(list(kinds.values()))
    axes.pcolormesh(edges, edges, np.where(cells(left, ahead), 2, cleared), cmap=colours, vmin=0, vmax=2)
    axes.legend(handles=[Patch(color=colour, label=name) for name, colour in kinds.items()], loc="lower right")
    return axes


def make_tutorial_pictures(pipeline: Pipeline, rooms: Path, name: str, out: Path) -> list[Path]:
    renders = Renders(rooms, "val")
    if name not in renders.names:
        raise PsdError(f"{rooms} has no frame {name}; render more frames, or choose another with --frame")
    record = renders.record(renders.names.index(name))
    assert record.up is not None
    assert record.camera_height
    floor = Floor(record.up, record.camera_height)
    alone = pipeline.run(Frame(record.image, record.camera))
    found = pipeline.run(Frame(record.image, record.camera, floor=floor))
    out.mkdir(parents=True, exist_ok=True)
    return [
        save_photo(record.image, out / "camera.jpg", 480),
        save_photo(draw_overlay(alone), out / "overlay.jpg", 720),
        save_plot(draw_side_view(found, floor), out / "side_view.png"),
        save_plot(draw_scan(found, floor), out / "scan.png"),
        save_plot(draw_costmap(found, floor), out / "costmap.png"),
    ]


def make_demo_picture(pipeline: Pipeline, path: Path) -> Path:
    image, _, disparity = stereo_motorcycle()
    known = np.isfinite(disparity)
    true_depth = BASELINE_M * PHOTOGRAPH_CAMERA.fx / (disparity[known] + DISPARITY_OFFSET)
    alone = pipeline.run(Frame(image, PHOTOGRAPH_CAMERA))
    posed = pipeline.run(Frame(image, PHOTOGRAPH_CAMERA, floor=PHOTOGRAPH_FLOOR))
    for case, found in (("from the image alone", alone), ("with the camera's pose", posed)):
        print(f"the photograph's median depth error, {case}: {np.nanmedian(found.depth[known] / true_depth) - 1:+.0%}")
    return save_photo(draw_overlay(alone), path, 960)


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws the manual's pictures from the pipeline's outputs.")
    parser.add_argument("rooms", type=Path, help="a folder that `psd render --split test` wrote")
    parser.add_argument("--frame", default=TUTORIAL_FRAME, help="the tutorial's frame (%(default)s)")
    parser.add_argument("--model", default="standard", help="a shipped model's name or a model file (%(default)s)")
    parser.add_argument("--out", type=Path, default=ROOT / "docs", help="gets demo.jpg and images/ (docs)")
    options = parser.parse_args()
    pipeline = Pipeline.open(options.model, obstacle_max_height=ROBOT_HEIGHT_M)
    paths = make_tutorial_pictures(pipeline, options.rooms, options.frame, options.out / "images")
    paths.append(make_demo_picture(pipeline, options.out / "demo.jpg"))
    total = sum(path.stat().st_size for path in paths)
    print(f"wrote {len(paths)} pictures to {options.out}, {total / 1000:.0f} kB in all")
    if total > MOST_BYTES:
        raise PsdError(f"the pictures must stay under {MOST_BYTES // 1000} kB")


if __name__ == "__main__":
    try:
        main()
    except PsdError as error:
        sys.exit(str(error))
