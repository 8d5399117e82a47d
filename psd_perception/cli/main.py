"""The entry point. Each subcommand imports its libraries when it runs, so that `--help` is instant."""

import argparse
import logging
import sys
from collections.abc import Sequence

from psd_perception import __version__
from psd_perception.cli import bench, calibrate, convert, doctor, eval, export, infer, map, render, scene, train
from psd_perception.errors import PsdError
from psd_perception.extras import explain_missing

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("psd", description="Metric depth, labels and normals from one camera.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (infer, scene, map, eval, calibrate, convert, doctor, export, bench, train, render):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("psd_perception").setLevel(logging.INFO)
    try:
        return options.run(options)
    except (PsdError, OSError) as error:
        print(f"psd: {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        print(f"psd: {explain_missing(error)}", file=sys.stderr)
    except KeyboardInterrupt:
        return INTERRUPTED
    return 1
