"""The body of scripts/demo: launches the node, times it from outside, and saves one frame's results."""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from observer import PATIENCE_SECONDS, Observer, by_name, observing
from sensor_msgs.msg import Image

from psd_perception.data.images import encode_png
from psd_perception.data.messages.encodings import decode_message
from psd_perception.files import write_atomically
from psd_perception.geometry.cloud import POINT, to_ply


def photograph_arguments(folder: Path) -> list[str]:
    """Middlebury's Motorcycle scene (Scharstein et al., 2014), with the calibration that scikit-image gives."""
    from skimage.data import stereo_motorcycle

    image = stereo_motorcycle()[0]
    calibration = {
        "image_width": image.shape[1],
        "image_height": image.shape[0],
        "camera_matrix": {"data": [994.978, 0, 311.193, 0, 994.978, 254.877, 0, 0, 1]},
    }
    (folder / "motorcycle.png").write_bytes(encode_png(image))
    (folder / "camera.yaml").write_text(yaml.safe_dump(calibration))
    return [f"source:={folder}/motorcycle.png", f"calibration:={folder}/camera.yaml", "rate:=30"]


def report(observer: Observer, seconds: float, out: Path) -> None:
    rate, latencies = observer.measure(seconds)
    lost, memory, tenth = observer.incomplete(), list(observer.memory_mb), max(len(latencies) // 10, 1)
    # The overlay is for people and costs time, so it is not part of the measurement.
    observer.listen("overlay/image", Image)
    if not observer.spin_until(lambda: "overlay/image" in observer.latest, PATIENCE_SECONDS):
        sys.exit("no overlay came; the node's messages are above")
    write_atomically(out / "overlay.png", encode_png(decode_message(observer.latest["overlay/image"])))
    write_atomically(out / "points.ply", to_ply(np.frombuffer(observer.latest["points"].data, POINT)))
    print(f"\nDepth, labels and points, as received in another process ({len(latencies)} frames):")
    print(f"  rate     {rate:.1f} Hz")
    print(f"  latency  {statistics.median(latencies):.0f} ms median, {max(latencies):.0f} ms at most")
    early, late = statistics.median(latencies[:tenth]), statistics.median(latencies[-tenth:])
    print(f"           {early:.0f} ms in the first tenth, {late:.0f} ms in the last")
    print(f"  lost     {lost} frames on the way")
    if memory:
        print(f"  memory   {memory[len(memory) // 10]} MB in the node after a tenth, {memory[-1]} MB at the end")
    print(f"  saved    {out / 'overlay.png'} and {out / 'points.ply'}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/demo", description="Runs the node and saves what a subscriber receives.")
    parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE", help="for camera.launch.py, such as source:=")
    parser.add_argument("--out", type=Path, help="for the picture and the cloud (a new folder in demo_output/)")
    parser.add_argument("--seconds", type=float, default=5.0, help="how long to measure (%(default)s)")
    options = parser.parse_intermixed_args()
    out = options.out or Path("demo_output", time.strftime("%Y%m%d-%H%M%S"))
    with tempfile.TemporaryDirectory() as folder:
        defaults = [] if "source" in by_name(options.arguments) else photograph_arguments(Path(folder))
        with observing([*defaults, *options.arguments]) as observer:
            report(observer, options.seconds, out)


if __name__ == "__main__":
    main()
