"""A graph with fixed shapes, described without torch, so that its engine can be built, found and run without it."""

import hashlib
import pkgutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from psd_perception.network.spec import NetworkSpec, Shape
from psd_perception.runtime.examples import example_input

if TYPE_CHECKING:
    from psd_perception.runtime.checkpoint import Checkpoint

TASK_OUTPUTS = {"depth": ("depth", "depth_error"), "labels": ("labels",), "normals": ("normals",)}
SHARED_SOURCES = tuple(f"runtime/{name}.py" for name in ("assembly", "examples", "int8", "onnx_writer"))


@dataclass(frozen=True)
class GraphSpec:
    part: str  # its name in the model file
    model: str  # that file
    digest: str  # of that file
    builder: str  # "module:function", which makes the torch module from `model`, `half`, `traceable` and the arguments
    arguments: dict[str, Any]
    sources: tuple[str, ...]  # patterns for the package's files that decide what the graph is
    inputs: dict[str, tuple[tuple[int, ...], str]]  # the shape and type of each, in the module's order
    outputs: list[str]
    int8: bool = False
    precise: bool = False  # whether it must run in FP32
    tables: str = ""  # "module:function", which gives the weights that are computed and not stored

    @property
    def name(self) -> str:
        return f"{Path(self.model).stem}-{self.part}"

    def without_int8(self) -> "GraphSpec":
        return replace(self, int8=False)

    def in_full_precision(self) -> "GraphSpec":
        return replace(self, int8=False, precise=True)

    def module(self, half: bool, traceable: bool = False) -> Any:
        """A traceable one has every output, and its weights are as the file has them."""
        return pkgutil.resolve_name(self.builder)(self.model, half and not self.precise, traceable, **self.arguments)

    def examples(self) -> dict[str, np.ndarray]:
        return {name: example_input(*layout) for name, layout in self.inputs.items()}

    def code_digest(self) -> str:
        # Resolved, because an install made of links keeps those of files that are gone.
        package = Path(__file__).resolve().parents[1]
        files = [file for pattern in (*self.sources, *SHARED_SOURCES) for file in sorted(package.glob(pattern))]
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def identity(self, half: bool) -> dict[str, object]:
        """Everything that an exported graph depends on, for cache keys."""
        layout = {"inputs": self.inputs, "outputs": self.outputs, "half": half and not self.precise, "int8": self.int8}
        return {"weights": self.digest, "code": self.code_digest(), **layout}


def output_names(spec: NetworkSpec, features: bool) -> list[str]:
    names = [name for task in spec.tasks for name in TASK_OUTPUTS[task]]
    return [*names, "features"] if features else names


def network_graph_spec(checkpoint: "Checkpoint", shape: Shape, features: bool = False, batch: int = 1) -> GraphSpec:
    return GraphSpec(
        f"{shape[1]}x{shape[0]}" + f"x{batch}" * (batch > 1),
        str(checkpoint.path),
        checkpoint.digest,
        "psd_perception.runtime.graph:build_graph",
        {"shape": shape, "features": features},
        ("network/*.py", "network/encoders/*.py", "runtime/graph.py"),
        {"image": ((batch, *shape, 3), "uint8")},
        output_names(checkpoint.spec, features),
        checkpoint.int8,
    )
