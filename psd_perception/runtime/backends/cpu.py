"""The `cpu` backend: OpenVINO, in BF16 where the processor has it and FP32 elsewhere."""

import importlib
import io
import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from psd_perception.errors import PsdError
from psd_perception.runtime.backends.checked import CheckedBackend
from psd_perception.runtime.batching import OutputArrays, Runner
from psd_perception.runtime.cache import load_or_build
from psd_perception.runtime.export import export_onnx
from psd_perception.runtime.graph_spec import GraphSpec


def import_openvino() -> Any:
    """Imports OpenVINO without the usage event that it would send, and without touching its settings."""
    # It falls back to a stub when its telemetry package cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    try:
        return importlib.import_module("openvino")
    except ImportError as error:
        raise PsdError(f"OpenVINO is missing ({error}); pip install openvino") from error


@cache
def _core() -> Any:
    return import_openvino().Core()


def _processor_has(flag: str) -> bool:
    return flag in Path("/proc/cpuinfo").read_text()


def has_vnni() -> bool:
    """Without it OpenVINO's INT8 products are no faster than FP32, but its INT8 convolutions are twice as fast."""
    return _processor_has("_vnni")


def _settings(precise: bool = False) -> dict[str, object]:
    has_bf16 = "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return {
        "INFERENCE_PRECISION_HINT": "bf16" if has_bf16 and not precise else "f32",
        "PERFORMANCE_HINT": "LATENCY",
        # Pinned threads cannot step aside for the rest of the robot's software.
        "ENABLE_CPU_PINNING": False,
    }


def _runtime() -> str:
    version, processor = import_openvino().__version__, _core().get_property("CPU", "FULL_DEVICE_NAME")
    return f"OpenVINO {version.split('-')[0]}, {CpuBackend.short_floats()}, on {processor.strip()}"


def compile_onnx(onnx: bytes, precise: bool = False) -> Any:
    return _core().compile_model(_core().read_model(onnx), "CPU", _settings(precise))


def make_runner(compiled: Any, names: Sequence[str]) -> Runner:
    request = compiled.create_infer_request()

    def run(*inputs: np.ndarray) -> OutputArrays:
        results = request.infer(inputs)
        return {name: results[name] for name in names}

    return run


class CpuBackend(CheckedBackend):
    name = "cpu"
    reloads_quickly = True

    @staticmethod
    def probe() -> str:
        return f"{_runtime()} ({len(os.sched_getaffinity(0))} threads)"

    @staticmethod
    def short_floats() -> str:
        return "BF16" if _settings()["INFERENCE_PRECISION_HINT"] == "bf16" else "FP32"

    @staticmethod
    def prefers_int8() -> bool:
        return _processor_has("avx2")

    def _load_unchecked(self, graph: GraphSpec) -> Runner:
        def build() -> bytes:
            engine = io.BytesIO()
            compile_onnx(export_onnx(graph, as_convolutions=not has_vnni()), graph.precise).export_model(engine)
            return engine.getvalue()

        def load(engine: bytes) -> Any:
            return _core().import_model(io.BytesIO(engine), "CPU", _settings(graph.precise))

        key = graph.identity(half=False) | {"runtime": _runtime(), "settings": _settings(graph.precise)}
        key |= {"vnni": has_vnni()}
        return make_runner(load_or_build(f"{graph.name}-{self.name}", key, build, load), graph.outputs)
