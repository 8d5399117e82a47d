"""From a model file to a graph's ONNX and reference outputs. Only a graph that the file lacks needs torch."""

import importlib.util
import json
import logging
import os
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from psd_perception.errors import PsdError, naming
from psd_perception.extras import how_to_install
from psd_perception.runtime.batching import OutputArrays
from psd_perception.runtime.cache import TRACE, load_or_build
from psd_perception.runtime.graph_spec import GraphSpec
from psd_perception.runtime.packing import unpack
from psd_perception.runtime.traces import Trace, pack_traces, unpack_traces
from psd_perception.runtime.weights_file import peaks_in, read_graphs, read_stored, without_peaks

ERROR_LINES_SHOWN = 12
WRITER = "psd_perception.runtime.onnx_writer"
log = logging.getLogger(__name__)


def export_onnx(graph: GraphSpec, half: bool = False, as_convolutions: bool = False) -> bytes:
    """`as_convolutions` is for INT8, and `int8.quantise` describes it."""
    from psd_perception.runtime.assembly import assemble  # a cached engine starts sooner without importing onnx

    traced, stored = trace_of(graph).onnx, read_stored(Path(graph.model), graph.digest)
    weights = unpack(without_peaks(stored)) | (pkgutil.resolve_name(graph.tables)() if graph.tables else {})
    shapes = {name: tuple(shape) for name, (shape, _) in graph.inputs.items()}
    peaks = peaks_in(stored) if graph.int8 else {}
    with naming(graph.model):
        return assemble(traced, weights, shapes, graph.outputs, peaks, half and not graph.precise, as_convolutions)


def reference_outputs(graph: GraphSpec) -> OutputArrays:
    """Samples of what torch makes of the graph's examples, in FP32 on the processor."""
    reference = trace_of(graph).reference
    if missing := set(graph.outputs) - reference.keys():
        raise PsdError(f"{graph.model} has no reference for {', '.join(sorted(missing))}, so its graphs are damaged")
    return {name: reference[name] for name in graph.outputs}


def can_trace() -> bool:
    return all(map(importlib.util.find_spec, ("torch", "timm")))


def trace_of(graph: GraphSpec) -> Trace:
    packed = read_graphs(Path(graph.model))
    with naming(graph.model):
        if packed and (carried := unpack_traces(packed).get(graph.part)):
            return carried
    if not can_trace():
        if packed:
            raise PsdError(f"{graph.model} has no graph for {graph.part}; to make it, {how_to_install('torch')}")
        raise PsdError(
            f"{graph.model} is of format 1, which has no graphs; to make them, {how_to_install('torch')}. On any "
            f"machine that has it, `psd export --model {graph.model} --upgrade NEW_FILE` adds them for good"
        )
    key = {"weights": graph.digest, "code": graph.code_digest(), "inputs": graph.inputs}
    return load_or_build(graph.name, key, lambda: _trace_in_child(graph), unpack_traces, TRACE)[graph.part]


def trace_for_file(graphs: Iterable[GraphSpec]) -> bytes:
    """In this process, for a program that writes models and so has torch already."""
    trace = pkgutil.resolve_name(f"{WRITER}:trace")
    return pack_traces({graph.part: trace(graph) for graph in graphs})


@contextmanager
def keeping_weights(path: Path) -> Iterator[None]:
    """For adding graphs to a file that has just been written. A run's result must outlast an exporter's failure."""
    try:
        yield
    except (PsdError, RuntimeError) as error:
        log.warning("%s has its weights but no graphs, so running it needs torch: %s", path, error)


def _trace_in_child(graph: GraphSpec) -> bytes:
    """The child takes torch's gigabyte of memory with it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace")
        child = subprocess.run(
            [sys.executable, "-m", WRITER, json.dumps(asdict(graph)), path],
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
        return path.read_bytes()
