"""Times the pipeline's stages and its rivals in turn, so that all of them meet the same machine."""

import itertools
import logging
import platform
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from psd_perception.data.frame import Frame
from psd_perception.evaluation.speed.agreement import run_eagerly
from psd_perception.evaluation.speed.baseline import prepare_baseline
from psd_perception.evaluation.speed.literal_diffusion import LiteralDiffusion
from psd_perception.evaluation.speed.peer import PEER_SHAPE, prepare_peer
from psd_perception.evaluation.speed.startup import measure_startup
from psd_perception.geometry.camera import Camera
from psd_perception.network.diffusion import PatternStructureDiffusion
from psd_perception.pipeline.pipeline import NOMINAL_HFOV_DEG, Pipeline
from psd_perception.runtime.backend import Backend
from psd_perception.runtime.graph import InferenceGraph

Baseline = Callable[[], object]
Result = TypeVar("Result")

REPORT_VERSION = 1
FRAMES_HELD = 20
WARM_UP_ROUNDS = 3
FRAME_PERIOD_NS = 10**8
# Thread pools spin for a moment after their work, which would be charged to the next entry.
SETTLE_SECONDS = 0.25

WHOLE, NETWORK, EAGER = "whole pipeline", "network alone", "network in eager FP32 torch"
PEER, SMALL_PEER = "Depth Anything V2 Small, network alone", "the same at our input size"
NO_DIFFUSION, LITERAL = "  without its diffusion layers", "  with the literal equations"
log = logging.getLogger(__name__)


def _with_a_camera(frame: Frame) -> Frame:
    """Any lens will do for timing."""
    height, width = frame.image.shape[:2]
    return replace(frame, camera=frame.camera or Camera.from_fov(width, height, NOMINAL_HFOV_DEG))


def _with_other_diffusion(backend: Backend, image: np.ndarray, replacement: Callable[[Any], nn.Module]) -> Baseline:
    graph = InferenceGraph(backend.checkpoint, (image.shape[0], image.shape[1]))
    for stage in list(graph.modules()):
        if isinstance(getattr(stage, "diffusion", None), PatternStructureDiffusion):
            stage.diffusion = replacement(stage.diffusion).eval()
    peaks = {f"network.{layer}": values for layer, values in backend.checkpoint.input_peaks().items()}
    return prepare_baseline(backend, graph, graph.output_names, image, peaks)


def _rivals(pipeline: Pipeline, frame: Frame, extras: Collection[str]) -> dict[str, Baseline]:
    backend, image = pipeline.backend, pipeline.infer(frame).network_input
    shape = (image.shape[0], image.shape[1])
    graph = InferenceGraph(backend.checkpoint, shape).to("cpu" if backend.name == "cpu" else "cuda")
    rivals: dict[str, Baseline] = {NETWORK: lambda: backend.run(image)}
    if "diffusion" in extras and any(isinstance(module, PatternStructureDiffusion) for module in graph.modules()):
        log.info("preparing the network without diffusion, and with its literal form")
        rivals[NO_DIFFUSION] = _with_other_diffusion(backend, image, nn.Identity)
        rivals[LITERAL] = _with_other_diffusion(backend, image, LiteralDiffusion)
    rivals[EAGER] = lambda: run_eagerly(graph, image)
    if "peer" in extras:
        rivals[PEER] = prepare_peer(backend, PEER_SHAPE, frame.image)
    if "small_peer" in extras:
        rivals[SMALL_PEER] = prepare_peer(backend, shape, frame.image)
    return rivals


def _ratios(ms: dict[str, float]) -> dict[str, float]:
    ratios = {"frames_per_second": 1000 / ms[WHOLE], "network_against_eager": ms[EAGER] / ms[NETWORK]}
    if PEER in ms:
        ratios["pipeline_against_peer"] = ms[PEER] / ms[WHOLE]
    if SMALL_PEER in ms:
        ratios["network_against_peer_at_our_size"] = ms[SMALL_PEER] / ms[NETWORK]
    # On a tiny network the difference can drown in the noise.
    if (diffusion := ms[NETWORK] - ms.get(NO_DIFFUSION, np.inf)) > 0:
        ratios["diffusion_share"] = diffusion / ms[NETWORK]
        ratios["diffusion_against_literal"] = (ms[LITERAL] - ms[NO_DIFFUSION]) / diffusion
    return ratios


def benchmark(pipeline: Pipeline, frames: list[Frame], rounds: int, extras: Collection[str]) -> dict[str, Any]:
    """`extras` are any of peer, small_peer, diffusion and startup."""
    frames = [_with_a_camera(frame) for frame in frames]
    backend, rivals = pipeline.backend, _rivals(pipeline, frames[0], extras)
    network_camera, (height, width) = pipeline.infer(frames[0]).mapping.network_camera, frames[0].image.shape[:2]
    times: dict[str, list[float]] = defaultdict(list)

    def timed(name: str, work: Callable[..., Result], *arguments: object) -> Result:
        started = time.perf_counter()
        result = work(*arguments)
        times[name].append(1000 * (time.perf_counter() - started))
        return result

    def whole(frame: Frame) -> None:
        perception = timed("  resize and network", pipeline.infer, frame)
        perception = timed("  stabilising", pipeline.refine, perception)
        for task in perception.tasks:
            timed(f"  full-size {task}", getattr, perception, task)
        if "depth" in perception.tasks:
            timed("  cloud", getattr, perception, "cloud")

    times[WHOLE] = []  # first in the table
    # To and fro, so that the sequence has no cut, which would spare the stabiliser its work.
    for number, frame in zip(range(WARM_UP_ROUNDS + rounds), itertools.cycle(frames + frames[::-1]), strict=False):
        timed(WHOLE, whole, replace(frame, stamp_ns=(number + 1) * FRAME_PERIOD_NS))
        for name, rival in rivals.items():
            timed(name, rival)
            if name == EAGER and backend.name == "cpu":  # a GPU would lower its clock meanwhile
                time.sleep(SETTLE_SECONDS)

    kept = {name: values[WARM_UP_ROUNDS:] for name, values in times.items()}
    medians = {name: float(np.median(values)) for name, values in kept.items()}
    figures = _ratios(medians)
    if "startup" in extras:
        log.info("timing a cold start and a warm one")
        figures |= measure_startup(backend, width, height)
    return {
        "format_version": REPORT_VERSION,
        "model": backend.checkpoint.path.stem,
        "backend": backend.describe(),
        "versions": f"Python {platform.python_version()}, torch {torch.__version__}, NumPy {np.__version__}",
        "image": f"{width}x{height}",
        "network_input": f"{network_camera.width}x{network_camera.height}",
        "rounds": rounds,
        "milliseconds": {name: {"median": medians[name], "p99": np.percentile(kept[name], 99)} for name in kept},
        "figures": figures,
    }


def format_table(report: dict[str, Any]) -> str:
    lines = [
        "{model} at {network_input}, on {image} images, {rounds} rounds\n{backend}\n{versions}\n".format(**report),
        f"{'':<42}{'median ms':>10}{'99% ms':>10}",
        *(f"{name:<42}{ms['median']:>10.2f}{ms['p99']:>10.2f}" for name, ms in report["milliseconds"].items()),
        "",
        *(f"{name.replace('_', ' '):<42}{value:>10.2f}" for name, value in report["figures"].items()),
    ]
    return "\n".join(lines)
