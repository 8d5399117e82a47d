"""Build a model's engines ahead of time, or write its ONNX graphs."""

import argparse
from pathlib import Path

from psd_perception.cli.options import add_model_options
from psd_perception.errors import PsdError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument(
        "--onnx", type=Path, metavar="DIR", help="write a graph for each input shape, and build nothing"
    )
    parser.add_argument("--precision", choices=["fp16", "fp32"], default="fp16", help="of those graphs (%(default)s)")
    parser.add_argument("--overwrite", action="store_true", help="replace graphs that are already in DIR")


def run(options: argparse.Namespace) -> int:
    from psd_perception.files import write_atomically
    from psd_perception.runtime.cache import cache_folder
    from psd_perception.runtime.checkpoint import Checkpoint
    from psd_perception.runtime.export import export_onnx
    from psd_perception.runtime.selection import open_backend

    checkpoint = Checkpoint.open(options.model)
    if not options.onnx:
        backend = open_backend(checkpoint, options.backend)
        print(f"{options.model} is ready on backend {backend.name}; engines are kept in {cache_folder()}")
        return 0
    for height, width in checkpoint.spec.input_shapes:
        path = options.onnx / f"{checkpoint.path.stem}-{width}x{height}-{options.precision}.onnx"
        if path.exists() and not options.overwrite:
            raise PsdError(f"{path} exists; choose another folder, or pass --overwrite")
        write_atomically(path, export_onnx(checkpoint, (height, width), half=options.precision == "fp16"))
        print(f"wrote {path}")
    return 0
