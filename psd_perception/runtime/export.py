"""ONNX export."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from psd_perception.errors import PsdError
from psd_perception.runtime.graph_spec import GraphSpec

ERROR_LINES_SHOWN = 12


def export_onnx(graph: GraphSpec, half: bool = False, simplify: bool = True) -> bytes:
    """Exports in a child process, which takes torch's gigabyte of memory with it when it ends.

    TensorRT needs `simplify`. It doubles the time, and OpenVINO does the same by itself.
    """
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "graph.onnx")
        job = {"graph": asdict(graph), "out": str(out), "half": half, "simplify": simplify}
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
            raise PsdError(f"the ONNX export of {graph.model} failed with status {child.returncode}: {cause}")
        return out.read_bytes()
