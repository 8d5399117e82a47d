"""Times the pipeline's stages and its rivals in turn, so that all of them meet the same machine."""

import itertools
import platform
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import torch

from psd_perception.data.calibration import Calibration
from psd_perception.data.frame import Frame
from psd_perception.data.sources.source import Source, Unreadable
from psd_perception.errors import PsdError
from psd_perception.evaluation.peer import PEER_SHAPE, prepare_peer
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.pipeline import NOMINAL_HFOV_DEG, Pipeline
from psd_perception.runtime.graph import InferenceGraph

Result = TypeVar("Result")

REPORT_VERSION = 1
FRAMES_HELD = 20
WARM_UP_ROUNDS = 3
FRAME_PERIOD_NS = 10**8
# Thread pools spin for a moment after their work, which would be charged to the next entry.
SETTLE_SECONDS = 0.25

WHOLE, NETWORK, EAGER = "whole pipeline", "network alone", "network in eager FP32 torch"
PEER, SMALL_PEER = "Depth Anything V2 Small, network alone", "the same at our input size"


def take_frames(source: Source, calibration: Calibration | None) -> list[Frame]:
    frames = []
    for capture in itertools.islice(source, FRAMES_HELD):
        if isinstance(capture, Unreadable):
            raise PsdError(capture.cause)
        height, width = capture.image.shape[:2]
        known = calibration or capture.calibration
        camera = known.camera(width, height) if known else Camera.from_fov(width, height, NOMINAL_HFOV_DEG)
        frames.append(Frame(capture.image, camera))
    return frames


def benchmark(pipeline: Pipeline, frames: list[Frame], rounds: int, with_peer: bool) -> dict[str, Any]:
    backend = pipeline.backend
    network_input = pipeline.infer(frames[0]).network_input
    shape = (network_input.shape[0], network_input.shape[1])
    device = "cpu" if backend.name == "cpu" else "cuda"
    graph = InferenceGraph(backend.checkpoint, shape).to(device)
    rivals: dict[str, Callable[[], object]] = {
        NETWORK: lambda: backend.run(network_input),
        EAGER: lambda: [output.cpu() for output in graph(torch.from_numpy(network_input).to(device)).values()],
    }
    if with_peer:
        rivals[PEER] = prepare_peer(backend.name, PEER_SHAPE, frames[0].image)
        rivals[SMALL_PEER] = prepare_peer(backend.name, shape, frames[0].image)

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
            if name == EAGER:
                time.sleep(SETTLE_SECONDS)

    kept = {name: values[WARM_UP_ROUNDS:] for name, values in times.items()}
    medians = {name: float(np.median(values)) for name, values in kept.items()}
    return {
        "format_version": REPORT_VERSION,
        "model": backend.checkpoint.path.stem,
        "backend": f"{backend.name}: {backend.probe()}",
        "versions": f"Python {platform.python_version()}, torch {torch.__version__}, NumPy {np.__version__}",
        "image": "{1}x{0}".format(*frames[0].image.shape),
        "network_input": f"{shape[1]}x{shape[0]}",
        "rounds": rounds,
        "milliseconds": {name: {"median": medians[name], "p99": np.percentile(kept[name], 99)} for name in kept},
        "network_against_eager": medians[EAGER] / medians[NETWORK],
        "pipeline_against_peer": medians[PEER] / medians[WHOLE] if with_peer else None,
    }


def format_table(report: dict[str, Any]) -> str:
    lines = [
        "{model} at {network_input}, on {image} images, {rounds} rounds\n{backend}\n{versions}\n".format(**report),
        f"{'':<42}{'median ms':>10}{'99% ms':>10}",
        *(f"{name:<42}{ms['median']:>10.1f}{ms['p99']:>10.1f}" for name, ms in report["milliseconds"].items()),
        f"\nThe network runs at {report['network_against_eager']:.1f} times the rate of eager torch.",
    ]
    if report["pipeline_against_peer"]:
        lines.append(
            f"The whole pipeline runs at {report['pipeline_against_peer']:.1f} times the rate of Depth Anything."
        )
    return "\n".join(lines)
