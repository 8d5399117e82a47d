"""Show which backends and models work here, and what to install for the others."""

import argparse
import os
import platform
import shutil

from psd_perception.errors import PsdError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", action="append", default=[], help="also check this model file")


def run(options: argparse.Namespace) -> int:
    import cv2
    import numpy as np

    from psd_perception.runtime.cache import cache_folder, stored_files
    from psd_perception.runtime.checkpoint import Checkpoint, shipped_models
    from psd_perception.runtime.selection import BACKENDS, backend_class, has_nvidia_gpu

    def show(subject: str, finding: str) -> None:
        print(f"{subject:<18} {finding}")

    show(
        "Python",
        f"{platform.python_version()} on {platform.machine()}, NumPy {np.__version__}, OpenCV {cv2.__version__}",
    )
    show(
        "ROS", os.environ.get("ROS_DISTRO", "found") if shutil.which("ros2") else "not sourced; only the node needs it"
    )
    show("NVIDIA GPU", "present" if has_nvidia_gpu() else "none that the driver reports")
    working = []
    for name in BACKENDS:
        try:
            show(f"backend {name}", f"ok: {backend_class(name).probe()}")
            working.append(name)
        except PsdError as error:
            show(f"backend {name}", f"unavailable: {error}")
    show("backend auto", f"would take {working[0]}" if working else "has nothing to take")
    models_open = True
    for model in [*shipped_models(), *options.model]:
        try:
            spec = Checkpoint.open(model).spec
            shapes = ", ".join(f"{width}x{height}" for height, width in spec.input_shapes)
            show(f"model {model}", f"ok: {', '.join(spec.tasks)} at {shapes}")
        except PsdError as error:
            show(f"model {model}", f"unusable: {error}")
            models_open = False
    sizes = [engine.stat().st_size for engine in stored_files()]
    show("engine cache", f"{cache_folder()}: {len(sizes)} engines, {sum(sizes) / 1e6:.0f} MB")
    return 0 if working and models_open else 1
