"""`ros2 launch PACKAGE FILE [NAME:=VALUE ...]` for the assembled ROS, which lacks that verb."""

from argparse import ArgumentParser, Namespace

from ament_index_python import get_package_share_path
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource
from ros2cli.command import CommandExtension


class LaunchCommand(CommandExtension):
    """Run a launch file."""

    def add_arguments(self, parser: ArgumentParser, cli_name: str) -> None:
        parser.add_argument("package")
        parser.add_argument("file")
        parser.add_argument("arguments", nargs="*", metavar="NAME:=VALUE")
        parser.add_argument("-s", "--show-args", action="store_true", help="list the file's arguments")
        parser.add_argument("-n", "--noninteractive", action="store_true", help="pass SIGINT on to the nodes")

    def main(self, *, parser: ArgumentParser, args: Namespace) -> int:
        path = get_package_share_path(args.package) / "launch" / args.file
        if not path.is_file():
            parser.error(f"{args.package} has no launch file {args.file}")
        if not all(":=" in argument for argument in args.arguments):
            parser.error("launch arguments are written NAME:=VALUE")
        pairs = [tuple(argument.split(":=", 1)) for argument in args.arguments]
        include = IncludeLaunchDescription(AnyLaunchDescriptionSource(str(path)), launch_arguments=pairs)
        description = LaunchDescription([include])
        if args.show_args:
            for argument in description.get_launch_arguments():
                print(f"{argument.name}: {argument.description}")
            return 0
        service = LaunchService(noninteractive=args.noninteractive)
        service.include_launch_description(description)
        return int(service.run())
