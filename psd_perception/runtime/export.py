"""ONNX export and reference outputs. A child process makes both, and takes torch's gigabyte of memory with it."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import safetensors.numpy

from psd_perception.errors import PsdError
from psd_perception.runtime.batching import OutputArrays
from psd_perception.runtime.cache import REFERENCE, load_or_build
from psd_perception.runtime.graph_spec import GraphSpec

ERROR_LINES_SHOWN = 12


def export_onnx(graph: GraphSpec, half: bool = False, keep_reference: bool = False) -> bytes:
    """`keep_reference` also caches the reference outputs, which saves starting torch again for them."""
    if not keep_reference:
        return _write_in_child(graph, half, "onnx")["onnx"]
    written = _write_in_child(graph, half, "onnx", "reference")
    _cached_reference(graph, lambda: written["reference"])
    return written["onnx"]


def reference_outputs(graph: GraphSpec) -> OutputArrays:
    """What torch makes of the graph's examples, in FP32 on the processor."""
    return _cached_reference(graph, lambda: _write_in_child(graph, False, "reference")["reference"])


def _cached_reference(graph: GraphSpec, compute: Callable[[], bytes]) -> OutputArrays:
    key = graph.in_full_precision().identity(half=False)
    return load_or_build(f"{graph.name}-reference", key, compute, safetensors.numpy.load, REFERENCE)


def _write_in_child(graph: GraphSpec, half: bool, *wanted: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: str(Path(folder, name)) for name in wanted}
        job = {"description": asdict(graph), "half": half, **paths}
        child = subprocess.run(
            [sys.executable, "-m", "psd_perception.runtime.onnx_writer", json.dumps(job)],
            cwd=folder,
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
                "ORT_DISABLE_TELEMETRY": "1",
            },
            capture_output=True,
            text=True,
        )
        if child.returncode:
            cause = "\n".join(child.stderr.splitlines()[-ERROR_LINES_SHOWN:])
            raise PsdError(f"the export of {graph.model} failed with status {child.returncode}: {cause}")
        return {name: Path(path).read_bytes() for name, path in paths.items()}
