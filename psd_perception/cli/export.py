"""Build a model's engines ahead of time, write its ONNX graphs, calibrate it for INT8, or upgrade its file."""

import argparse
import fnmatch
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from psd_perception.cli.inputs import add_camera_options, open_recording
from psd_perception.cli.options import add_model_options, add_scene_model_option
from psd_perception.errors import PsdError

if TYPE_CHECKING:
    from psd_perception.runtime.checkpoint import Checkpoint
    from psd_perception.runtime.graph_spec import GraphSpec
    from psd_perception.runtime.weights_file import Tensors

CALIBRATION_FRAMES = 32


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--scene", action="store_true", help="with the scene networks, and the features that they read")
    add_scene_model_option(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--onnx", type=Path, metavar="DIR", help="write a graph for each input shape, and build nothing"
    )
    instead.add_argument(
        "--int8",
        nargs=2,
        metavar=("IMAGES", "FILE"),
        help="calibrate on a folder, video or bag of your own, and write a model that can run in INT8",
    )
    instead.add_argument(
        "--upgrade",
        type=Path,
        metavar="FILE",
        help="write the model, or scene model, with graphs, to run without torch",
    )
    parser.add_argument(
        "--keep-float",
        action="append",
        default=[],
        metavar="LAYERS",
        help="with --int8: leave these in floating point, such as '*.blocks.[01].mlp.fc2'; can be repeated",
    )
    parser.add_argument(
        "--bits", type=int, choices=range(4, 9), help="with --int8 or --upgrade: pack the weights as `psd train` can"
    )
    parser.add_argument(
        "--recipe",
        metavar="FILE",
        help="with --int8 or --upgrade: replace the recipe, for settings measured after a run",
    )
    parser.add_argument("--floats", choices=["fp16", "fp32"], default="fp16", help="of ONNX graphs (%(default)s)")
    parser.add_argument("--overwrite", action="store_true", help="replace files that are already there")
    add_camera_options(parser)


def _free(path: Path, options: argparse.Namespace) -> Path:
    if path.exists() and not options.overwrite:
        raise PsdError(f"{path} exists; choose another place, or pass --overwrite")
    return path


def _write_graphs(checkpoint: "Checkpoint", scene: tuple["GraphSpec", ...], options: argparse.Namespace) -> None:
    from psd_perception.files import write_atomically
    from psd_perception.runtime.export import export_onnx
    from psd_perception.runtime.graph_spec import network_graph_spec

    checkpoint = checkpoint.in_int8(options.precision == "int8")
    kind = options.floats + "-int8" * checkpoint.int8
    networks = [network_graph_spec(checkpoint, shape, bool(scene)) for shape in checkpoint.spec.input_shapes]
    for graph in (*networks, *scene):
        path = _free(options.onnx / f"{graph.name}-{'fp32' if graph.precise else kind}.onnx", options)
        write_atomically(path, export_onnx(graph, half=options.floats == "fp16"))
        print(f"wrote {path}")


def _calibration(checkpoint: "Checkpoint", location: str, options: argparse.Namespace) -> "Tensors":
    from psd_perception.pipeline.blindness import blindness
    from psd_perception.pipeline.pipeline import input_mapping_of
    from psd_perception.runtime.graph import load_network
    from psd_perception.runtime.int8_calibration import calibrate

    frames = open_recording(location, options, sequence=False).frames(CALIBRATION_FRAMES, spread=True)
    images = [input_mapping_of(f, checkpoint.spec, 1).to_network(f.image) for f in frames if not blindness(f.image)]
    if not images:
        raise PsdError(f"{location} shows nothing to calibrate on: its images are black, saturated or featureless")
    print(f"calibrating on {len(images)} frames; check the result with `psd eval` before you rely on it")
    peaks = calibrate(load_network(checkpoint), images)
    for pattern in options.keep_float:
        if not (names := fnmatch.filter(peaks, pattern)) or len(names) == len(peaks):
            raise PsdError(f"--keep-float '{pattern}' must match some of the INT8 layers, not all: {', '.join(peaks)}")
        peaks = {name: values for name, values in peaks.items() if name not in names}
    return peaks


def _write_model(path: Path, options: argparse.Namespace) -> None:
    from psd_perception.runtime.checkpoint import Checkpoint
    from psd_perception.runtime.scene_checkpoint import SceneCheckpoint, is_scene_model

    if is_scene_model(options.model):
        if options.int8 or options.bits or options.recipe:
            raise PsdError(f"{options.model} is a scene model, which takes none of --int8, --bits and --recipe")
        SceneCheckpoint.open(options.model).save_with_graphs(path)
        return
    checkpoint = Checkpoint.open(options.model)
    with tempfile.TemporaryDirectory() as folder:
        if options.bits or options.recipe:
            from psd_perception.training.recipe import load_recipe

            recipe = load_recipe(options.recipe).model_dump(mode="json") if options.recipe else None
            checkpoint = checkpoint.changed(Path(folder, checkpoint.path.name), options.bits, recipe)
        checkpoint.save_with_graphs(path, _calibration(checkpoint, options.int8[0], options) if options.int8 else None)


def run(options: argparse.Namespace) -> int:
    from psd_perception.runtime.cache import cache_folder
    from psd_perception.runtime.checkpoint import Checkpoint
    from psd_perception.runtime.scene_checkpoint import SceneCheckpoint
    from psd_perception.runtime.selection import open_backend

    if options.int8 or options.upgrade:
        _write_model(path := _free(options.upgrade or Path(options.int8[1]), options), options)
        print(f"wrote {path}")
        return 0
    if options.bits or options.recipe:
        raise PsdError("--bits and --recipe change a model's file, so they need --int8 or --upgrade")
    checkpoint, scene = Checkpoint.open(options.model), tuple["GraphSpec", ...]()
    if options.scene or options.scene_model:
        scene = SceneCheckpoint.open_for(checkpoint, options.scene_model).graphs()
    if options.onnx:
        _write_graphs(checkpoint, scene, options)
    else:
        backend = open_backend(checkpoint, options.backend, options.precision, bool(scene))
        backend.load_shapes(*checkpoint.spec.input_shapes)
        for graph in scene:
            backend.load(graph)
        print(f"{options.model} is ready on backend {backend.name}; engines are kept in {cache_folder()}")
    return 0
