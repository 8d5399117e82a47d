import re
import subprocess

import cv2

from ros_support import PATIENCE_SECONDS
from support import ROOT, texture

# `psd bench` has the test of the real peer, whose engine takes a minute to build.
BENCH_WITH_A_STAND_IN = """
import sys, time, types
peer = types.SimpleNamespace(PEER_SHAPE=(14, 14), prepare_peer=lambda backend, shape, image: lambda: time.sleep(0.02))
sys.modules["psd_perception.evaluation.speed.peer"] = peer
import bench_node
bench_node.SETTLE_SECONDS = bench_node.MEASURED_SECONDS = 0.2
bench_node.main()
"""


def run_script(*command):
    done = subprocess.run(
        ["python3", *command], cwd=ROOT / "scripts", capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_demo_measures_and_saves(standard, tmp_path):
    output = run_script("demo_subscriber.py", "--out", tmp_path, "--seconds", "3", "namespace:=demo")
    assert re.search(r"rate +[\d.]+ Hz\n +latency +\d+ ms", output)
    assert re.search(r"lost +\d+ frames.*\n +memory +\d+ MB", output)
    assert cv2.imread(str(tmp_path / "overlay.png")).shape == (864, 1280, 3)
    assert 60000 < int(re.search(rb"element vertex (\d+)", (tmp_path / "points.ply").read_bytes())[1]) < 92750


def test_the_nodes_benchmark_goes_on_after_it_has_stopped_the_node_for_the_peer(tiny_model, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), texture(120, 160))
    arguments = [f"source:={tmp_path}", "hfov_deg:=63", f"model:={tiny_model}", "namespace:=bench"]
    output = run_script("-c", BENCH_WITH_A_STAND_IN, "--rounds", "2", *arguments)
    assert re.search(r"rate against the peer's( +[\d.]+){3}\n", output)
