"""Measures the example driver in rendered flats, on the pipeline's scans and on the true depth. Needs no ROS.

The same command resumes a stopped run. See docs/simulation.md.
"""

import argparse
import itertools
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from psd_perception.errors import PsdError
from psd_perception.evaluation.driving import Trial
from psd_perception.files import write_atomically
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.runtime.selection import BACKENDS
from psd_perception.simulation.assets import Assets, default_asset_folder
from psd_perception.simulation.flat import Flat
from psd_perception.simulation.palette import Palette
from psd_perception.simulation.resuming import claim
from psd_perception.simulation.simulator import RobotSettings

CAMERA_HEIGHTS_M = (0.12, 0.4)
STAIRS_EVERY = 3


def measure(options: argparse.Namespace) -> list[dict[str, Any]]:
    assets, pipeline = Assets(options.assets, options.split), Pipeline.open(options.model, options.backend)
    settings = {name: getattr(options, name) for name in ("model", "split", "seconds", "rate")}
    claim(options.out / "driving.json", {"format_version": 1} | settings)
    palette, results = Palette(assets, 0), []
    for number in options.flats:
        flat, stairs = None, number % STAIRS_EVERY == 0
        for height, depth in itertools.product(CAMERA_HEIGHTS_M, options.depths):
            if not (path := options.out / f"{number:03d}-{height}-{depth}.json").exists():
                flat = flat or Flat.draw(assets, palette, number, stairs)
                robot = RobotSettings.parse({"camera_height": height, "rate": options.rate}, "options")
                trial = Trial(flat, robot, pipeline, depth == "true", number)
                for _ in trial.steps(options.seconds):
                    pass
                case = {"flat": number, "stairs": stairs, "camera_height": height, "depth": depth}
                write_atomically(path, json.dumps(case | asdict(trial.outcome)).encode())
                print(path.read_text(), flush=True)
            results.append(json.loads(path.read_bytes()))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets a file for each drive")
    parser.add_argument("--model", default="fast", help="(%(default)s)")
    parser.add_argument("--backend", choices=["auto", *BACKENDS], default="auto", help="(%(default)s)")
    parser.add_argument("--flats", type=int, nargs="+", default=range(20), metavar="NUMBER", help="(0 to 19)")
    parser.add_argument("--split", choices=["train", "test"], default="test", help="(%(default)s)")
    parser.add_argument("--seconds", type=float, default=30.0, help="of each drive (%(default)s)")
    parser.add_argument("--rate", type=float, default=2.5, help="frames a simulated second (%(default)s)")
    parser.add_argument("--depths", nargs="+", choices=["true", "estimated"], default=["true", "estimated"])
    parser.add_argument("--assets", type=Path, default=default_asset_folder(), metavar="DIR")
    options = parser.parse_args()
    try:
        results = measure(options)
    except PsdError as error:
        parser.exit(1, f"{error}\n")
    print("| Camera | Depth | Metres | Collisions | Falls |\n|---|---|---|---|---|")
    for height, depth in itertools.product(CAMERA_HEIGHTS_M, options.depths):
        chosen = [each for each in results if (each["camera_height"], each["depth"]) == (height, depth)]
        metres, collisions, falls = (sum(each[name] for each in chosen) for name in ("metres", "collisions", "falls"))
        print(f"| {height} m | {depth} | {metres:.1f} | {collisions} | {falls} |")


if __name__ == "__main__":
    main()
