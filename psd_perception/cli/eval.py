"""Score the pipeline on a recording or a data set, and write a report."""

import argparse
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from psd_perception.cli.inputs import (
    add_camera_options,
    add_pipeline_options,
    open_intrinsics,
    open_pipeline,
    open_robot_recording,
    open_scene_pipeline,
)
from psd_perception.cli.options import add_model_options, add_scene_model_option
from psd_perception.errors import PsdError

if TYPE_CHECKING:
    from psd_perception.datasets.data_set import DataSet
    from psd_perception.evaluation.result import EvaluationResult
    from psd_perception.evaluation.slam import SlamComparison
    from psd_perception.pipeline.pipeline import Pipeline

REQUIREMENT_FAILED = 3
REPORTED_OPTIONS = (
    "floor_plane", "range_topic", "odom_frame", "odom_topic", "hfov_deg", "world_frame", "view", "scene", "scene_model",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="a ROS 1 or ROS 2 bag, a TUM RGB-D folder, a video, or a data set")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets report.json and report.html")
    parser.add_argument("--overwrite", action="store_true", help="replace a report that is already in DIR")
    parser.add_argument(
        "--require",
        action="append",
        default=[],
        metavar="LIMIT",
        help=f"such as 'abs_rel<0.15'; the exit status is {REQUIREMENT_FAILED} if any is not met",
    )
    parser.add_argument("--view", metavar="NAME", help="score a data set as another camera would see it, such as low")
    parser.add_argument("--world-frame", default="", help="the TF frame of the true poses (the root of the tree)")
    parser.add_argument("--slam", action="store_true", help="also run ORB-SLAM3, score its path, and write map.ply")
    parser.add_argument("--vocabulary", type=Path, metavar="FILE", help="ORB-SLAM3's (the one that was downloaded)")
    parser.add_argument("--scene", action="store_true", help="score the scene, on a data set, meshes or Pix3D")
    add_model_options(parser)
    add_scene_model_option(parser)
    add_camera_options(parser, with_depth=True)
    add_pipeline_options(parser)


def _evaluate_scene(frames: "DataSet | None", options: argparse.Namespace) -> tuple["Pipeline", "EvaluationResult"]:
    from psd_perception.datasets.shapes.opening import open_shape_set
    from psd_perception.evaluation.scenes import evaluate_scenes
    from psd_perception.evaluation.shapes import evaluate_shapes

    if options.view or options.slam:
        raise PsdError("--scene goes with neither --view nor --slam")
    pipeline, reconstructor = open_scene_pipeline(options)
    if frames:
        return pipeline, evaluate_scenes(pipeline, reconstructor, frames)
    tested, trained = (open_shape_set(Path(options.input), split, reconstructor.spec) for split in ("val", "train"))
    if not (tested and trained):
        raise PsdError(f"--scene needs a data set, a folder of meshes or Pix3D, and {options.input} is none of them")
    return pipeline, evaluate_shapes(pipeline, reconstructor, tested, trained)


def _open_slam(pipeline: "Pipeline", options: argparse.Namespace) -> "SlamComparison":
    from psd_perception.evaluation.slam import SlamComparison

    return SlamComparison(pipeline, options.vocabulary)


def run(options: argparse.Namespace) -> int:
    from psd_perception.data.recordings.truth import TruthReader
    from psd_perception.datasets.opening import open_data_set
    from psd_perception.evaluation.conditions import scored_samples
    from psd_perception.evaluation.labelled import evaluate_labelled
    from psd_perception.evaluation.report import make_report, write_report
    from psd_perception.evaluation.requirements import Requirement
    from psd_perception.evaluation.sequence import evaluate_sequence
    from psd_perception.evaluation.verdict import verdict

    requirements = [Requirement.parse(text) for text in options.require]
    if (options.out / "report.json").exists() and not options.overwrite:
        raise PsdError(f"{options.out} holds a report; choose another folder, or pass --overwrite")
    options.out.mkdir(parents=True, exist_ok=True)
    topic = ""
    frames = open_data_set(Path(options.input), "val", open_intrinsics(options.input, options))
    if options.scene or options.scene_model:
        pipeline, result = _evaluate_scene(frames, options)
    elif frames and options.slam:
        raise PsdError(f"--slam is for recordings, and {options.input} is a data set of single frames")
    elif frames:
        samples = scored_samples(frames, options.view)
        pipeline = open_pipeline(options)
        result = evaluate_labelled(pipeline, samples)
    elif options.view:
        raise PsdError(f"--view is for data sets, and {options.input} is not one")
    else:
        recording = open_robot_recording(options, sequence=True)
        truths, topic = TruthReader(recording, options.depth_topic, options.world_frame), recording.source.topic
        pipeline = open_pipeline(options)
        with closing(_open_slam(pipeline, options)) if options.slam else nullcontext() as slam:
            result = evaluate_sequence(pipeline, recording, truths, slam)

    backend, checks = pipeline.backend, [requirement.check(result.figures) for requirement in requirements]
    known = {name: getattr(options, name) for name in REPORTED_OPTIONS}
    context = {
        "input": options.input,
        "topic": topic,
        "model": options.model,
        "weights_sha256": backend.checkpoint.digest,
        "backend": backend.describe(),
        "settings": pipeline.settings.model_dump() | {name: value for name, value in known.items() if value},
    }
    report = make_report(result, context, checks)
    write_report(options.out, report, result)

    print(f"{'':<27}{'pipeline':>10}" + (f"{'single frames':>15}" if report["single_frame"] else ""))
    for name, value in report["figures"].items():
        alone = report["single_frame"].get(name)
        print(f"{name:<27}{round(value, 4):>10}" + ("" if alone is None else f"{round(alone, 4):>15}"))
    for check in checks:
        measured = "not measured" if check["value"] is None else f"{check['value']:.4g}"
        print(f"{'met' if check['met'] else 'FAILED'}: {check['requirement']} ({measured})")
    print(*verdict(report["figures"]), sep="\n")
    print(f"wrote {options.out / 'report.html'}")
    return 0 if all(check["met"] for check in checks) else REQUIREMENT_FAILED
