"""Show which backends and models work here, and what to install for the others."""

import argparse
import importlib.metadata
import os
import platform
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from psd_perception.errors import PsdError

if TYPE_CHECKING:
    from psd_perception.runtime.checkpoint import Checkpoint

LIBRARIES = ("torch", "timm", "onnx", "scipy", "trimesh")
JETSON_RELEASE = Path("/etc/nv_tegra_release")
COMPARED = ("depth", "labels", "normals")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", action="append", default=[], help="also check this model file")
    parser.add_argument(
        "--run",
        action="store_true",
        dest="run_backends",
        help="run each backend on a built-in picture and compare it with the reference, using the models given by "
        "--model, or else the standard one; a first engine build takes minutes on a Jetson",
    )
    parser.add_argument(
        "--backend",
        action="append",
        default=[],
        help="with --run, run only this backend; `compiled` takes over a minute for each model",
    )


def _show(subject: str, finding: str) -> None:
    print(f"{subject:<18} {finding}", flush=True)


def _show_machine() -> None:
    import cv2
    import numpy as np

    from psd_perception import __version__
    from psd_perception.runtime.driver import driver_cuda_version

    versions = [f"NumPy {np.__version__}", f"OpenCV {cv2.__version__}"]
    for name in LIBRARIES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{name} {importlib.metadata.version(name)}")
    _show("psd_perception", __version__)
    _show("Python", f"{platform.python_version()} on {platform.machine()}, {', '.join(versions)}")
    ros = os.environ.get("ROS_DISTRO", "found") if shutil.which("ros2") else "not sourced; only the node needs it"
    _show("ROS", ros)
    if JETSON_RELEASE.exists():
        _show("Jetson", JETSON_RELEASE.read_text().partition("\n")[0].lstrip("# "))
    cuda = driver_cuda_version()
    _show(
        "NVIDIA GPU", f"present, with a driver for CUDA {cuda[0]}.{cuda[1]}" if cuda else "none that the driver reports"
    )


def _present_backends() -> list[str]:
    from psd_perception.runtime.selection import BACKENDS, backend_class

    present = []
    for name in BACKENDS:
        try:
            _show(f"backend {name}", f"ok: {backend_class(name).probe()}")
            present.append(name)
        except PsdError as error:
            _show(f"backend {name}", f"unavailable: {error}")
    _show("backend auto", f"would try {present[0]} first" if present else "has nothing to take")
    return present


def _model_opens(model: str) -> bool:
    from psd_perception.runtime.checkpoint import Checkpoint
    from psd_perception.runtime.export import can_trace, trace_of
    from psd_perception.runtime.graph_spec import network_graph_spec

    try:
        checkpoint = Checkpoint.open(model)
        if not can_trace():
            trace_of(network_graph_spec(checkpoint, checkpoint.spec.input_shapes[0]))
    except PsdError as error:
        _show(f"model {model}", f"unusable: {error}")
        return False
    shapes = ", ".join(f"{width}x{height}" for height, width in checkpoint.spec.input_shapes)
    _show(f"model {model}", f"ok: {', '.join(checkpoint.spec.tasks)} at {shapes}")
    return True


def _try_backend(checkpoint: "Checkpoint", name: str) -> tuple[list[list[str]], bool]:
    """A row for each precision that it took to agree, and whether one did."""
    from psd_perception.runtime.selection import backend_class

    kind = backend_class(name)
    backend, failure = kind(checkpoint.in_int8(checkpoint.int8 and kind.prefers_int8())), ""
    try:
        backend.load_shapes(checkpoint.spec.input_shapes[0])
    except Exception as error:  # whatever a driver raises belongs in the table, and the other backends must still run
        failure = " ".join(f"FAILS: {error}".split())
    rows = []
    for check in backend.checks:
        figures = [f"{check.differences[output]:.4f}" if output in check.differences else "" for output in COMPARED]
        verdict = f"DISAGREES: {check.faults}" if check.faults else "agrees"
        rows.append([check.graph, name, check.precision, *figures, verdict])
    if failure:
        rows.append([checkpoint.path.stem, name, "", *[""] * len(COMPARED), failure])
    return rows, not failure


def _run_backends(models: Sequence[str], backends: Sequence[str]) -> bool:
    """Prints a table in Markdown, which a bug report can take as it is."""
    from psd_perception.runtime.checkpoint import Checkpoint

    trials = [_try_backend(Checkpoint.open(model), name) for model in models for name in backends]
    heading = ["network", "backend", "precision", *COMPARED, "verdict"]
    rows = [row for each, _ in trials for row in each]
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    widths[-1] = len(heading[-1])  # a long verdict must not widen every line
    print("\nDifferences from FP32 torch: relative for depth, a share of the labels, and radians for normals.\n")
    for row in (heading, ["-" * width for width in widths], *rows):
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)), "|")
    return all(works for _, works in trials)


def run(options: argparse.Namespace) -> int:
    from psd_perception.runtime.cache import cache_folder, stored_files
    from psd_perception.runtime.checkpoint import DEFAULT_MODEL, shipped_models

    _show_machine()
    backends = _present_backends()
    models_open = [_model_opens(model) for model in (*shipped_models(), *options.model)]
    sizes = [engine.stat().st_size for engine in stored_files()]
    _show("engine cache", f"{cache_folder()}: {len(sizes)} engines, {sum(sizes) / 1e6:.0f} MB")
    if not (backends and all(models_open)):
        return 1
    if not options.run_backends:
        return 0
    if absent := [name for name in options.backend if name not in backends]:
        raise PsdError(f"backend '{absent[0]}' cannot be run here; the ones that can are {', '.join(backends)}")
    return int(not _run_backends(options.model or [DEFAULT_MODEL], options.backend or backends))
