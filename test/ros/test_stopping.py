"""A signal stops the process, whatever it is busy with."""

import signal
import subprocess
import sys

import pytest

from ros_support import PATIENCE_SECONDS

PROGRAM = """
import contextlib, signal, sys, threading, time
from psd_perception.ros import process

def waiting():
    try:
        print("busy", flush=True)
        threading.Event().wait()
    finally:
        print("cleaned up", flush=True)

def swallowing_the_exception():
    with contextlib.suppress(KeyboardInterrupt):
        print("busy", flush=True)
        time.sleep(600)
    time.sleep(600)

def in_native_code():
    # Python runs handlers in the main thread alone, which now learns of no signal until its call returns.
    signal.pthread_sigmask(signal.SIG_BLOCK, process.STOP_SIGNALS)
    print("busy", flush=True)
    time.sleep(600)

if sys.argv[1] != "waiting":
    process.STOP_PATIENCE_SECONDS = 0.2
sys.exit(process.run_node("building", lambda node: globals()[sys.argv[1]]))
"""


@pytest.mark.parametrize("work", ["waiting", "swallowing_the_exception", "in_native_code"])
def test_sigterm_ends_the_process(work):
    node = subprocess.Popen([sys.executable, "-c", PROGRAM, work], stdout=subprocess.PIPE, text=True)
    try:
        assert node.stdout.readline() == "busy\n"
        node.send_signal(signal.SIGTERM)
        output, _ = node.communicate(timeout=PATIENCE_SECONDS)
    finally:
        node.kill()
    assert (node.returncode, "cleaned up" in output) == (0, work == "waiting")
