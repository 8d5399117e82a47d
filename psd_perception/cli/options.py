"""Options that several subcommands share."""

import argparse


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="standard", help="a shipped model's name or a model file (%(default)s)")
    parser.add_argument(
        "--backend", default="auto", choices=["auto", "tensorrt", "cuda", "compiled", "cpu"], help="(%(default)s)"
    )
    parser.add_argument(
        "--precision",
        default="auto",
        choices=["auto", "int8", "float"],
        help="of the encoder; auto takes int8 on a processor that is good at it (%(default)s)",
    )


def add_scene_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scene-model", default="", metavar="FILE", help="(the shipped one, which is for standard)")


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above zero")
    return int(text)


def add_set_option(options: argparse._ActionsContainer, description: str) -> None:
    options.add_argument("--set", type=_assignment, action="append", default=[], metavar="NAME=VALUE", help=description)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name.removesuffix(":"), value
