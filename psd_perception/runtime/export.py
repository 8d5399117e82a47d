"""ONNX export."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from psd_perception.errors import PsdError
from psd_perception.network.spec import Shape
from psd_perception.runtime.checkpoint import Checkpoint

ERROR_LINES_SHOWN = 12


@cache
def _graph_code_digest() -> str:
    # Resolved, because an install made of links keeps those of files that are gone.
    package = Path(__file__).resolve().parents[1]
    sources = [
        *sorted(package.glob("network/**/*.py")),
        *(package / "runtime" / name for name in ("graph.py", "int8.py", "onnx_writer.py")),
    ]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def graph_identity(checkpoint: Checkpoint, shape: Shape, half: bool, features: bool, batch: int) -> dict[str, object]:
    """Everything that an exported graph depends on, for cache keys."""
    return {
        "weights": checkpoint.digest,
        "code": _graph_code_digest(),
        "shape": shape,
        "precision": "fp16" if half else "fp32",
        "int8": checkpoint.int8,
        "features": features,
        "batch": batch,
    }


def export_onnx(
    checkpoint: Checkpoint,
    shape: Shape,
    half: bool = False,
    features: bool = False,
    batch: int = 1,
    simplify: bool = True,
) -> bytes:
    """Exports in a child process, which takes torch's gigabyte of memory with it when it ends.

    TensorRT needs `simplify`. It doubles the time, and OpenVINO does the same by itself.
    """
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "graph.onnx")
        job = {
            "model": str(checkpoint.path),
            "out": str(out),
            "shape": shape,
            "half": half,
            "int8": checkpoint.int8,
            "features": features,
            "batch": batch,
            "simplify": simplify,
        }
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        child = subprocess.run(
            [sys.executable, "-m", "psd_perception.runtime.onnx_writer", json.dumps(job)],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": search_path, "ORT_DISABLE_TELEMETRY": "1"},
            capture_output=True,
            text=True,
        )
        if child.returncode:
            cause = "\n".join(child.stderr.splitlines()[-ERROR_LINES_SHOWN:])
            raise PsdError(f"the ONNX export of {checkpoint.path} failed with status {child.returncode}: {cause}")
        return out.read_bytes()
