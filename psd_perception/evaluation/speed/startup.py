"""Start-up time and peak memory, measured in a new process that has none of the benchmark's libraries."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from psd_perception.errors import PsdError
from psd_perception.runtime.backend import Backend

FRAMES = 30


def measure_startup(backend: Backend, width: int, height: int) -> dict[str, float]:
    """Seconds from starting Python to the first results, with an empty cache and again with a full one."""
    command = [sys.executable, "-m", __name__, str(backend.checkpoint.path), backend.name]
    command += ["int8" if backend.checkpoint.int8 else "float", str(width), str(height)]
    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as cache:
        environment = {"PSD_CACHE_DIR": cache, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        for kind in ("cold", "warm"):
            started = time.monotonic()
            child = subprocess.run(command, cwd=cache, env=os.environ | environment, capture_output=True, text=True)
            if child.returncode:
                raise PsdError(f"the {kind} start failed: {child.stderr.strip()}")
            first_result_at, peak_mb = map(float, child.stdout.split()[-2:])
            figures |= {f"{kind}_start_s": first_result_at - started, f"{kind}_peak_memory_mb": peak_mb}
    return figures


def _start_and_run(model: str, backend: str, precision: str, width: str, height: str) -> None:
    import numpy as np

    from psd_perception.data.frame import Frame
    from psd_perception.geometry.camera import Camera
    from psd_perception.pipeline.pipeline import NOMINAL_HFOV_DEG, Pipeline

    pipeline = Pipeline.open(model, backend, precision)
    camera = Camera.from_fov(int(width), int(height), NOMINAL_HFOV_DEG)
    image = np.random.default_rng(0).integers(0, 256, (camera.height, camera.width, 3), np.uint8)
    for number in range(FRAMES):
        found = pipeline.run(Frame(image, camera, (number + 1) * 10**8))
        _ = [getattr(found, task) for task in found.tasks], "depth" in found.tasks and found.cloud
        if number == 0:
            print(time.monotonic())
    # Not getrusage, whose peak a process inherits from the one that started it.
    print(int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024)


if __name__ == "__main__":
    _start_and_run(*sys.argv[1:])
