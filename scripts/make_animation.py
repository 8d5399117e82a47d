#!/usr/bin/env python3
"""Draws the README's animation: the simulated robot's image, its depth, and the map that grows as it drives.

    PSD_EXTRAS="render map" scripts/run python3 scripts/make_animation.py

The map's poses are the robot's own noisy odometry.
"""

import argparse
import io
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from psd_perception.evaluation.driving import Trial
from psd_perception.mapping.floor_plan import draw_floor_plan
from psd_perception.mapping.grid import FREE
from psd_perception.mapping.mapper import Mapper
from psd_perception.mapping.view import View
from psd_perception.outputs.overlay import caption, draw_depth
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.simulation.assets import Assets, default_asset_folder
from psd_perception.simulation.flat import Flat
from psd_perception.simulation.palette import Palette
from psd_perception.simulation.simulator import RobotSettings

OUT = Path(__file__).resolve().parents[1] / "docs/images/driving.webp"
MOST_BYTES = 350_000
PANEL = (256, 192)
RATE, SPEED_UP = 5, 2


def draw(model: str, flat: int, seconds: float) -> list[Image.Image]:
    assets, robot = Assets(default_asset_folder(), "test"), RobotSettings.parse({"rate": RATE}, "the robot")
    trial = Trial(Flat.draw(assets, Palette(assets, 0), flat, stairs=False), robot, Pipeline.open(model), False, flat)
    mapper, moments, route = Mapper(trial.pipeline.spec.classes, robot=trial.pipeline.settings), [], []
    for step in trial.steps(seconds):
        found = step.perception
        assert found.frame.odometry is not None
        mapper.add(View.from_perception(found), found.frame.odometry)
        route.append(found.frame.odometry[:2, 3])
        image, depth = (cv2.resize(each, PANEL, interpolation=cv2.INTER_AREA) for each in (found.image, found.depth))
        plain = replace(mapper.map(), objects=())  # their names would cover a plan of this size
        moments.append((caption(image, "simulated camera"), draw_depth(depth), plain, np.array(route)))
    if trial.outcome.mishaps:
        raise SystemExit(f"the robot was put down afresh, which would tear the map: {trial.outcome.mishaps}")
    grid = mapper.map().grid
    known = grid.centres(grid.cells >= FREE)
    middle, half = (known.min(0) + known.max(0)) / 2, (np.ptp(known, axis=0) / PANEL).max() * 0.52 * np.array(PANEL)
    bounds = np.array([middle - half, middle + half])
    return [
        Image.fromarray(np.hstack([image, depth, caption(draw_floor_plan(map_, way, bounds, PANEL[0]), "map")]))
        for image, depth, map_, way in moments
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="fast", help="(%(default)s)")
    parser.add_argument("--flat", type=int, default=1, help="the number of a test flat (%(default)s)")
    parser.add_argument("--seconds", type=float, default=16, help="(%(default)s)")
    options = parser.parse_args()
    first, *others = draw(options.model, options.flat, options.seconds)
    durations = [1000 // (RATE * SPEED_UP)] * len(others) + [2000]
    for quality in range(45, 0, -5):
        file = io.BytesIO()
        first.save(file, "WEBP", save_all=True, append_images=others, duration=durations, quality=quality, method=4)
        if file.tell() <= MOST_BYTES:
            OUT.write_bytes(file.getvalue())
            print(f"{OUT}: {file.tell()} bytes, at quality {quality}")
            return
    raise SystemExit(f"the animation does not fit in {MOST_BYTES} bytes; give fewer --seconds")


if __name__ == "__main__":
    main()
