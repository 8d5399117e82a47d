"""Runs `ros2 launch` as a user does. It has a Python of its own, with none of the package's requirements."""

import contextlib
import subprocess

from ros_support import PATIENCE_SECONDS, running


def launch_command(name, **arguments):
    return ["ros2", "launch", "psd_perception", f"{name}.launch.py", *(f"{k}:={v}" for k, v in arguments.items())]


def launch_to_the_end(name, **arguments):
    """The exit code and the output."""
    command = launch_command(name, **arguments)
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=PATIENCE_SECONDS
    )
    return done.returncode, done.stdout


@contextlib.contextmanager
def running_into(log, *command):
    """Like `running`, with the command's output in a file."""
    log.touch()
    with running("bash", "-c", 'exec "$@" >>"$0" 2>&1', log, *command) as process:
        yield process
