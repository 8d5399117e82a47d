"""A graph with fixed shapes, described without torch, so that a cached engine can be found and run without it."""

import hashlib
import pkgutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from psd_perception.network.spec import NetworkSpec, Shape
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.examples import example_input

TASK_OUTPUTS = {"depth": ("depth", "depth_error"), "labels": ("labels",), "normals": ("normals",)}


@dataclass(frozen=True)
class GraphSpec:
    name: str
    model: str  # the file of its weights
    digest: str  # of that file
    builder: str  # "module:function", which makes the torch module from `model`, `half` and the arguments
    arguments: dict[str, Any]
    sources: tuple[str, ...]  # patterns for the package's files that decide what the graph is
    inputs: dict[str, tuple[tuple[int, ...], str]]  # the shape and type of each, in the module's order
    outputs: list[str]
    precise: bool = False  # whether it must run in FP32

    @property
    def int8(self) -> bool:
        return bool(self.arguments.get("int8"))

    def without_int8(self) -> "GraphSpec":
        return replace(self, arguments=self.arguments | {"int8": False}) if self.int8 else self

    def in_full_precision(self) -> "GraphSpec":
        return replace(self.without_int8(), precise=True)

    def module(self, half: bool) -> Any:
        return pkgutil.resolve_name(self.builder)(self.model, half and not self.precise, **self.arguments)

    def examples(self) -> dict[str, np.ndarray]:
        return {name: example_input(*layout) for name, layout in self.inputs.items()}

    def identity(self, half: bool) -> dict[str, object]:
        """Everything that an exported graph depends on, for cache keys."""
        # Resolved, because an install made of links keeps those of files that are gone.
        package = Path(__file__).resolve().parents[1]
        patterns = (*self.sources, "runtime/onnx_writer.py", "runtime/examples.py")
        files = [file for pattern in patterns for file in sorted(package.glob(pattern))]
        code = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
        half = half and not self.precise
        return {"weights": self.digest, "code": code, "half": half, "inputs": self.inputs, **self.arguments}


def output_names(spec: NetworkSpec, features: bool) -> list[str]:
    names = [name for task in spec.tasks for name in TASK_OUTPUTS[task]]
    return [*names, "features"] if features else names


def network_graph_spec(checkpoint: Checkpoint, shape: Shape, features: bool = False, batch: int = 1) -> GraphSpec:
    return GraphSpec(
        f"{checkpoint.path.stem}-{shape[1]}x{shape[0]}",
        str(checkpoint.path),
        checkpoint.digest,
        "psd_perception.runtime.graph:build_graph",
        {"shape": shape, "features": features, "int8": checkpoint.int8},
        ("network/*.py", "network/encoders/*.py", "runtime/graph.py", "runtime/int8.py"),
        {"image": ((batch, *shape, 3), "uint8")},
        output_names(checkpoint.spec, features),
    )
