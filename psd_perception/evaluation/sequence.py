"""Evaluates the pipeline on every frame of a recording."""

import array
import math
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from psd_perception.data.frame import Frame
from psd_perception.data.recordings.recording import Recording, StampedFrame
from psd_perception.data.recordings.source import Unreadable
from psd_perception.data.recordings.truth import Truth, TruthReader
from psd_perception.errors import PsdError, naming
from psd_perception.evaluation.metrics import Figures, Means, depth_errors
from psd_perception.evaluation.result import EvaluationResult
from psd_perception.evaluation.robot import Edges, _filled, error_coverage, near_error, scan_verdicts
from psd_perception.evaluation.steadiness import Steadiness
from psd_perception.geometry.camera import Camera
from psd_perception.pipeline.perception import Perception
from psd_perception.pipeline.pipeline import Pipeline, input_mapping_of
from psd_perception.pipeline.upright import quarter_turns

if TYPE_CHECKING:
    from psd_perception.evaluation.slam import SlamComparison  # optional, and slow to import

CAUSES_KEPT = 10


@dataclass(frozen=True)
class _TrueSurface:
    """What is slow to make from a frame's true depth, and the same for each version of the results."""

    depth: np.ndarray
    camera: Camera

    @cached_property
    def without_holes(self) -> np.ndarray:
        return _filled(self.depth)

    @cached_property
    def points(self) -> np.ndarray:
        return self.camera.points(self.depth)


class _Scorer:
    """Scores one version of the results."""

    def __init__(self) -> None:
        self._means, self._steadiness, self._edges = Means(), Steadiness(), Edges()

    def add(self, found: Perception, truth: Truth, surface: _TrueSurface | None) -> Figures:
        figures = depth_errors(found.depth, surface.depth) if surface else {}
        if figures and surface:
            figures |= near_error(found.depth, surface.depth) | error_coverage(found, surface.depth)
            self._edges.add(found.depth, surface.without_holes)
            if found.floor:
                for name, verdicts in scan_verdicts(found.scan, surface.points, found.floor).items():
                    self._means.add_each(name, verdicts)
            self._means.add({"log_scale": math.log(figures["scale"]), "log_square": math.log(figures["scale"]) ** 2})
        figures |= self._steadiness.add(found, truth)
        self._means.add(figures)
        return figures

    def figures(self) -> Figures:
        figures = self._means.figures() | self._edges.figures()
        if "scale" in figures:
            figures["scale_spread"] = math.sqrt(max(figures.pop("log_square") - figures.pop("log_scale") ** 2, 0))
        return figures


def evaluate_sequence(
    pipeline: Pipeline, recording: Recording, truths: TruthReader, slam: "SlamComparison | None" = None
) -> EvaluationResult:
    result, whole, alone = EvaluationResult(), _Scorer(), _Scorer()
    timeline: dict[str, array.array] = defaultdict(lambda: array.array("d"))
    skipped, first_ns = 0, None
    for stamped in tqdm(recording, total=recording.source.count, unit="frame", mininterval=0.5):
        if isinstance(stamped, StampedFrame):
            _prepare(pipeline, stamped.frame)
        try:
            if isinstance(stamped, Unreadable):
                raise PsdError(stamped.cause)
            with naming(stamped.frame.name):
                single, found, latency_ms = _run_timed(pipeline, stamped)
        except PsdError as error:
            skipped += 1
            result.skipped += [str(error)][: CAUSES_KEPT - len(result.skipped)]
            continue
        truth = truths.read(stamped, found.mapping.output_camera)
        surface = None if truth.depth is None else _TrueSurface(truth.depth, found.mapping.output_camera)
        figures, single_figures = whole.add(found, truth, surface), alone.add(single, truth, surface)
        if truth.depth is not None:
            result.add_errors(found.depth, truth.depth)
        # Without true depth, the worst frames are the least steady.
        if (badness := figures.get("abs_rel" if result.by_distance.figures() else "depth_jitter")) is not None:
            result.offer_as_worst(badness, found, truth.depth)
        if slam:
            slam.add(found, single, truth)
        first_ns = first_ns or stamped.stamp_ns
        for name, value in {
            "seconds": (stamped.stamp_ns - first_ns) / 1e9,
            "latency_ms": latency_ms,
            "correction": found.scale.factor,
            "anchored": found.scale.source not in ("network", "held"),
            "abs_rel": figures.get("abs_rel", math.nan),
            "scale": figures.get("scale", math.nan),
            "single_frame_scale": single_figures.get("scale", math.nan),
        }.items():
            timeline[name].append(value)
    if not timeline:
        raise PsdError(f"no frame could be evaluated: {'; '.join(result.skipped[:1])}")

    latencies = np.array(timeline["latency_ms"])
    result.timeline, result.single_frame = dict(timeline), alone.figures()
    result.figures = whole.figures() | {
        "frames": len(latencies),
        "frames_skipped": skipped,
        "frames_with_truth": int(np.isfinite(timeline["abs_rel"]).sum()),
        "anchored_share": float(np.mean(timeline["anchored"])),
        "latency_ms": float(np.median(latencies)),
        "latency_p99_ms": float(np.percentile(latencies, 99)),
        "rate_hz": float(1000 / latencies.mean()),
    }
    if slam:
        slam.report_to(result)
    return result


def _prepare(pipeline: Pipeline, frame: Frame) -> None:
    """Builds the frame's engine, which must not count as latency. What fails here would fail for every frame."""
    if not frame.camera:
        raise PsdError("the recording has no intrinsics; give --calibration, --hfov-deg or --info-topic")
    seen_by = input_mapping_of(frame, pipeline.spec, pipeline.settings.max_width).network_camera
    is_sideways = quarter_turns(frame.floor) % 2
    pipeline.backend.prepare((seen_by.width, seen_by.height) if is_sideways else (seen_by.height, seen_by.width))


def _run_timed(pipeline: Pipeline, stamped: StampedFrame) -> tuple[Perception, Perception, float]:
    """The single frame's result, the pipeline's, and the milliseconds from the image to depth, labels and points."""
    started = time.perf_counter()
    single = pipeline.infer(replace(stamped.frame, odometry=None))
    found = pipeline.refine(replace(single, frame=stamped.frame))
    _ = found.depth, found.cloud  # they are computed when first read; the cloud reads the labels
    return single, found, 1000 * (time.perf_counter() - started)
